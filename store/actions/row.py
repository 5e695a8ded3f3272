"""One stored action, and the order in which rows may run."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import msgspec

from store.actions import states
from store.actions.flags import ANSWERED
from store.actions.kinds import Action, Create, FolderAction, FolderDelete, Places, Remove, Send, SetFlags, Unknown


class NewRow(msgspec.Struct, gc=False):
    account: int
    action: Action
    message: int | None = None
    draft: int | None = None
    after: int | None = None  # A row that must complete first.
    after_index: int | None = None  # The same, as a position among the rows staged with this one.
    not_before: float | None = None
    body: bytes | None = None


class Row(msgspec.Struct, gc=False):
    id: int
    group: int
    account: int
    action: Action
    state: str
    message: int | None
    draft: int | None
    after: int | None
    not_before: float | None
    attempts: int
    prior: str | None  # JSON: the message's places just before the first dispatch.
    dispatch: str | None  # JSON, by kind: what settles the row if the reply is lost.
    receipt: str | None  # JSON, by kind: what the server did.
    error: str | None
    undone_by: int | None

    def prior_places(self) -> Places:
        return msgspec.json.decode(self.prior, type=Places) if self.prior else {}


def runnable(rows: Iterable[Row], withheld: set[int], paused: set[int], now: float) -> Iterator[Row]:
    """Of an account's active rows, in id order, those that may run now, in any order among themselves."""
    unfinished: set[int] = set()
    taken: set[Hashable] = set()
    folders_in_use: set[int | None] = set()
    folders_changing: set[int | None] = set()
    for row in rows:
        unfinished.add(row.id)
        action = row.action
        due = row.state == states.QUEUED and row.id not in paused and (row.not_before or 0) <= now
        # A send for next week, or one that waits for a person, does not hold up the mail behind it.
        if isinstance(action, Unknown) or (isinstance(action, Send) and not due):
            continue
        subjects = _subjects(row)
        folders = action.folders()
        ready = (
            due
            and row.id not in withheld
            and row.after not in unfinished
            and taken.isdisjoint(subjects)
            and folders_changing.isdisjoint(folders)
        )
        if not ready and marks_answered(row):
            continue  # Nor does its mark hold up the message that it answers.
        if isinstance(action, FolderAction):
            ready = ready and action.folder not in folders_in_use
            folders_changing.add(action.folder)
        taken.update(subjects)
        folders_in_use.update(folders)
        if ready:
            yield row


def marks_answered(row: Row) -> bool:
    """Whether this is the flag that follows a reply."""
    return row.after is not None and row.action == SetFlags(add=(ANSWERED,))


def is_upload_of_stored_mail(row: Row | NewRow) -> bool:
    """Whether the row takes a stored message to another account."""
    return isinstance(row.action, Create) and row.action.original is not None and row.action.restores_from is None


def is_half_of_move(row: Row) -> bool:
    """Whether the row is the removal that follows such an upload. The two make one move."""
    return isinstance(row.action, Remove) and row.action.kept_in is not None and row.action.original is None


def behind_copies(rows: Iterable[Row], copies: Sequence[Row]) -> dict[int, Row]:
    """Each row that would destroy mail of which an earlier one of `copies` has yet to make its copy, with that one."""
    first = {getattr(row.action, "original", row.message): row for row in sorted(copies, key=lambda row: -row.id)}
    first.pop(None, None)
    return {
        row.id: first[message]
        for row in (rows if first else ())
        for message in destroyed_by(row)
        if message in first and first[message].id < row.id
    }


def destroyed_by(row: Row) -> Sequence[int | None]:
    if isinstance(row.action, FolderDelete):
        return row.action.reviewed
    return (row.message,) if isinstance(row.action, Remove) else ()


def _subjects(row: Row) -> tuple[Hashable, ...]:
    if isinstance(row.action, Send):
        return ("outbox",)
    if isinstance(row.action, FolderAction):
        return ("tree",)
    subjects: tuple[Hashable, ...] = () if row.message is None else (row.message,)
    return subjects if row.draft is None else (*subjects, ("draft", row.draft))
