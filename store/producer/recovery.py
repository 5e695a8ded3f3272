"""A person's answers to held, parked and uncertain rows. Each returns the number of rows that it changed."""

import re
from collections.abc import Sequence

from store.actions import states
from store.actions.kinds import Move
from store.actions.row import Row, is_half_of_move
from store.disk import alerts, queue
from store.disk.sql import EACH, IS_OPEN, each
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.producer.decisions import Decider
from store.producer.precedence import overridden, supersede_kept


def named_rows(store: Store, names: Sequence[str], wanted: Sequence[str], verb: str) -> list[Row]:
    """The rows in a `wanted` state, of those that names such as q12 and g7 stand for."""
    if not names:
        raise UsageError(f"Name the rows or groups to {verb}, as `shep queue list` shows them: q12, g7.")
    found: dict[int, Row] = {}
    for name in names:
        kind, number = parse_name(name)
        rows = queue.load(store.db, f"{'id' if kind == 'q' else 'decision'} = ?", number)
        rows = [row for row in rows if row.account in store.accounts]
        if not rows:
            raise ShepError(f"There is no {'row' if kind == 'q' else 'group'} {name}. `shep queue list` shows them.")
        fitting = [row for row in rows if row.state in wanted]
        if not fitting:
            now = " or ".join(sorted({row.state for row in rows}))
            advice = f" `shep undo g{rows[0].group}` reverses what can be reversed." if verb == "cancel" else ""
            raise ShepError(f"There is nothing to {verb} in {name}: it is {now}.{advice}")
        found.update((row.id, row) for row in fitting)
    return [found[number] for number in sorted(found)]


def parse_name(name: str) -> tuple[str, int]:
    parsed = re.fullmatch(r"([qg])([0-9]{1,18})", name.strip().lower())
    if not parsed:
        raise UsageError(f"{name!r} is neither a row nor a group. They look like q12 and g7 in `shep queue list`.")
    return parsed[1], int(parsed[2])


class Recovery(Decider):
    def approve(self, names: Sequence[str]) -> int:
        with self._db.write():
            rows = self._with_kin(named_rows(self._store, names, [states.HELD], "approve"), states.HELD)
            self._db.run(f"UPDATE decision SET held = 0 WHERE id IN {EACH}", each({row.group for row in rows}))
            supersede_kept(self._store, rows)
            return self._release(rows)

    def retry(self, names: Sequence[str]) -> int:
        with self._db.write():
            rows = self._still_wanted(named_rows(self._store, names, [states.FAILED, states.KEPT], "retry"), "retried")
            rows = self._with_kin(rows, states.FAILED)
            self._db.run(f"UPDATE queue SET prior = NULL WHERE id IN {EACH}", each(row.id for row in rows))
            return self._release(rows)

    def keep(self, names: Sequence[str]) -> int:
        """Shows refused moves as done, on this device only."""
        with self._db.write():
            rows = [r for r in named_rows(self._store, names, [states.FAILED], "keep") if isinstance(r.action, Move)]
            if not rows:
                raise ShepError("Only a refused move can be kept on this device.")
            return len(queue.transition(self._db, self._still_wanted(rows, "kept"), states.KEPT))

    def pause(self, names: Sequence[str]) -> int:
        """A row's name stands for its group."""
        return self._set_paused(names, True)

    def resume(self, names: Sequence[str]) -> int:
        """Rows that need review stay as they are."""
        return self._set_paused(names, False)

    def resolve(self, names: Sequence[str], *, done: bool) -> int:
        """Settles rows whose result was unknown: as `done`, or else to be run again."""
        with self._db.write():
            rows = named_rows(self._store, names, [states.NEEDS_REVIEW], "resolve")
            if done:
                queue.transition(self._db, rows, states.COMPLETE)
            else:
                self._db.run(f"UPDATE queue SET insisted = 1 WHERE id IN {EACH}", each(row.id for row in rows))
                queue.requeue(self._db, rows)
            self._db.run(
                f"UPDATE decision SET paused = 0 WHERE id IN {EACH} AND NOT EXISTS "
                f"(SELECT 1 FROM queue WHERE decision = decision.id AND +state = '{states.NEEDS_REVIEW}')",
                each({row.group for row in rows}),
            )
            queue.announce(self._db)
            return len(rows)

    def dismiss(self, only: Sequence[str] | None = None, account: str | None = None) -> list[str]:
        """Ends the alerts that only have to be seen, or `only` those with these texts, and returns them."""
        with self._db.write():
            return [text for found in self._store.named(account) for text in alerts.dismiss(self._db, found.id, only)]

    def _set_paused(self, names: Sequence[str], paused: bool) -> int:
        with self._db.write():
            rows = named_rows(self._store, names, states.OPEN, "pause" if paused else "resume")
            groups = each({row.group for row in rows})
            self._db.run(f"UPDATE decision SET paused = ? WHERE id IN {EACH}", paused, groups)
            queue.announce(self._db)
            return int(self._db.value(f"SELECT count(*) FROM queue WHERE decision IN {EACH} AND {IS_OPEN}", groups))

    def _still_wanted(self, rows: list[Row], done: str) -> list[Row]:
        halves = list(filter(is_half_of_move, queue.load(self._db, f"after IN {EACH}", each(row.id for row in rows))))
        newer = {row for row, fields in overridden(self._db, rows + halves).items() if fields}
        newer.update(half.after or 0 for half in halves if half.id in newer or half.state == states.CANCELLED)
        wanted = [row for row in rows if row.undone_by is None and row.id not in newer]
        if not wanted:
            reason = "its group was undone" if rows[0].undone_by else "a newer action has changed the same thing"
            raise ShepError(f"q{rows[0].id} cannot be {done}: {reason}. `shep queue cancel q{rows[0].id}` clears it.")
        return wanted

    def _with_kin(self, rows: list[Row], state: str) -> list[Row]:
        """With the rows that were parked or held behind them, and both halves of a move between accounts."""
        uploads = each(row.after for row in rows if row.after and is_half_of_move(row))
        first_halves = queue.load(self._db, f"id IN {EACH} AND +state = ? AND undone_by IS NULL", uploads, state)
        rows = list({row.id: row for row in first_halves + rows}.values())
        ids = {row.id for row in rows}
        kin = queue.load(self._db, f"after IN {EACH} AND +state = ? AND undone_by IS NULL", each(ids), state)
        return rows + [row for row in kin if row.id not in ids]

    def _release(self, rows: list[Row]) -> int:
        queue.announce(self._db)
        return len(queue.transition(self._db, rows, states.QUEUED))
