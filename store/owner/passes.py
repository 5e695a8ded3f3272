"""One account's sync: passes under its owner lock, until nothing is left that can be done."""

import time
from contextlib import suppress
from enum import IntEnum

from store.actions import states
from store.actions.kinds import Create
from store.disk import accounts, alerts, queue
from store.disk.database import DiskError
from store.errors import ShepError, TryLater
from store.owner import arrivals, collect, drafts, gone, maildirs, orphans, scrub, tree
from store.owner.drain import drain, has_work, recover
from store.owner.lock import owner_lock
from store.owner.pull import pull
from store.owner.report import Report
from store.owner.scan import check_unsynced
from store.owner.session import Session, log


class Reach(IntEnum):
    QUEUE = 0  # Pulls only if a row needs it.
    INBOX = 1
    EVERYTHING = 2


class SyncRunning(TryLater):
    def __init__(self, account: str) -> None:
        super().__init__(f"A sync of {account} is already running. It applies what is staged meanwhile, too.")


def run(session: Session, reach: Reach, just_staged: int | None = None) -> Report:
    """Never raises a ShepError: the report holds it."""
    session.begin()
    session.just_staged = just_staged
    report = session.report
    passes = 0
    try:
        while True:
            with owner_lock(session.store, session.account) as held:
                if not held and passes:
                    break  # Whoever has the lock now carries on.
                if not held:
                    report.error = SyncRunning(session.account.name)
                    return report
                passes += 1
                with scrub.afterwards(session, pulling=bool(reach)):
                    more = _pass(session, reach)
            # A look after letting go: whoever staged a row during the pass may have found the lock taken.
            waiting = any(pulls >= session.pulls for pulls in session.awaiting_pull.values())
            if session.stop.is_set() or not (more or waiting or has_work(session)):
                break
            reach = Reach.EVERYTHING if more or waiting else Reach.QUEUE
            if reach and "imap" in session.failures:
                break
        report.error = next(
            (session.failures[cause] for cause in ("imap", "smtp", "a row") if cause in session.failures), None
        )
    except ShepError as error:
        session.close()
        report.error = error
    session.close("smtp")
    session.end_visits()
    with suppress(DiskError):
        _record_result(session)
        report.alerts = standing(session, reminding=not report.parked)
    return report


def _pass(session: Session, reach: Reach) -> bool:
    """Returns whether there is more to download."""
    db, account = session.db, session.account
    accounts.require_confirmed(db, account)
    accounts.confirm_servers(db, account)
    if fenced := accounts.fence_if_restored(db, session.config, account.id):
        session.report.parked.append(
            f"{fenced:,} queued {'rows need' if fenced > 1 else 'row needs'} review. {accounts.RESTORED}"
        )
    collect.return_snoozed(session)
    drafts.upload_returned(session)
    recover(session)
    tree.refresh_if_upgraded(session)
    drain(session)
    more, pulls = False, session.pulls
    if reach and "imap" not in session.failures and not session.stop.is_set():
        session.pulling = True
        try:
            check_unsynced(session)
            more = not pull(session, lambda: drain(session), inbox_only=reach == Reach.INBOX)
        except DiskError:
            raise
        except ShepError as error:
            session.fail("imap", error)
        session.pulling = False
        if reach == Reach.EVERYTHING and session.pulls and not more and "imap" not in session.failures:
            more = _look_at_files(session)
    arrivals.announce(session)
    drafts.upload_returned(session)  # A send may have been refused just now.
    drain(session)
    if session.pulls > pulls:
        gone.take_stock(session)
    if session.pulls:
        collect.collect(session)
    return more


def _look_at_files(session: Session) -> bool:
    """Only after a whole pull: until then, a file that the index does not know may simply not be its turn yet."""
    db, account = session.db, session.account
    more = maildirs.reconcile(session)
    if not db.value("SELECT swept FROM account WHERE id = ?", account.id):
        orphans.adopt(session, orphans.unknown_originals(session))
        with db.write():
            db.run("UPDATE account SET swept = 1 WHERE id = ?", account.id)
    return more


def standing(session: Session, *, reminding: bool) -> list[str]:
    """The news that nobody has dismissed and, if `reminding`, a line about the rows that earlier syncs parked."""
    db, account = session.db, session.account.id
    with db.read():
        told = alerts.texts(db, account, news=True)
        count, first = queue.parked(db, account)
    if first and reminding:
        verb = "is still parked" if first.state == states.FAILED else "still needs review"
        what = (
            "the Sent copy" if isinstance(first.action, Create) and first.action.role == "sent" else first.action.kind
        )
        more = f", with {count - 1:,} more" if count > 1 else ""
        told.append(f"q{first.id} ({what}) {verb}{more}; see `shep queue list`. {first.error}")
    return told


def _record_result(session: Session) -> None:
    db, report, error = session.db, session.report, session.report.error
    problem = error if error is not session.failures.get("a row") else None
    if error:
        log.warning("%s: %s", report.account, error)
    elif report.applied or report.downloaded or report.updated or report.removed:
        counts = (report.applied, report.downloaded, report.updated, report.removed)
        log.info("%s: applied %d, downloaded %d, updated %d, removed %d", report.account, *counts)
    if not (problem or session.pulls or report.applied or report.downloaded or report.left_out):
        return  # The server was not heard from, so nothing is known about it.
    delay = problem.delay if isinstance(problem, TryLater) and problem is session.failures.get("imap") else None
    whole = bool(session.pulls) and "imap" not in session.failures
    with db.write(durable=False):
        left_out = {subject: each.text for subject, each in report.left_out.items()}
        alerts.put_left_out(db, session.account.id, left_out, whole=whole)
        db.run(
            "UPDATE account SET problem = ?, problem_code = ?, retry_at = ?, last_sync = coalesce(?, last_sync), "
            "downloaded = 0, to_download = 0 WHERE id = ?",
            problem and str(problem),
            problem.exit_code if problem else 0,
            time.time() + delay if delay else None,
            time.time() if whole else None,
            session.account.id,
        )
