"""The order in which rows may run."""

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence

from store.actions.action import Row
from store.terms import FolderId, RowId, State


def runnable(rows: Iterable[Row], withheld: Container[RowId], paused: Container[RowId], now: float) -> Iterator[Row]:
    """Of an account's active rows, given in id order, those that may run now, in any order among themselves."""
    unfinished: set[RowId] = set()
    taken: set[Hashable] = set()
    folders_in_use: set[FolderId | None] = set()
    folders_changing: set[FolderId | None] = set()
    for row in rows:
        unfinished.add(row.id)
        action, subjects, folders = row.action, row.subjects(), row.action.folders()
        due = row.state == State.QUEUED and row.id not in paused and (row.not_before or 0) <= now
        ready = (
            due
            and row.id not in withheld
            and row.after not in unfinished
            and taken.isdisjoint(subjects)
            and folders_changing.isdisjoint(folders)
            and not (action.changes_folder and folders[0] in folders_in_use)
        )
        if ready or action.keeps_its_turn(row, due):
            taken.update(subjects)
            folders_in_use.update(folders)
            if action.changes_folder:
                folders_changing.add(folders[0])
        if ready:
            yield row


def pairs(rows: Iterable[Row]) -> list[tuple[Row, Row]]:
    """Among these, the two halves of each move or split of an event. Either alone would lose or double it."""
    on_events = {row.id: row for row in rows if row.action.event_id()}
    linked = ((on_events[row.after], row) for row in on_events.values() if row.after and row.after in on_events)
    return [(first, second) for first, second in linked if first.action.event_id() != second.action.event_id()]


def behind_copies(rows: Iterable[Row], copies: Sequence[Row]) -> dict[RowId, Row]:
    """Each row that would destroy mail of which an earlier one of `copies` has yet to make its copy, with that one."""
    first = {row.action.copied() or row.message: row for row in sorted(copies, key=lambda row: -row.id)}
    return {
        row.id: first[message]
        for row in (rows if first else ())
        for message in row.action.destroys(row.message)
        if message in first and first[message].id < row.id
    }
