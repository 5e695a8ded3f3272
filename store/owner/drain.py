"""Applies the queue. It knows the four steps that every row takes, and leaves the rest to the handlers."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from store.actions.action import Row, as_json
from store.actions.fold import fold
from store.actions.order import runnable
from store.backends.base import Backend
from store.backends.handler import (
    Again,
    Done,
    Handler,
    Later,
    NotBefore,
    Outcome,
    Outcomes,
    Ready,
    Refused,
    Stale,
    Uncertain,
    all_of,
    unopened,
)
from store.chunks import chunks
from store.disk import find_rows, groups, mirror, queue
from store.disk.projection import confirmed_placements
from store.errors import BadConfig, Refusal, TryLater
from store.owner import waiting
from store.owner.owner import Owner
from store.terms import RowId, State

_WINDOW = 4000  # Rows of each group that are read at a time.
_MOST_GATHERED = 1000  # Ready rows. Among more, another look at the queue costs more than the commands that it saves.
_MANY = 2000  # Rows in a group. One with more gives way to the others, and to the pull.


class Batch(NamedTuple):
    backend: Backend
    handler: Handler[Any]
    rows: Sequence[Row]


def recover(owner: Owner) -> None:
    """Finishes what a crash or a lost reply left: the local steps first, which need no server."""
    db, account = owner.db, owner.account.id
    owner.finish_files()
    for batch in _batches(owner, find_rows.in_state(db, account, [State.ACKNOWLEDGED])):
        _apply(owner, batch)
    while running := next(_reachable(_batches(owner, find_rows.in_state(db, account, [State.RUNNING]))), None):
        # A row with no dispatch on record had nothing to send.
        outcomes = all_of((row for row in running.rows if row.dispatch is None), Again())
        if not outcomes and running.backend not in owner.backends:
            outcomes = all_of(running.rows, Uncertain("It may have been done, and its server has left the settings"))
        outcomes = outcomes or _ask(running, running.handler.verify)
        _settle(owner, running, outcomes | _send_the_rest(owner, running, outcomes))


def _send_the_rest(owner: Owner, batch: Batch, outcomes: Outcomes) -> Outcomes:
    """A row that is half done stays running. In the queue again, an undo or a cancel would leave it so."""
    if not (rest := {row: outcome.dispatch for row, outcome in outcomes.items() if isinstance(outcome, Ready)}):
        return {}
    rows = [row for row in batch.rows if row.id in rest]
    for row in rows:
        row.dispatch = as_json(rest[row.id])
    with owner.db.write():
        queue.save_progress(owner.db, rows)
    return _ask(batch._replace(rows=rows), batch.handler.send)


def drain(owner: Owner) -> None:
    owner.take_in_opened()
    done = 0
    while not owner.stop.is_set():
        staged = owner.db.staged()
        batches, unread = _next_batches(owner)
        if not batches:
            return
        sizes = Counter(row.group for batch in batches for row in batch.rows)
        total, large = done + sizes.total() + unread, {group for group in sizes if sizes[group] > _MANY}
        for batch in _reachable(sorted(batches, key=lambda batch: batch.rows[0].group in large)):
            if owner.stop.is_set():
                return
            _run(owner, batch)
            done += len(batch.rows)
            owner.show_progress("apply", done, total)
            if batch.rows[0].group in large and time.monotonic() > owner.pass_ends:
                owner.gave_way = True
                return recover(owner)
            if batch.rows[0].group in large and owner.db.staged() != staged:
                break
        recover(owner)


def has_work(owner: Owner) -> bool:
    return bool(_ready_rows(owner)[0])


def _next_batches(owner: Owner) -> tuple[list[Batch], int]:
    """A command can cost the server as much for one message as for many, so a batch may wait for the rows to come."""
    ready, upcoming, unread = _ready_rows(owner)
    batches = list(_batches(owner, ready))
    actions = [row.action for row in upcoming] if len(batches) > 1 and len(ready) <= _MOST_GATHERED else []
    now = [each for each in batches if not (each.handler.gathers and each.rows[0].action in actions)]
    return now or batches, unread


def _ready_rows(owner: Owner, most: int = _WINDOW) -> tuple[list[Row], Iterable[Row], int]:
    """Those that can run now, those that can once these have, and the number that were not read."""
    db = owner.db
    kinds = [kind for kind in owner.kinds if not _is_stuck(owner, kind)]
    owner.looked_at = time.time()
    with db.read():
        rows, blockers, unread = find_rows.candidates(db, owner.account.id, kinds, most)
        if not rows:
            return [], (), 0
        # A prerequisite may be in another account, or be one that a person has yet to deal with.
        settled = find_rows.by_id(db, {row.after for row in rows}, [State.COMPLETE, State.KEPT])
        met = {None, *(row.id for row in settled)}
        needed = waiting.reasons(db, [row for row in rows if row.after in met])
    if untold := [(needed[row.id], row.id) for row in rows if needed.get(row.id, row.error) != row.error]:
        with db.write(durable=False):
            queue.explain_wait(db, untold)
    withheld = {row.id for row in rows if row.after not in met or row.action.kind not in owner.kinds}
    withheld.update(row.id for row in rows if row.action.route and _is_stuck(owner, row.action.kind, row.action.route))
    withheld.update(needed, owner.postponed, *(backend.still_stale() for backend in owner.backends))
    paused = {row.id for row in blockers}
    active = sorted(rows + blockers, key=lambda row: row.id)
    ready = {row.id: row for row in runnable(active, withheld, paused, owner.looked_at)}
    if unread and not ready:
        return _ready_rows(owner, 4 * most)
    rest = (row for row in active if row.id not in ready)
    return list(ready.values()), runnable(rest, withheld, paused, owner.looked_at), unread


def _is_stuck(owner: Owner, kind: str, route: str | None = None) -> bool:
    """Whether such rows have no backend, or one that has failed."""
    failed = (backend for backend in owner.backends if backend.failure and backend.route == route)
    return (kind, route) in owner.unserved or any(backend.handles(kind) for backend in failed)


def _batches(owner: Owner, rows: Sequence[Row]) -> Iterator[Batch]:
    runners: dict[tuple[str, str | None], tuple[Backend, Handler[Any]]] = {}
    for kind, route in {(row.action.kind, row.action.route) for row in rows if row.action.kind in owner.kinds}:
        if backend := owner.backend_for(kind, route, unset_too=rows[0].state != State.QUEUED):
            runners[kind, route] = backend, backend.handler(kind)
        else:
            text = f"The account {owner.account.name} has a queued {kind}, but its settings name no server for that."
            owner.unserved[kind, route] = BadConfig(text)
    by_key: dict[tuple[tuple[str, str | None], Hashable], list[Row]] = {}
    for row in rows:
        if (way := (row.action.kind, row.action.route)) in runners:
            by_key.setdefault((way, runners[way][1].batch_key(row)), []).append(row)
    for (way, _), alike in by_key.items():
        backend, handler = runners[way]
        yield from (Batch(backend, handler, part) for part in chunks(alike, handler.batch_size))


def _reachable(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (batch for batch in batches if batch.backend.failure is None)


def _run(owner: Owner, batch: Batch) -> None:
    outcomes = _objections(owner, batch) or _ask(batch, batch.handler.prepare)
    claimed = _claim(owner, [row for row in batch.rows if isinstance(outcomes.get(row.id), Ready | Done)], outcomes)
    sending = [row for row in claimed if row.dispatch is not None]
    results: Outcomes = {row.id: outcomes[row.id] for row in claimed if row.dispatch is None}
    results |= {row: outcome for row, outcome in outcomes.items() if not isinstance(outcome, Ready | Done)}
    if sending:
        results |= _ask(batch._replace(rows=sending), batch.handler.send)

    together = [row for row in sending if isinstance(result := results.get(row.id), Refused) and result.with_others]
    splitting = len(together) == len(sending) > 1 and owner.splits_left > 0
    if splitting:  # Perhaps one message spoiled the command for the rest.
        owner.splits_left -= 2
        results |= all_of(together, Again())
    _settle(owner, batch, results)
    for half in chunks(together, (len(together) + 1) // 2) if splitting else ():
        if (rest := [row for row in half if row.state == State.QUEUED]) and batch.backend.failure is None:
            _run(owner, batch._replace(rows=rest))


def _objections(owner: Owner, batch: Batch) -> Outcomes:
    """What the queue, or another of the account's servers, has against running these rows."""
    found: Outcomes = {row: Refused(reason) for row, reason in waiting.refusals(owner.db, batch.rows).items()}
    for other in (backend for backend in owner.backends if backend is not batch.backend):
        found |= {row.id: outcome for row in batch.rows if (outcome := other.objection(row)) is not None}
    return found


