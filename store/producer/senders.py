"""The one rule for which account sends a message."""

from store.disk.store import Store
from store.errors import UsageError
from store.mail.compose.addresses import split_entry
from store.mail.compose.identity import owns
from store.terms import KnownAccount


def sending_account(store: Store, *senders: str | None, usual: str | None = None, guess: bool = True) -> KnownAccount:
    """The account that owns a sender's address, else the `usual` one, else the only one that can send.

    Where several can and no address was named, it is the first if it may `guess`, as for cron.
    """
    accounts = sorted(store.named(None), key=lambda account: account.name != usual)
    addresses = [found.address for each in senders if each and (found := split_entry(each.strip())) and "@" in each]
    for address in addresses:
        for account in accounts:
            if owns(account.settings, address):
                return account
    if usual:
        return store.only(usual)
    able = [account for account in accounts if account.settings.smtp] or accounts
    if addresses and len(able) > 1:
        raise UsageError(f"No account has the address {addresses[0]}. Add it to one's `aliases`, or use --account.")
    return min(able, key=lambda account: not account.settings.enabled) if guess or len(able) == 1 else store.only(None)
