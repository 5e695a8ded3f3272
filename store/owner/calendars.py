"""The sync of an account's calendars. It has a lock and a thread of its own, so that it never holds up the mail."""

import threading
from contextlib import AbstractContextManager, closing, suppress
from datetime import date, timedelta

from store.actions.registry import EVENT_KINDS
from store.backends.base import Backend
from store.backends.registry import calendar_backends
from store.backends.report import Progress, Report, log
from store.backends.session import Reach
from store.calendar import days
from store.disk import accounts, alerts, collections, events, find_rows, mirror, occurrences
from store.disk.database import DiskError
from store.disk.store import Store
from store.errors import ShepError
from store.owner.drain import drain, has_work, recover
from store.owner.owner import Owner
from store.owner.passes import SyncRunning
from store.terms import KnownAccount

_INDEXED_AHEAD = 366  # Days. A series whose occurrences are known for fewer is expanded again.
_RENEWED_AT_ONCE = 200


class CalendarOwner(Owner):
    kinds = EVENT_KINDS

    def __init__(
        self, store: Store, account: KnownAccount, stop: threading.Event, progress: Progress | None = None
    ) -> None:
        self.serves_local = store.local_calendar_account == account
        super().__init__(store, account, stop, progress)

    @classmethod
    def is_needed(cls, store: Store, account: KnownAccount) -> bool:
        """Most people have no calendar, and their syncs are spared it."""
        with store.db.read():
            if account.settings.caldav or find_rows.has_open(store.db, account.id, EVENT_KINDS):
                return True
            has_local = events.has_any(store.db, collections.LOCAL) or store.local_calendar_folder.exists()
        return has_local and store.local_calendar_account == account

    def _make_backends(self) -> list[Backend]:
        return [backend(self) for backend in calendar_backends(self.account.settings)]

    def begin(self) -> None:
        super().begin()
        self.report.is_calendar = True

    def lock(self) -> AbstractContextManager[bool]:
        return self.store.calendar_lock(self.account)

    def take_in_opened(self) -> None:
        """That is for the holder of the mail's lock, as is `finish_files`."""

    def finish_files(self) -> None:
        pass

    def next_due(self) -> float | None:
        return find_rows.next_due(self.db, self.account.id, self.looked_at)


def check_server(store: Store, account: KnownAccount) -> ShepError | None:
    """Logs in and looks for the calendars. It changes nothing."""
    with closing(CalendarOwner(store, account, threading.Event())) as owner:
        for backend in owner.backends:
            with backend.failing_alone():
                backend.check()
        return owner.failure


def run(owner: CalendarOwner, reach: Reach) -> Report:
    """Never raises a ShepError: the report holds it."""
    owner.begin()
    report, passes = owner.report, 0
    try:
        while not passes or (not owner.stop.is_set() and has_work(owner)):
            with owner.lock() as held:
                if not held:
                    report.error = None if passes else SyncRunning(f"{owner.account.name}'s calendar")
                    return report
                _pass(owner, min(reach, Reach.QUEUE) if passes else reach)
                passes += 1
        report.error = owner.failure or owner.put_off
    except ShepError as error:
        report.error = error
    owner.end()
    if report.error:
        log.warning("%s: calendar: %s", report.account, report.error)
    return report


def _pass(owner: CalendarOwner, reach: Reach) -> None:
    db, account = owner.db, owner.account
    accounts.require_confirmed(db, account)
    if fenced := mirror.fence_if_restored(db, owner.config, account.id):
        owner.report.parked.append(mirror.told(fenced))
    for backend in owner.backends:
        backend.before_drain()
    try:
        recover(owner)
        drain(owner)
        if reach == Reach.EVERYTHING:
            for backend in owner.working:
                with backend.failing_alone():
                    if (backend.route != "folder" or owner.serves_local) and not owner.stop.is_set():
                        backend.pull(reach, lambda: None)
            drain(owner)
            _tend(owner)
    finally:
        for backend in owner.backends:
            with suppress(DiskError):
                backend.after_pass()


def _tend(owner: CalendarOwner) -> None:
    """Tells of the events that cannot be read, and keeps the series expanded for the year ahead."""
    db = owner.db
    with db.read():
        found = collections.calendars(db, [owner.account.id] if owner.account.settings.caldav else [])
        ours = {each.id: each.name for each in found if each.account or owner.serves_local}
        unreadable, standing = events.unreadable(db, ours), alerts.of_the_calendar(db, owner.account.id)
        ahead = days.wall_seconds(date.today() + timedelta(_INDEXED_AHEAD))
        stale = occurrences.unindexed(db, days.wall_seconds(date.today()), ahead)[:_RENEWED_AT_ONCE]
    for each in unreadable:
        text = f"e{each.id} ({each.name} in {ours[each.calendar]}) cannot be shown: {each.problem}."
        owner.report.leave_out(f"calendar event {each.id}", f"{text} `shep event delete e{each.id}` removes it.")
    left_out = {topic: each.text for topic, each in owner.report.left_out.items()}
    if left_out != standing:
        with db.write(durable=False):
            alerts.put_left_out(db, owner.account.id, left_out, whole=not owner.failure, calendar=True)
    if stale:
        from store.disk import event_view  # It loads icalendar, and this is needed about once a month.

        event_view.renew(db, stale)
