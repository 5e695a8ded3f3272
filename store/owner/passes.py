"""One account's sync: passes under its sync lock, until nothing is left that can be done."""

import math
import time
from contextlib import suppress
from functools import partial

from store.backends.base import Backend
from store.backends.report import Report, log
from store.backends.session import Pulled, Reach
from store.backends.turns import PASS_SECONDS
from store.disk import accounts, alerts, find_rows, mirror, thread_counts
from store.disk.database import DiskError
from store.errors import Health, ShepError, TryLater
from store.owner import arrivals, body_limits, collect, gone, orphans, reindexing, rules, scrub, secret_words
from store.owner.drain import drain, has_work, recover
from store.owner.owner import Owner
from store.owner.reconcile import reconcile
from store.producer.draft_copies import upload_returned
from store.terms import GroupId, Origin, State

NEEDS_A_PULL = "Some mail is no longer where it was on the server. Its rows wait for a sync that also pulls."


class SyncRunning(TryLater):
    def __init__(self, account: str) -> None:
        super().__init__(
            f"A sync of {account} is already running, or an import. A sync applies what is staged meanwhile, too."
        )


def run(owner: Owner, reach: Reach, just_staged: GroupId | None = None) -> Report:
    """Never raises a ShepError: the report holds it."""
    owner.begin()
    owner.just_staged = just_staged
    report = owner.report
    passes = 0
    try:
        while True:
            with owner.lock() as held:
                if not held and passes:
                    break  # Whoever has the lock now carries on.
                if not held:
                    report.error = SyncRunning(owner.account.name)
                    return report
                passes += 1
                owner.gave_way = False
                owner.pass_ends = time.monotonic() + PASS_SECONDS if reach > Reach.QUEUE else math.inf
                with scrub.afterwards(owner, partial(drain, owner), pulling=reach > Reach.QUEUE):
                    more = _pass(owner, reach)
                    unfinished = reach > Reach.QUEUE and (reindexing.carry_on(owner) or secret_words.carry_on(owner))
                    if not (more or unfinished or owner.stop.is_set()):
                        thread_counts.recount(owner.db, owner.account.id)
            is_cut_short = unfinished or owner.gave_way
            must_pull = is_cut_short or any(backend in more or backend.still_stale() for backend in owner.working)
            must_pull &= reach != Reach.NOTHING
            # A look after letting go: whoever staged a row during the pass may have found the lock taken.
            if owner.stop.is_set() or not (must_pull or has_work(owner)):
                break
            reach = Reach.EVERYTHING if must_pull else min(reach, Reach.QUEUE)
        if reach == Reach.NOTHING and any(backend.still_stale() for backend in owner.working):
            owner.put_off = owner.put_off or TryLater(NEEDS_A_PULL)
        report.error = owner.failure or owner.put_off
    except ShepError as error:
        owner.close()
        report.error = error
    owner.end()
    with suppress(DiskError):
        _record_result(owner)
        report.alerts = standing(owner, reminding=not report.parked)
    return report


