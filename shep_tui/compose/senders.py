"""What follows from the address in From."""

from store.accounts.settings import Account, Config
from store.mail.compose.addresses import split_entry
from store.mail.compose.identity import owns
from store.mail.compose.start import new_letter


def account_for(config: Config, sender: str, current: str) -> str:
    """The account that owns the address. The current one stays for an address that it shares, or that nobody owns."""
    mailbox = split_entry(sender.strip())
    owners = (name for name in (current, *config.accounts) if mailbox and owns(config.accounts[name], mailbox.address))
    return next(owners, current)


def with_signature(body: str, old: Account, new: Account) -> str:
    """A signature that was edited or removed is left alone."""
    before, after = new_letter(old).body, new_letter(new).body
    if not before:
        return body.rstrip("\n") + after if after else body
    head, found, tail = body.rpartition(before.lstrip("\n"))
    return head + after.lstrip("\n") + tail if found else body
