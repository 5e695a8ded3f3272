"""When snoozed mail returns, and where to. That follows from the snoozes that stand."""

from collections.abc import Iterable

from store.actions import kinds, states
from store.actions.kinds import Move
from store.disk.database import Database
from store.disk.sql import EACH, each, state_in


def refresh(db: Database, messages: Iterable[int | None]) -> None:
    """Runs inside the transaction in which a snooze of these messages comes to stand, or ceases to."""
    ids = each(filter(None, messages))
    standing: dict[int, list[Move]] = {}
    for message, payload in db.run(
        f"SELECT message, payload FROM queue INDEXED BY queue_message WHERE message IN {EACH} AND kind = 'move' "
        f"AND {state_in((*states.IN_VIEW, states.COMPLETE))} AND undone_by IS NULL ORDER BY id DESC",
        ids,
    ):
        if isinstance(move := kinds.decode(payload), Move) and move.snooze_until:
            standing.setdefault(message, []).append(move)
    db.run(f"DELETE FROM snooze WHERE message IN {EACH}", ids)
    db.insert(
        "INSERT INTO snooze (message, folder, returns_to, until)",
        [(message, moves[0].target, _home(moves), moves[0].snooze_until) for message, moves in standing.items()],
    )


def _home(snoozes: list[Move]) -> int:
    """A snooze of mail that is snoozed already changes only the time."""
    return next((move.source for move in snoozes if move.source != move.target), snoozes[0].target)
