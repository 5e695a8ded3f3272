"""Every backend, by the account setting that turns it on. Each is loaded only for an account that has it."""

from importlib import import_module

from store.accounts.settings import Account, Secret, Server
from store.backends.base import Backend
from store.errors import ShepError

BACKENDS = {name: f"store.backends.{name}.backend" for name in ("imap", "local", "smtp")}


def backends_of(account: Account, *, unset: bool = False) -> dict[str, type[Backend]]:
    """Those that its settings name or, with `unset`, all the others."""
    wanted = {name: module for name, module in BACKENDS.items() if bool(getattr(account, name)) != unset}
    return {name: import_module(module).BACKEND for name, module in wanted.items()}


def calendar_backends(account: Account) -> list[type[Backend]]:
    """The local calendar's, and its server's if it has one."""
    names = ("folder", "caldav") if account.caldav else ("folder",)
    return [import_module(f"store.backends.calendars.{name}").BACKEND for name in names]


def check_logins(account: Account, secret: Secret) -> dict[str, ShepError | None]:
    """Logs in to each of the account's servers. Returns what went wrong with each, by names such as "IMAP"."""
    outcomes: dict[str, ShepError | None] = {}
    for name, backend in backends_of(account).items():
        if not isinstance(getattr(account, name), Server):
            continue
        try:
            backend.check_login(account, secret)
            outcomes[name.upper()] = None
        except ShepError as error:
            outcomes[name.upper()] = error
    return outcomes
