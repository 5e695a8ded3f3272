"""Applies the queue to the server. It knows the steps that every row takes, and no kind of action."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence

import msgspec

from store.actions import states
from store.actions.fold import fold
from store.actions.kinds import Unknown
from store.actions.row import Row, runnable
from store.backends.imap import providers
from store.disk import accounts, journal, queue
from store.disk.database import DiskError
from store.disk.projection import confirmed_places
from store.disk.sql import EACH, IS_OPEN, chunks, each
from store.errors import Refusal, ShepError, TryLater
from store.owner import waiting
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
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
    was_pulled,
)
from store.owner.kinds.registry import kind_named, kinds_except
from store.owner.session import Session, log

Batch = tuple[Kind, Sequence[Row]]

# The rows that may be waiting for this account's.
_OTHER_ACCOUNTS_WAITING = (
    f"account IN (SELECT id FROM account WHERE id != ?) AND {IS_OPEN} AND state = '{states.QUEUED}' "
    "AND (kind IN ('create', 'remove', 'folder-delete') OR after)"
)


def recover(session: Session) -> None:
    """Finishes what a crash or a lost reply left: the local steps first, which need no server."""
    db, account = session.db, session.account.id
    journal.flush(db, account)
    for kind, rows in _batches(queue.in_state(db, account, [states.ACKNOWLEDGED])):
        _apply(session, kind, rows)
    while batch := next(_reachable(session, _batches(queue.in_state(db, account, [states.RUNNING]))), None):
        kind, rows = batch
        # A row with no dispatch on record had nothing to send.
        outcomes = all_of((row for row in rows if row.dispatch is None), Again())
        _settle(session, kind, rows, outcomes or _ask(session, kind, kind.verify, rows))


def drain(session: Session) -> None:
    done = 0
    while not session.stop.is_set() and (batches := list(_batches(ready_rows(session)))):
        total = done + sum(len(rows) for _, rows in batches)
        for kind, rows in _reachable(session, batches):
            if session.stop.is_set():
                return
            _run(session, kind, rows)
            done += len(rows)
            session.show_progress("apply", done, total)
        recover(session)


def has_work(session: Session) -> bool:
    return bool(ready_rows(session))


def ready_rows(session: Session) -> list[Row]:
    db = session.db
    session.looked_at = time.time()
    with db.read():
        rows, blockers = queue.candidates(db, session.account.id, kinds_except(session.failures))
        if not rows:
            return []
        sql = f"SELECT id FROM queue WHERE id IN {EACH} AND +state IN (?, ?)"
        # A prerequisite may be in another account, or be one that a person has yet to deal with.
        met = {None, *db.column(sql, each({row.after for row in rows if row.after}), states.COMPLETE, states.KEPT)}
        needed = waiting.reasons(db, [row for row in rows if row.after in met])
    if untold := [(needed[row.id], row.id) for row in rows if needed.get(row.id, row.error) != row.error]:
        with db.write(durable=False):
            db.run_many(f"UPDATE queue SET error = ? WHERE id = ? AND state = '{states.QUEUED}'", untold)
    withheld = {row.id for row in rows if row.after not in met}.union(needed, session.postponed)
    withheld.update(row for row, pulls in session.awaiting_pull.items() if pulls >= session.pulls)
    paused = {row.id for row in blockers}
    return list(runnable(sorted(rows + blockers, key=lambda row: row.id), withheld, paused, session.looked_at))


def _batches(rows: Sequence[Row]) -> Iterator[Batch]:
    by_key: dict[tuple[Kind, Hashable], list[Row]] = {}
    for row in rows:
        if not isinstance(row.action, Unknown):
            kind = kind_named(row.action.kind)
            by_key.setdefault((kind, kind.batch_key(row)), []).append(row)
    for (kind, _), alike in by_key.items():
        yield from ((kind, part) for part in chunks(alike, kind.batch_size))


def _reachable(session: Session, batches: Iterator[Batch] | list[Batch]) -> Iterator[Batch]:
    return (batch for batch in batches if batch[0].protocol not in session.failures)


def _run(session: Session, kind: Kind, rows: Sequence[Row]) -> None:
    outcomes = _on_mail_in_transit(session, rows) or _ask(session, kind, kind.prepare, rows)
    claimed = _claim(session, [row for row in rows if isinstance(outcomes.get(row.id), Ready | Done)], outcomes)
    sending = [row for row in claimed if row.dispatch is not None]
    results: Outcomes = {row.id: outcomes[row.id] for row in claimed if row.dispatch is None}
    results |= {row: outcome for row, outcome in outcomes.items() if not isinstance(outcome, Ready | Done)}
    if sending:
        results |= _ask(session, kind, kind.send, sending)
    together = [row for row in sending if isinstance(result := results.get(row.id), Refused) and result.with_others]
    splitting = len(together) == len(sending) > 1 and session.splits_left > 0
    if splitting:  # Perhaps one message spoiled the command for the rest.
        session.splits_left -= 2
        results |= all_of(together, Again())
    _settle(session, kind, rows, results)
    for half in chunks(together, (len(together) + 1) // 2) if splitting else ():
        if (rest := [row for row in half if row.state == states.QUEUED]) and kind.protocol not in session.failures:
            _run(session, kind, rest)


def _on_mail_in_transit(session: Session, rows: Sequence[Row]) -> Outcomes:
    """An upload that a person resolved as done names no copy, so the rows behind it still have the old account's id."""
    sql = f"SELECT id FROM message WHERE id IN {EACH} AND +account != ?"
    abroad = set(session.db.column(sql, each(row.message for row in rows if row.message), session.account.id))
    reason = "Shep did not see this mail arrive from the other account. Cancel this, and do it to the copy that is here"
    return all_of((row for row in rows if row.message in abroad), Refused(reason))


