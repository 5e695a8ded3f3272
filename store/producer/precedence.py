"""The newer group wins: over an undo, a redo or a retry of an older one."""

from collections.abc import Hashable, Sequence

from store.actions.action import NewRow, Row
from store.disk import find_rows, queue
from store.disk.database import Database
from store.disk.store import Store
from store.terms import RowId, State


def overridden(db: Database, rows: Sequence[Row], since: int = 0, by_redo: bool = True) -> dict[RowId, set[Hashable]]:
    """The rows with fields that a group after theirs, and after `since`, has set and not undone. Each has those."""
    oldest = min((row.group for row in rows), default=0)
    later: dict[Hashable, list[Row]] = {}
    for other in find_rows.standing_since(db, rows, max(since, oldest), by_redo=by_redo):
        later.setdefault(other.action.own_subject() or other.message, []).append(other)
    found: dict[RowId, set[Hashable]] = {}
    for row in rows if later else ():
        for other in later.get(row.action.own_subject() or row.message, ()):
            if other.group > row.group and (fields := row.action.yields_to(other.action)):
                found.setdefault(row.id, set()).update(fields)
    return found


def supersede_kept(store: Store, rows: Sequence[Row] | Sequence[NewRow]) -> None:
    """A message that is kept in a folder on this device alone is, for the server, still where it was.

    So a row that takes it out of that folder ends the kept move, and starts from the move's source.
    """
    kept = find_rows.kept_moves(store.db, (row.message for row in rows if row.action.folders()[0]))
    moves = {row.message: row for row in reversed(kept) if row.account in store.accounts}
    for row in rows if moves else ():
        source, target = moves[row.message].action.folders() if row.message in moves else (None, None)
        if source and row.action.folders()[0] == target and (restarted := row.action.starting_from(source)):
            row.action = restarted
            if isinstance(row, Row):
                queue.rewrite(store.db, row, restarted)
            queue.transition(store.db, [moves.pop(row.message)], State.CANCELLED)