def _ask(batch: Batch, step: Callable[[Any, Sequence[Row]], Outcomes]) -> Outcomes:
    """With no outcome a row stays as it is: queued ones wait, and dispatched ones are verified later."""
    with batch.backend.failing_alone():
        try:
            return step(batch.backend, batch.rows)
        except Refusal as refused:
            if batch.rows[0].state == State.QUEUED:
                return all_of(batch.rows, unopened(refused))
            # Nothing is pulled while a row is unsettled, and a broken folder can stay broken.
            if not refused.passing or (step == batch.handler.verify and refused.fault):
                return all_of(batch.rows, Uncertain(f"The server would not show whether this was done: {refused}"))
            batch.backend.fail(TryLater(f"The server cannot answer now: {refused}"))
    return {}


def _claim(owner: Owner, rows: list[Row], outcomes: Outcomes) -> list[Row]:
    """Commits the dispatch. Rows that were undone, paused or changed since they were read drop out."""
    db, account = owner.db, owner.account.id
    if not rows or owner.stop.is_set():
        return []
    with db.write():
        paused = groups.paused(db, (row.group for row in rows))
        current = {row.id: row for row in find_rows.by_id(db, (row.id for row in rows if row.group not in paused))}
        same = [r for r in rows if (now := current.get(r.id)) and (now.action, now.message) == (r.action, r.message)]
        claimed = queue.transition(db, same, State.RUNNING)
        placed = confirmed_placements(db, (row.message for row in claimed))
        kept = find_rows.by_message(find_rows.on_messages(db, (row.message for row in claimed), [State.KEPT]))
        for row in claimed:
            outcome = outcomes[row.id]
            row.dispatch = as_json(outcome.dispatch) if isinstance(outcome, Ready) else None
            earlier = (other.action for other in kept.get(row.message, ()) if other.id < row.id)
            row.prior = row.prior or as_json(fold(placed.get(row.message, {}) if row.message else {}, earlier))
        queue.save_progress(db, claimed)
        mirror.count_dispatch(db, account)
    try:
        mirror.write(db, owner.config, account)
    except OSError:
        with db.write():
            queue.requeue(db, claimed)
        raise
    return claimed


