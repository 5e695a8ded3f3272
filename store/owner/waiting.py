"""Rows that have to wait for a row which the order within their own account does not put ahead of them."""

from collections.abc import Sequence

from store.actions import states
from store.actions.kinds import Copy, Create, SetFlags
from store.actions.row import Row, behind_copies, destroyed_by, is_half_of_move, is_upload_of_stored_mail
from store.disk import queue
from store.disk.database import Database
from store.disk.sql import EACH, each, state_in


def reasons(db: Database, rows: Sequence[Row]) -> dict[int, str]:
    """Why each of these queued rows waits, for those that do."""
    return _behind_copies(db, rows) | _behind_changes_to_the_source(db, rows) | _counted_on(db, rows)


def _behind_copies(db: Database, rows: Sequence[Row]) -> dict[int, str]:
    """Nothing is destroyed before an earlier copy of it is made, even one that waits for approval."""
    if not (destroying := [row for row in rows if destroyed_by(row)]):
        return {}
    messages = (message for row in destroying for message in destroyed_by(row))
    held = [row for each_ in queue.on_messages(db, messages, [states.HELD]).values() for row in each_]
    held = [row for row in held if isinstance(row.action, Copy)] + queue.uploads(db, [states.HELD])
    behind = behind_copies((row for row in destroying if not is_half_of_move(row)), held)
    found = {row: f"An earlier copy of this mail is held. Approve or cancel g{c.group}" for row, c in behind.items()}
    behind = behind_copies(destroying, queue.uploads(db, states.ACTIVE))
    return found | {row: f"Waiting for q{copy.id} to copy this mail to another account" for row, copy in behind.items()}


def _behind_changes_to_the_source(db: Database, rows: Sequence[Row]) -> dict[int, str]:
    """An upload to another account looks for its source, so that has to be in its place first."""
    uploads = {r.id: r.action.original for r in rows if is_upload_of_stored_mail(r) and isinstance(r.action, Create)}
    active = queue.on_messages(db, uploads.values(), states.ACTIVE) if uploads else {}
    return {
        upload: f"Waiting for q{row.id}, an earlier change to this mail"
        for upload, original in uploads.items()
        for row in active.get(original, ())
        if row.id < upload and not isinstance(row.action, SetFlags)
    }


def _counted_on(db: Database, rows: Sequence[Row]) -> dict[int, str]:
    """Mail that has come from another account stays until that account has seen it here and removed its own."""
    messages = {message: row.id for row in reversed(rows) for message in destroyed_by(row) if message}
    return {
        messages[message]: f"Waiting for q{removal} to finish moving this mail here"
        for message, removal in db.run(
            "SELECT upload.message, removal.id FROM queue upload CROSS JOIN queue removal ON removal.after = upload.id "
            f"WHERE upload.message IN {EACH} AND upload.kind = 'create' AND removal.kind = 'remove' "
            f"AND removal.account != upload.account AND +removal.{state_in(states.ACTIVE)}",
            each(messages),
        )
        if removal < messages[message]
    }
