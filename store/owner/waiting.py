"""Rows that must not run because of a row which the order within their own account does not put ahead of them."""

from collections.abc import Sequence

from store.actions import states
from store.actions.action import Row
from store.actions.order import behind_copies
from store.disk import find_rows, messages, moved
from store.disk.database import Database
from store.disk.projection import confirmed_placements
from store.terms import FolderId, MessageId, RowId, State


def reasons(db: Database, rows: Sequence[Row]) -> dict[RowId, str]:
    """Why each of these queued rows waits, for those that do."""
    destroying = [row for row in rows if row.action.destroys(row.message)]
    found = _behind_copies(db, destroying) | _behind_unfinished_moves(db, destroying) if destroying else {}
    return _behind_changes_to_the_source(db, rows) | _behind_changes_to_the_other_half(db, rows) | found


def refusals(db: Database, rows: Sequence[Row]) -> dict[RowId, str]:
    """Why each of these rows of one account is to be parked instead of run, for those that are."""
    # An upload that a person resolved as done names no copy, so the rows behind it still have the old account's id.
    stored = messages.by_id(db, (row.message for row in rows if row.after))
    unseen = "Shep did not see this mail arrive from the other account. Cancel this, and do it to the copy that is here"
    found = {row.id: unseen for row in rows if row.message in stored and stored[row.message].account != row.account}
    # Mail whose copy or move failed may be nowhere else.
    if purges := [row for row in rows if row.action.is_purge]:
        failed = [row for row in _filings(db, purges, State.FAILED) if row.undone_by is None]
        for row, earlier in behind_copies(purges, failed).items():
            what = "move" if earlier.action.moves_mail else "copy"
            found[row] = f"An earlier {what} of this mail failed. Retry or cancel q{earlier.id} first"
    return found


def overtaken(db: Database, rows: Sequence[Row], gone_folder: FolderId) -> set[RowId]:
    """Of rows that a pull has left stale, those whose message is no longer where they would act on it."""
    placed = confirmed_placements(db, (row.message for row in rows))
    found: set[RowId] = set()
    for row in rows:
        if row.message:
            held, source = placed.get(row.message, {}).keys() - {gone_folder}, row.action.folders()[0]
            found.update([row.id] if not held or (source and source not in held) else ())
    return found


def _destroyed(rows: Sequence[Row]) -> dict[MessageId, RowId]:
    """Each with the first row that destroys it."""
    return {message: row.id for row in reversed(rows) for message in row.action.destroys(row.message)}


def _filings(db: Database, destroying: Sequence[Row], state: State) -> list[Row]:
    on_their_mail = find_rows.on_messages(db, _destroyed(destroying), [state])
    return [row for row in on_their_mail if row.action.files_mail] + find_rows.copies_across(db, [state])


def _behind_copies(db: Database, destroying: Sequence[Row]) -> dict[RowId, str]:
    """Nothing is destroyed before an earlier copy of it is made, even one that waits for approval."""
    held = [row for row in _filings(db, destroying, State.HELD) if not row.action.moves_mail]
    behind = behind_copies((row for row in destroying if not row.action.is_second_half), held)
    found = {row: f"An earlier copy of this mail is held. Approve or cancel g{c.group}" for row, c in behind.items()}
    behind = behind_copies(destroying, find_rows.copies_across(db, states.ACTIVE))
    return found | {row: f"Waiting for q{copy.id} to copy this mail to another account" for row, copy in behind.items()}


def _behind_changes_to_the_source(db: Database, rows: Sequence[Row]) -> dict[RowId, str]:
    """A copy to another account looks for its source, so that has to have reached its folder first."""
    uploads = {row.id: original for row in rows if (original := row.action.copied())}
    active = find_rows.by_message(find_rows.on_messages(db, uploads.values(), states.ACTIVE))
    return {
        upload: f"Waiting for q{row.id}, an earlier change to this mail"
        for upload, original in uploads.items()
        for row in active.get(original, ())
        if row.id < upload and any(row.action.folders())
    }


def _behind_changes_to_the_other_half(db: Database, rows: Sequence[Row]) -> dict[RowId, str]:
    """The first half of a pair looks at the event of the second, so that has to be as it was shown."""
    return {
        first.id: f"Waiting for q{row.id}, an earlier change to this event"
        for first, second in find_rows.pairs_with(db, rows)
        for row in find_rows.on_subject(db, second.action.own_subject() or "", states.ACTIVE)
        if row.id < first.id and first.state == State.QUEUED
    }


def _behind_unfinished_moves(db: Database, destroying: Sequence[Row]) -> dict[RowId, str]:
    """Mail that has come from another account stays until that account has seen it here and removed its own."""
    destroyed = _destroyed(destroying)
    return {
        destroyed[message]: f"Waiting for q{removal} to finish moving this mail here"
        for message, removal in moved.unfinished_removals(db, destroyed)
        if removal < destroyed[message]
    }
