"""The newer decision wins: over an undo, a redo or a retry of an older one."""

from collections.abc import Hashable, Sequence

from store.actions import states
from store.actions.kinds import FolderAction, Move, Remove
from store.actions.row import NewRow, Row
from store.disk import queue
from store.disk.database import Database
from store.disk.sql import EACH, IS_OPEN, each, state_in
from store.disk.store import Store

NEWER_WINS = "changed again by a newer action"
NO_LONGER_SO = "changed since in some other way"

_STANDING = state_in((*states.IN_VIEW, states.COMPLETE))


def overridden(db: Database, rows: Sequence[Row], since: int = 0, by_redo: bool = True) -> dict[int, set[Hashable]]:
    """For each row, those of its fields that a decision after it, and after `since`, has set and not undone."""
    if not rows:
        return {}
    standing = (
        f"{_STANDING} AND +decision > {max(since, min(row.group for row in rows))} AND undone_by IS NULL AND EXISTS "
        f"(SELECT 1 FROM decision WHERE id = decision AND undoes IS NULL{'' if by_redo else ' AND redoes IS NULL'})"
    )
    messages = each(row.message for row in rows if row.message is not None)
    later = queue.load(db, f"message IN {EACH} AND +{standing}", messages)
    if any(isinstance(row.action, FolderAction) for row in rows):
        later += queue.load(db, f"message IS NULL AND kind LIKE 'folder-%' AND {standing}")
    by_subject: dict[int | None, list[Row]] = {}
    for other in later:
        by_subject.setdefault(other.message, []).append(other)
    return {
        row.id: {
            field
            for other in by_subject[row.message]
            if other.group > row.group
            for field in other.action.fields() & row.action.fields()
        }
        for row in rows
        if row.message in by_subject and (row.message is not None or isinstance(row.action, FolderAction))
    }


def supersede_kept(store: Store, rows: Sequence[Row] | Sequence[NewRow]) -> None:
    """A message kept in a folder on this device alone is, for the server, still where it was.

    So a row that takes it out of that folder ends the kept move, and starts from the move's source.
    """
    db = store.db
    kept = f"account IN {EACH} AND {IS_OPEN} AND state = '{states.KEPT}' AND kind = 'move'"
    moves = {row.message: row for row in reversed(queue.load(db, kept, each(store.accounts)))}
    for row in rows if moves else ():
        earlier = moves.get(row.message)
        if earlier is None or not isinstance(earlier.action, Move) or not isinstance(row.action, Move | Remove):
            continue
        if row.action.folders()[0] == earlier.action.target:
            row.action = row.action.starting_from(earlier.action.source)
            if isinstance(row, Row):
                queue.rewrite(db, row, row.action)
            queue.transition(db, [moves.pop(row.message)], states.CANCELLED)
