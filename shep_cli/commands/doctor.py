"""`shep doctor`."""

from typing import Annotated

import typer
from typer import Option

from shep_cli import logins, output, session, terminal
from shep_cli.options import Account
from store.accounts.secrets import get_secret
from store.backends.report import Report, exit_code
from store.disk.store import Store
from store.errors import BadConfig, ShepError
from store.owner.calendars import check_server
from store.owner.doctor import check, repair


def doctor(
    mend: Annotated[bool, Option("--repair", help="Mend what can be mended in the store.")] = False,
    offline: Annotated[bool, Option("--offline", help="Leave out the connection checks.")] = False,
    account: Account = None,
) -> None:
    """Check the files against the index, the view against the queue, and each login."""
    store = session.open_store()
    accounts = [] if offline else [each.name for each in store.named(account) if each.settings.enabled]
    output.status("Checking the store")
    repaired = repair(store) if mend else []
    problems = check(store)
    if not output.wants_json():
        output.lines([*(f"repaired: {line}" for line in repaired), *(f"store: {line}" for line in problems or ["ok"])])
    outcomes = [
        (name, *outcome) for name in accounts for outcome in (_connect(store, name) | _calendar(store, name)).items()
    ]
    if output.wants_json():
        connections = [
            {"account": name, "check": what.lower(), "error": error and str(error)} for name, what, error in outcomes
        ]
        output.document({"problems": problems, "repaired": repaired, "connections": connections})
    else:
        output.lines(f"{name} {what}: {error or 'ok'}" for name, what, error in outcomes)
    if problems and not mend:
        output.note("`shep doctor --repair` mends the store.")
    raise typer.Exit(exit_code([Report("", parked=problems), *(Report(name, error=e) for name, _, e in outcomes)]))


def _calendar(store: Store, name: str) -> dict[str, ShepError | None]:
    account = store.only(name)
    return (
        {"CalDAV": check_server(store, account)}
        if account.settings.caldav and not store.unconfirmed_change(name)
        else {}
    )


def _connect(store: Store, name: str) -> dict[str, ShepError | None]:
    if change := store.unconfirmed_change(name):
        return {"settings": BadConfig(f"{change}. If it is the same mailbox, run `shep account confirm {name}`.")}
    if not store.config.accounts[name].logs_in:
        return {}
    try:
        secret = get_secret(store.config, name, interactive=terminal.is_interactive())
    except ShepError as error:
        return {"secret": error}
    return logins.check_each(store.config.accounts[name], secret)
