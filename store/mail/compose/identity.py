"""Which addresses are an account's own."""

import re
from collections.abc import Iterable

from store.accounts.settings import Account
from store.mail.compose.addresses import Mailbox, address_key, read_mailbox, split_entry


def owns(account: Account, address: str) -> bool:
    """Whether this is the account's address or one of its aliases, with or without a `+tag`."""
    return _own(account, address) is not None


def identity(account: Account, candidates: Iterable[str] = ()) -> Mailbox:
    """The first of the candidates that the account owns, else its main address."""
    owned = (_own(account, address) for address in candidates)
    return next(filter(None, owned), Mailbox(account.name, account.address))


def _own(account: Account, address: str) -> Mailbox | None:
    if read_mailbox(address) is None:
        return None
    key = address_key(address)
    untagged = re.sub(r"\+[^@]*@", "@", key, count=1)
    known = [split_entry(entry) or Mailbox("", entry) for entry in (account.address, *account.aliases)]
    for wanted in (key, untagged):
        for name, own in known:
            if address_key(own) == wanted:
                return Mailbox(name or account.name, own)
    for name, own in known:
        if "*" in own and re.fullmatch(".*".join(map(re.escape, address_key(own).split("*"))), key):
            return Mailbox(name or account.name, address)
    return None
