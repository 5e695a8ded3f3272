"""Syncs accounts side by side, so that one that hangs delays no other."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from store.accounts.manage import delete_pending_secrets
from store.actions import states
from store.backends.report import Progress, Report
from store.backends.session import Reach
from store.disk import find_rows, groups
from store.disk.accounts import require_confirmed
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.owner import body_limits, calendars, gone, passes
from store.owner.calendars import CalendarOwner
from store.owner.drain import has_work
from store.owner.owner import Owner
from store.terms import GroupId, KnownAccount, RowId, State
from store.threads import at_once


def enabled_accounts(store: Store, name: str | None) -> list[KnownAccount]:
    found = [account for account in store.named(name) if account.settings.enabled]
    if name and not found:
        raise UsageError(f"The account {name} is disabled. `shep account enable {name}` turns it on.")
    return found


def owners_of(
    store: Store, accounts: Sequence[KnownAccount], stop: threading.Event, progress: Progress | None = None
) -> list[Owner]:
    """One for each account's mail, and then one for the calendars of each that has any."""
    with_calendars = (account for account in accounts if CalendarOwner.is_needed(store, account))
    mail = [Owner(store, account, stop, progress) for account in accounts]
    return mail + [CalendarOwner(store, account, stop, progress) for account in with_calendars]


def run(owner: Owner, reach: Reach) -> Report:
    return calendars.run(owner, reach) if isinstance(owner, CalendarOwner) else passes.run(owner, reach)


def sync(
    store: Store,
    account: str | None = None,
    *,
    progress: Progress | None = None,
    dry_run: bool = False,
    push_only: bool = False,
    stop: threading.Event | None = None,
) -> list[Report]:
    accounts = enabled_accounts(store, account)
    owners = owners_of(store, accounts, stop or threading.Event(), progress)
    if dry_run:
        return side_by_side(owners[: len(accounts)], lambda owner: _rehearse(owner, push_only))
    first, again = (Reach.NOTHING, Reach.NOTHING) if push_only else (Reach.EVERYTHING, Reach.QUEUE)
    reports = side_by_side(owners, lambda owner: run(owner, first))
    # A row may have waited for another owner's: the rest of a move between accounts, or the mail about an event.
    while late := [o for o, report in zip(owners, reports, strict=True) if len(owners) > 1 and _is_late(o, report)]:
        for owner, more in zip(late, side_by_side(late, lambda each: run(each, again)), strict=True):
            reports[owners.index(owner)].add(more)
    for owner, report in zip(owners[len(accounts) :], reports[len(accounts) :], strict=True):
        reports[accounts.index(owner.account)].join(report)
    has_others, reports = len(owners) > 1, reports[: len(accounts)]
    for owner, report in zip(owners, reports, strict=False):
        if report.alerts and len(accounts) > 1:
            gone.revise_alert(owner)
        if has_others:
            report.alerts = passes.standing(owner, reminding=not report.parked)
    for report in reports[:1]:
        report.notices += delete_pending_secrets(store.config)
    return reports


def _is_late(owner: Owner, report: Report) -> bool:
    return report.error is None and not owner.stop.is_set() and has_work(owner)


def deliver(store: Store, account: str, just_staged: GroupId | None = None) -> Report:
    """Applies the account's queue, sends included, without pulling. `just_staged` is a group of this process."""
    known = store.only(account)
    if not known.settings.enabled:
        return Report(known.name, error=ShepError(f"The account {known.name} is disabled."))
    with closing(Owner(store, known, threading.Event())) as owner:
        return passes.run(owner, Reach.QUEUE, just_staged)


def side_by_side(owners: Sequence[Owner], work: Callable[[Owner], Report]) -> list[Report]:
    def alone(owner: Owner) -> Report:
        with closing(owner):
            return work(owner)

    def on_thread(owner: Owner) -> Report:
        with closing(owner.db):
            return alone(owner)

    return at_once(on_thread if len(owners) > 1 else alone, owners)


def _rehearse(owner: Owner, push_only: bool) -> Report:
    """What a sync would apply, and about how much it would download. Changes nothing."""
    db, report = owner.db, owner.report
    with db.read():
        rows = find_rows.in_state(db, owner.account.id, states.ACTIVE)
        paused = groups.paused(db, (row.group for row in rows))
    waiting: set[RowId | None] = set()
    for row in rows:
        due = (row.not_before or 0) <= time.time() and row.after not in waiting
        if due and row.group not in paused and row.state != State.NEEDS_REVIEW:
            report.would_apply.append(row.id)
        else:
            waiting.add(row.id)
    try:
        require_confirmed(db, owner.account)
        report.new = report.downloaded = sum(backend.count_new() for backend in owner.backends if not push_only)
        report.trimmed = 0 if push_only else body_limits.count_to_trim(owner)
    except ShepError as error:
        report.error = error
    return report
