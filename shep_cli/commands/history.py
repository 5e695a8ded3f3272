"""`shep undo`, `shep redo` and `shep history`."""

from typing import Annotated

import typer
from typer import Argument, Option

from shep_cli import output, session, shapes, terminal
from shep_cli.options import Account
from store.disk.store import Store
from store.errors import Health, UsageError
from store.producer.history import History, Reversal
from store.producer.recovery import parse_name
from store.reader.activity import Activity, Group
from store.terms import GroupId

GroupName = Annotated[str | None, Argument(metavar="[GROUP]", help="Such as g7, from `shep history`.")]


def undo(group: GroupName = None, account: Account = None) -> None:
    """Reverse a group of changes, however old.

    With no GROUP, the newest one made from a terminal or, in a script, the newest one made by a script.
    """
    store = session.open_store()
    _tell(History(store, terminal.origin()).undo(_number(store, group), account))


def redo(group: GroupName = None, account: Account = None) -> None:
    """Do again what was undone."""
    store = session.open_store()
    _tell(History(store, terminal.origin()).redo(_number(store, group), account))


def history(
    limit: Annotated[int, Option(min=0, max=10**9, metavar="N", help="At most N; 0 is all.")] = 20,
    account: Account = None,
) -> None:
    """List groups of changes, newest first."""
    groups = Activity(session.open_store()).history(limit or None, account)
    if output.wants_json():
        output.document({"groups": [shapes.group(group) for group in groups]})
        return
    rows = [
        (f"g{each.id}", output.local_time(each.created_at), each.origin, _state(each), each.label) for each in groups
    ]
    output.table(rows, "< < < < <", empty="Nothing has been done yet.")


def _state(group: Group) -> str:
    if group.is_sent_but_parked:
        return f"sent; copy {group.state}"
    return "undone" if group.undone and not (group.can_undo or group.is_undo) else group.state


def _number(store: Store, name: str | None) -> GroupId | None:
    if name is None:
        return None
    row, group = parse_name(name)
    if row is not None:
        raise UsageError(f"Undo and redo take a whole group. {name} is a row of g{Activity(store).row(row).group}.")
    return group


def _tell(reversal: Reversal) -> None:
    shape = {
        "group": shapes.named("g", reversal.group),
        "count": reversal.count,
        "of": f"g{reversal.of}",
        "skipped": reversal.skipped,
        "waiting": reversal.waiting,
        "draft": shapes.named("d", reversal.draft),
    }
    draft = f" It is a draft again: `shep draft edit d{reversal.draft}`." if reversal.draft and reversal.count else ""
    output.result(shape, reversal.summary() + draft)
    if not (reversal.count or reversal.waiting):
        raise typer.Exit(Health.FAILED)
