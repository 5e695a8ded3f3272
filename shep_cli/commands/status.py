"""`shep status`."""

from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from shep_cli import output, session, shapes, terminal
from shep_cli.options import Account
from store.disk.store import Store
from store.reader.activity import AccountStatus, Activity

if TYPE_CHECKING:
    from store.reader.agenda import Item

DISMISS_ADVICE = "`shep status --dismiss` clears the alerts that you have read."


def status(
    dismiss: Annotated[bool, Option("--dismiss", help="Show the alerts one last time, and clear them.")] = False,
    account: Account = None,
) -> None:
    """Say how each account stands, without touching the network."""
    store = session.open_store(account)
    accounts = _dismissing(store) if dismiss else Activity(store).accounts()
    redone, coming = Activity(store).reindexing(), _coming(store)
    if output.wants_json():
        reindex = redone and {"done": redone[0], "total": redone[1]}
        event = coming and shapes.occurrence(coming)
        output.document({"accounts": [_shape(each) for each in accounts], "reindex": reindex, "next_event": event})
        return
    for each in accounts:
        output.lines([f"{each.name}: {_summary(each)}"])
        calendar = each.calendar_problem and f"Calendar: {each.calendar_problem}"
        output.lines(f"  {text}" for text in (each.problem, calendar, *each.left_out, *each.alerts) if text)
    if coming:
        output.lines([f"Next: {coming.brief()}"])
    if redone:
        output.line(f"Syncs are rebuilding the search index: {redone[0]:,} of {redone[1]:,} done. Search still works.")
    if not dismiss and any(each.alerts for each in accounts):
        output.note(DISMISS_ADVICE)


def _coming(store: Store) -> "Item | None":
    if not Activity(store).has_events():
        return None
    from store.reader.agenda import Agenda  # Those who keep no calendar are spared it.

    return Agenda(store).coming()


def _dismissing(store: Store) -> list[AccountStatus]:
    from store.producer.recovery import Recovery  # A status bar runs `status` every few seconds.

    recovery = Recovery(store, terminal.origin())
    with store.db.write():  # So that no alert is cleared unseen.
        accounts = Activity(store).accounts()
        recovery.dismiss()
    return accounts


def _shape(account: AccountStatus) -> shapes.Json:
    shape = {
        "problem_code" if key == "health" else key: value for key, value in msgspec.structs.asdict(account).items()
    }
    del shape["id"]
    return shape | {name: shapes.timestamp(shape[name]) for name in ("last_sync", "retry_at", "calendar_sync")}


def _summary(account: AccountStatus) -> str:
    counts = {"in the outbox": account.outbox, "pending": account.pending, "held": account.held}
    counts |= {"failed": account.failed, "to review": account.needs_review}
    parts = [f"{account.unread:,} unread", *(f"{count:,} {what}" for what, count in counts.items() if count)]
    if account.progress:
        parts.append(account.progress)
    if account.partial and account.downloaded >= account.to_download:
        parts.append(f"{account.partial:,} not downloaded")
    parts.append("never synced" if account.last_sync is None else f"synced {output.age(account.last_sync)}")
    return ", ".join(parts if account.enabled else [*parts, "disabled"])