def _pass(owner: Owner, reach: Reach) -> list[Backend]:
    """Returns the backends that have more to download."""
    db, account = owner.db, owner.account
    accounts.require_confirmed(db, account)
    accounts.confirm_servers(db, account)
    if fenced := mirror.fence_if_restored(db, owner.config, account.id):
        owner.report.parked.append(mirror.told(fenced))
    orphans.finish_download(owner)
    collect.return_snoozed(owner)
    upload_returned(owner.store, Origin.SYNC)
    recover(owner)
    for backend in owner.working:
        with backend.failing_alone():
            backend.before_drain()
    drain(owner)

    more: list[Backend] = []
    pulls = owner.mail_pulls
    for backend in owner.backends if reach > Reach.QUEUE else ():
        if backend.failure is None and not owner.stop.is_set():
            backend.pulling = True
            with backend.failing_alone():
                if (pulled := backend.pull(reach, partial(drain, owner))) == Pulled.UNFINISHED:
                    more.append(backend)
                elif pulled != Pulled.INBOX:
                    backend.pulls += 1
            backend.pulling = False
    for backend in owner.working if reach > Reach.QUEUE else ():
        if backend not in more and not owner.stop.is_set():
            more += [] if _download(owner, backend) else [backend]
    is_delivered = account.settings.local and reach == Reach.INBOX  # Its new mail comes as files.
    if owner.mail and (reach == Reach.EVERYTHING or is_delivered) and owner.has_all_mail and owner.mail not in more:
        more += [owner.mail] if not owner.stop.is_set() and _look_at_files(owner) else []
    rules.run(owner, has_pulled=owner.mail_pulls > pulls)
    arrivals.announce(owner)
    upload_returned(owner.store, Origin.SYNC)  # A send may have been refused just now.
    drain(owner)
    if owner.mail_pulls > pulls:
        gone.take_stock(owner)
    if owner.mail_pulls:
        collect.collect(owner)
    if owner.mail and reach == Reach.EVERYTHING and owner.has_all_mail and not more:
        with owner.mail.failing_alone():
            body_limits.trim(owner)
    return more


def _download(owner: Owner, backend: Backend) -> bool:
    """Returns whether there is nothing more for another pass to download."""
    if backend.awaiting_pull:  # The rows that waited for the pull must not wait for the bodies too.
        drain(owner)
    if backend is owner.mail:
        body_limits.apply(owner)
    with backend.failing_alone():
        return backend.failure is not None or backend.download(partial(drain, owner))
    return True


def _look_at_files(owner: Owner) -> bool:
    """Only after a whole pull: until then, a file that the index does not know may simply not be its turn yet."""
    more = reconcile(owner)
    if not accounts.record(owner.db, owner.account.id).swept:
        orphans.adopt(owner, orphans.unknown_originals(owner))
        with owner.db.write():
            accounts.note(owner.db, owner.account.id, swept=True)
    return more


def standing(owner: Owner, *, reminding: bool) -> list[str]:
    """The news that nobody has dismissed and, if `reminding`, a line about the rows that earlier syncs parked."""
    db, account = owner.db, owner.account.id
    with db.read():
        told = alerts.texts(db, account, news=True)
        count, first = find_rows.parked(db, account) if reminding else (0, None)
    if first:
        verb = "is still parked" if first.state == State.FAILED else "still needs review"
        more = f", with {count - 1:,} more" if count > 1 else ""
        told.append(f"q{first.id} ({first.action.noun}) {verb}{more}; see `shep queue list`. {first.error}")
    return told


def _record_result(owner: Owner) -> None:
    db, account, report, error = owner.db, owner.account.id, owner.report, owner.report.error
    problem = error if error is not owner.put_off else None
    if error:
        log.warning("%s: %s", report.account, error)
    elif report.applied or report.new or report.downloaded or report.updated or report.removed:
        counts = (report.applied, report.downloaded, report.updated, report.removed)
        log.info("%s: applied %d, downloaded %d, updated %d, removed %d", report.account, *counts)
    if not (problem or owner.mail_pulls or report.applied or report.new or report.downloaded or report.left_out):
        return  # No server was heard from, so nothing is known about them.
    delay = problem.delay if isinstance(problem, TryLater) and owner.mail and problem is owner.mail.failure else None
    with db.write(durable=False):
        left_out = {topic: each.text for topic, each in report.left_out.items()}
        alerts.put_left_out(db, account, left_out, whole=owner.has_all_mail)
        told, health = (str(problem), problem.health) if problem else (None, Health.FINE)
        retry_at = time.time() + delay if delay else None
        accounts.note(db, account, problem=told, problem_code=health, retry_at=retry_at)
        accounts.note(db, account, seconds_left=None, listed=0, to_list=0, downloaded=0, to_download=0)
        if owner.has_all_mail:
            accounts.note(db, account, last_sync=time.time())
