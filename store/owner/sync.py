"""Syncs accounts side by side, so that one that hangs delays no other."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from store.actions import states
from store.disk import queue
from store.disk.accounts import Account, require_confirmed
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.owner import gone, passes
from store.owner.drain import has_work
from store.owner.passes import Reach
from store.owner.report import Progress, Report
from store.owner.session import Session


def enabled_accounts(store: Store, name: str | None) -> list[Account]:
    found = [account for account in store.named(name) if account.settings.enabled]
    if name and not found:
        raise UsageError(f"The account {name} is disabled. `shep account enable {name}` turns it on.")
    return found


def sync(
    store: Store,
    account: str | None = None,
    *,
    progress: Progress | None = None,
    dry_run: bool = False,
    stop: threading.Event | None = None,
) -> list[Report]:
    sessions = [Session(store, each, stop or threading.Event(), progress) for each in enabled_accounts(store, account)]
    if dry_run:
        return side_by_side(sessions, _rehearse)
    reports = side_by_side(sessions, lambda session: passes.run(session, Reach.EVERYTHING))
    # A move between accounts is finished by its source, which may have been done before its target.
    while late := [s for s, report in zip(sessions, reports, strict=True) if len(sessions) > 1 and _is_late(s, report)]:
        for session, more in zip(late, side_by_side(late, lambda s: passes.run(s, Reach.QUEUE)), strict=True):
            reports[sessions.index(session)].add(more)
    for session, report in zip(sessions, reports, strict=True):
        if report.alerts and len(sessions) > 1:
            gone.revise_alert(session)
            report.alerts = passes.standing(session, reminding=not report.parked)
    if (store.config.state_dir / "secrets-to-delete").exists():
        from store.accounts.manage import delete_pending_secrets

        for report in reports[:1]:
            report.notices += delete_pending_secrets(store.config)
    return reports


def _is_late(session: Session, report: Report) -> bool:
    return report.error is None and not session.stop.is_set() and has_work(session)


def deliver(store: Store, account: str, just_staged: int | None = None) -> Report:
    """Applies the account's queue, sends included, without pulling. `just_staged` is a group of this process."""
    owner = store.only(account)
    if not owner.settings.enabled:
        return Report(owner.name, error=ShepError(f"The account {owner.name} is disabled."))
    with closing(Session(store, owner, threading.Event())) as session:
        return passes.run(session, Reach.QUEUE, just_staged)


def side_by_side(sessions: Sequence[Session], work: Callable[[Session], Report]) -> list[Report]:
    def alone(session: Session) -> Report:
        with closing(session):
            return work(session)

    def on_thread(session: Session) -> Report:
        with closing(session.db):
            return alone(session)

    if len(sessions) <= 1:
        return list(map(alone, sessions))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(sessions)) as threads:
        return list(threads.map(on_thread, sessions))


def _rehearse(session: Session) -> Report:
    """What a sync would apply and, from the folders' sizes, about how much it would download. Changes nothing."""
    from store.owner.survey import survey

    db, report = session.db, session.report
    with db.read():
        paused = set(db.column("SELECT id FROM decision WHERE paused"))
        waiting: set[int | None] = set()
        for row in queue.in_state(db, session.account.id, states.ACTIVE):
            due = (row.not_before or 0) <= time.time() and row.after not in waiting
            if due and row.group not in paused and row.state != states.NEEDS_REVIEW:
                report.would_apply.append(row.id)
            else:
                waiting.add(row.id)
    try:
        require_confirmed(db, session.account)
        known = {folder.wire: folder for folder in session.folders()}
        wanted = [wire for wire, folder in survey(session).folders.items() if folder.synced]
        for wire, status in session.imap.statuses(wanted).items():
            sql = "SELECT count(*) FROM placement WHERE folder = ? AND uid > 0 AND (message OR skip)"
            report.downloaded += max(0, status.exists - (db.value(sql, known[wire].id) if wire in known else 0))
    except ShepError as error:
        report.error = error
    return report