def _ask(
    session: Session, kind: Kind, step: Callable[[Session, Sequence[Row]], Outcomes], rows: Sequence[Row]
) -> Outcomes:
    """With no outcome a row stays as it is: queued ones wait, and dispatched ones are verified later."""
    try:
        return step(session, rows)
    except Refusal as refused:
        if rows[0].state == states.QUEUED:
            return all_of(rows, unopened(refused))
        # Nothing is pulled while a row is unsettled, and a broken folder can stay broken.
        if not providers.is_passing(str(refused)) or (step == kind.verify and providers.is_fault(str(refused))):
            return all_of(rows, Uncertain(f"The server would not show whether this was done: {refused}"))
        session.fail(kind.protocol, TryLater(f"The server cannot answer now: {refused}"))
    except DiskError:
        raise
    except ShepError as error:
        session.fail(kind.protocol, error)
    return {}


def _claim(session: Session, rows: list[Row], outcomes: Outcomes) -> list[Row]:
    """Commits the dispatch. Rows that were undone, paused or changed since they were read drop out."""
    db, account = session.db, session.account.id
    if not rows or session.stop.is_set():
        return []
    with db.write():
        unpaused = "NOT (SELECT paused FROM decision WHERE id = decision)"
        current = {row.id: row for row in queue.load(db, f"id IN {EACH} AND {unpaused}", each(r.id for r in rows))}
        same = [r for r in rows if (now := current.get(r.id)) and (now.action, now.message) == (r.action, r.message)]
        claimed = queue.transition(db, same, states.RUNNING)
        messages = [row.message for row in claimed if row.message is not None]
        places, kept = confirmed_places(db, messages), queue.on_messages(db, messages, [states.KEPT])
        for row in claimed:
            outcome = outcomes[row.id]
            row.dispatch = _json(outcome.dispatch) if isinstance(outcome, Ready) else None
            earlier = (other.action for other in kept.get(row.message, ()) if other.id < row.id)
            row.prior = row.prior or _json(fold(places.get(row.message or 0, {}), earlier))
        db.run_many(
            "UPDATE queue SET dispatch = ?, prior = ? WHERE id = ?", [(r.dispatch, r.prior, r.id) for r in claimed]
        )
        db.run("UPDATE account SET dispatches = dispatches + 1 WHERE id = ?", account)
    try:
        accounts.write_mirror(db, session.config, account)
    except OSError:
        with db.write():
            queue.requeue(db, claimed)
        raise
    return claimed


def _settle(session: Session, kind: Kind, rows: Sequence[Row], outcomes: Outcomes) -> None:
    """Commits the receipts and the other results, and only then takes the local step."""
    db = session.db
    done: list[Row] = []
    deferred: list[tuple[float, int]] = []
    others: dict[tuple[type[Outcome], str], list[Row]] = {}
    for row in rows:
        match outcomes.get(row.id):
            case Done(receipt):
                row.receipt = None if receipt is None else _json(receipt)
                done.append(row)
            case NotBefore(moment):
                deferred.append((moment, row.id))
            case Stale(reason) if was_pulled(session, row):
                others.setdefault((Refused, reason), []).append(row)
            case Refused() | Later() | Stale() | Uncertain() | Again() as outcome:
                others.setdefault((type(outcome), getattr(outcome, "reason", "")), []).append(row)
    if not (done or others or deferred):
        return
    with db.write():
        db.run_many("UPDATE queue SET not_before = ? WHERE id = ?", deferred)
        db.run_many("UPDATE queue SET receipt = ? WHERE id = ?", [(row.receipt, row.id) for row in done])
        done = queue.transition(db, done, states.ACKNOWLEDGED)
        for (result, reason), alike in others.items():
            _record(session, result, reason, alike)
    if done:
        _apply(session, kind, done)
    journal.flush(db, session.account.id)


def _record(session: Session, result: type[Outcome], reason: str, rows: list[Row]) -> None:
    db = session.db
    if result in (Refused, Uncertain):
        if result is Refused:
            ended, verb = queue.abandon(db, rows, states.FAILED, reason), "failed"
        else:
            ended, verb = queue.transition(db, rows, states.NEEDS_REVIEW, reason), "needs review"
        if ended:
            more = f" and {len(ended) - 1:,} more" if len(ended) > 1 else ""
            session.report.parked.append(f"q{ended[0].id}{more} ({ended[0].action.kind}) {verb}: {reason}")
            log.warning("%s: %s", session.account.name, session.report.parked[-1])
        return
    running = [row for row in rows if row.state == states.RUNNING]
    if result is Stale:  # It may have run, so an undo of it has to go on waiting.
        queue.transition(db, running, states.QUEUED)
    else:
        queue.requeue(db, running)
    if result is Later:
        session.postponed.update(row.id for row in rows)
        session.failures.setdefault("a row", TryLater(reason))
    elif result is Stale:
        session.awaiting_pull.update((row.id, session.pulls + session.pulling) for row in rows)
        reason = "Waiting for a pull to find the message"
    if reason:
        ids = each(row.id for row in rows)
        db.run(f"UPDATE queue SET error = ? WHERE id IN {EACH} AND +state = ?", reason, ids, states.QUEUED)


def _apply(session: Session, kind: Kind, rows: Sequence[Row]) -> None:
    db = session.db
    with db.write():
        kind.apply(session, rows)
        queue.transition(db, [row for row in rows if row.state == states.ACKNOWLEDGED], states.COMPLETE)
        if db.value(f"SELECT 1 FROM queue WHERE {_OTHER_ACCOUNTS_WAITING} LIMIT 1", session.account.id):
            queue.announce(db)
    journal.flush(db, session.account.id)
    session.report.applied += len(rows)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
