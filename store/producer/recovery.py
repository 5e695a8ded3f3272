"""A person's answers to held, parked and uncertain rows. Each returns the number of rows that it changed."""

import re
from collections.abc import Sequence

from store.actions import states
from store.actions.action import Row
from store.disk import alerts, find_rows, groups, queue
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.producer.precedence import overridden, supersede_kept
from store.producer.staging import Stager
from store.terms import GroupId, RowId, State


def named_rows(store: Store, names: Sequence[str], wanted: Sequence[State], verb: str) -> list[Row]:
    """The rows in a `wanted` state, of those that names such as q12 and g7 stand for."""
    if not names:
        raise UsageError(f"Name the rows or groups to {verb}, as `shep queue list` shows them: q12, g7.")
    found: dict[RowId, Row] = {}
    for name in names:
        row, group = parse_name(name)
        rows = find_rows.by_id(store.db, [row]) if group is None else find_rows.of_group(store.db, group)
        rows = [each for each in rows if each.account in store.accounts]
        if not rows:
            raise ShepError(f"There is no {'row' if group is None else 'group'} {name}. `shep queue list` shows them.")
        fitting = [each for each in rows if each.state in wanted]
        if not fitting:
            now = " or ".join(sorted({each.state for each in rows}))
            advice = f" `shep undo g{rows[0].group}` reverses what can be reversed." if verb == "cancel" else ""
            raise ShepError(f"There is nothing to {verb} in {name}: it is {now}.{advice}")
        found.update((each.id, each) for each in fitting)
    return [found[number] for number in sorted(found)]


def parse_name(name: str) -> tuple[RowId, None] | tuple[None, GroupId]:
    parsed = re.fullmatch(r"([qg])([0-9]{1,18})", name.strip().lower())
    if not parsed:
        raise UsageError(f"{name!r} is neither a row nor a group. They look like q12 and g7 in `shep queue list`.")
    return (RowId(int(parsed[2])), None) if parsed[1] == "q" else (None, GroupId(int(parsed[2])))


class Recovery(Stager):
    def approve(self, names: Sequence[str]) -> int:
        with self._db.write():
            rows = self._with_kin(named_rows(self._store, names, [State.HELD], "approve"), State.HELD)
            groups.note(self._db, (row.group for row in rows), held=False)
            supersede_kept(self._store, rows)
            return self._release(rows)

    def retry(self, names: Sequence[str]) -> int:
        with self._db.write():
            rows = self._still_wanted(named_rows(self._store, names, [State.FAILED, State.KEPT], "retry"), "retried")
            rows = self._with_kin(rows, State.FAILED)
            for row in rows:
                row.prior = None
            queue.save_progress(self._db, rows)
            return self._release(rows)

    def keep(self, names: Sequence[str]) -> int:
        """Shows refused moves as done, on this device only."""
        with self._db.write():
            rows = [row for row in named_rows(self._store, names, [State.FAILED], "keep") if row.action.moves_mail]
            if not rows:
                raise ShepError("Only a refused move can be kept on this device.")
            return len(queue.transition(self._db, self._still_wanted(rows, "kept"), State.KEPT))

    def pause(self, names: Sequence[str]) -> int:
        """A row's name stands for its group."""
        return self._set_paused(names, True)

    def resume(self, names: Sequence[str]) -> int:
        """Rows that need review stay as they are."""
        return self._set_paused(names, False)

    def resolve(self, names: Sequence[str], *, done: bool) -> int:
        """Settles rows whose result was unknown: as `done`, or else to be run again."""
        with self._db.write():
            rows = named_rows(self._store, names, [State.NEEDS_REVIEW], "resolve")
            if done:
                queue.transition(self._db, rows, State.COMPLETE)
            else:
                queue.insist(self._db, rows)
                queue.requeue(self._db, rows)
            groups.resume_if_reviewed(self._db, (row.group for row in rows))
            queue.announce(self._db)
            return len(rows)

    def dismiss(self, only: Sequence[str] | None = None, account: str | None = None) -> list[str]:
        """Ends the alerts that only have to be seen, or `only` those with these texts, and returns them."""
        with self._db.write():
            return [text for found in self._store.named(account) for text in alerts.dismiss(self._db, found.id, only)]

    def _set_paused(self, names: Sequence[str], paused: bool) -> int:
        with self._db.write():
            named = {row.group for row in named_rows(self._store, names, states.OPEN, "pause" if paused else "resume")}
            groups.note(self._db, named, paused=paused)
            queue.announce(self._db)
            return groups.open_rows(self._db, named)

    def _still_wanted(self, rows: list[Row], done: str) -> list[Row]:
        halves = [row for row in find_rows.behind(self._db, rows) if row.action.is_second_half]
        pairs = [pair for pair in find_rows.pairs_with(self._db, rows) if pair[0].state == State.FAILED]
        newer: set[RowId | None] = set(overridden(self._db, rows + halves + [row for pair in pairs for row in pair]))
        newer.update([row.id for pair in pairs if newer & {pair[0].id, pair[1].id} for row in pair])
        newer.update(half.after for half in halves if half.id in newer or half.state == State.CANCELLED)
        wanted = [row for row in rows if row.undone_by is None and row.id not in newer]
        if not wanted:
            reason = "its group was undone" if rows[0].undone_by else "a newer action has changed the same thing"
            raise ShepError(f"q{rows[0].id} cannot be {done}: {reason}. `shep queue cancel q{rows[0].id}` clears it.")
        return wanted

    def _with_kin(self, rows: list[Row], state: State) -> list[Row]:
        """With both halves of a move or a split, and the rows that were parked or held behind them."""
        first_halves = find_rows.by_id(self._db, (row.after for row in rows if row.action.is_second_half), [state])
        first_halves += (first for first, _ in find_rows.pairs_with(self._db, rows) if first.state == state)
        found: dict[RowId, Row] = {}
        rows = [row for row in first_halves if row.undone_by is None] + rows
        while rows:
            found |= {row.id: row for row in rows}
            behind = find_rows.behind(self._db, rows, [state])
            rows = [row for row in behind if row.undone_by is None and row.id not in found]
        return list(found.values())

    def _release(self, rows: list[Row]) -> int:
        queue.announce(self._db)
        return len(queue.transition(self._db, rows, State.QUEUED))