def _settle(owner: Owner, batch: Batch, outcomes: Outcomes) -> None:
    """Commits the receipts and the other results, and only then takes the local step."""
    db = owner.db
    done: list[Row] = []
    deferred: list[tuple[Row, float]] = []
    others: dict[tuple[type[Outcome], str], list[Row]] = {}
    yielding = _yielding(owner, batch, outcomes)
    for row in (row for row in batch.rows if row.id not in yielding):
        match outcomes.get(row.id):
            case Done(receipt):
                row.receipt = None if receipt is None else as_json(receipt)
                done.append(row)
            case NotBefore(moment):
                deferred.append((row, moment))
            case Stale(reason) if batch.backend.was_pulled(row):
                others.setdefault((Refused, reason), []).append(row)
            case Refused() | Later() | Stale() | Uncertain() | Again() as outcome:
                others.setdefault((type(outcome), getattr(outcome, "reason", "")), []).append(row)
    if not (done or others or deferred or yielding):
        return
    with db.write():
        queue.abandon(db, list(yielding.values()), State.CANCELLED)
        for row, moment in deferred:
            queue.put_off(db, row, moment)
        queue.save_progress(db, done)
        done = queue.transition(db, done, State.ACKNOWLEDGED)
        for (result, reason), alike in others.items():
            _record(owner, batch._replace(rows=alike), result, reason)
    if done:
        _apply(owner, batch._replace(rows=done))
    owner.finish_files()


def _yielding(owner: Owner, batch: Batch, outcomes: Outcomes) -> dict[RowId, Row]:
    """The rules' rows whose mail another device has dealt with first. Nobody asked for them, so none is parked."""
    stale = [row for row in batch.rows if isinstance(outcomes.get(row.id), Stale) and batch.backend.was_pulled(row)]
    beaten = {
        row for row, outcome in outcomes.items() if isinstance(outcome, Refused | Uncertain) and outcome.overtaken
    }
    beaten |= waiting.overtaken(owner.db, stale, owner.account.gone_folder) if stale else set()
    of_rules = find_rows.by_rules(owner.db, beaten) if beaten else ()
    return {row.id: row for row in batch.rows if row.id in of_rules}


def _record(owner: Owner, batch: Batch, result: type[Outcome], reason: str) -> None:
    db, (backend, _, rows) = owner.db, batch
    if result is Refused:
        return owner.report.park(queue.abandon(db, rows, State.FAILED, reason), reason)
    if result is Uncertain:
        return owner.report.park(queue.transition(db, rows, State.NEEDS_REVIEW, reason), reason)
    running = [row for row in rows if row.state == State.RUNNING]
    if result is Stale:
        queue.transition(db, running, State.QUEUED)  # It may have run, so an undo of it has to go on waiting.
        backend.awaiting_pull.update((row.id, backend.pulls + backend.pulling) for row in rows)
        reason = "Waiting for a pull to find the message"
    else:
        queue.requeue(db, running)
    if result is Later:
        owner.postponed.update(row.id for row in rows)
        owner.put_off = owner.put_off or TryLater(reason)
    queue.explain_wait(db, ((reason, row.id) for row in rows if reason))


def _apply(owner: Owner, batch: Batch) -> None:
    db = owner.db
    with db.write():
        batch.handler.apply(batch.backend, batch.rows)
        queue.transition(db, [row for row in batch.rows if row.state == State.ACKNOWLEDGED], State.COMPLETE)
        if find_rows.others_may_wait(db, owner.account.id):
            queue.announce(db)
    owner.finish_files()
    owner.report.applied += len(batch.rows)
