"""Keeps accounts in sync: at once for staged rows and for new mail, and by polling for the rest."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from store.accounts.following import ConfigFollower
from store.accounts.settings import Config, Secret
from store.backends.report import Progress, Report, log
from store.backends.session import Reach
from store.disk.store import Store
from store.errors import Health, ShepError, TryLater
from store.owner.calendars import CalendarOwner
from store.owner.owner import Owner
from store.owner.passes import SyncRunning
from store.owner.sync import enabled_accounts, run

REMINDER = "reminder"
"""In place of an account's name, in a report that gives one."""
TICK_SECONDS = 0.2
LONGEST_BACKOFF = 60
LOGIN_BACKOFF = 600  # Repeating a wrong password gets accounts locked.
_CLOCK_JUMP = 10
_CALENDAR_GRACE = 2


class Watcher:
    def __init__(
        self, store: Store, account: str | None, on_report: Callable[[Report], None], progress: Progress | None = None
    ) -> None:
        self.store = store
        self.secrets: dict[str, Secret] = {}  # By account: what a person gave on a terminal.
        self._account = account
        self._on_report = on_report
        self._progress = progress
        self._workers: list[_Worker] = []
        self._follower = ConfigFollower(store.config)

    def sync_now(self) -> None:
        for worker in self._workers:
            worker.ask(Reach.EVERYTHING, at_once=True)

    def run(self, stop: threading.Event) -> None:
        """Starts afresh whenever a setting changes that a sync goes by."""
        while not stop.is_set():
            accounts, staged = enabled_accounts(self.store, self._account), self.store.db.staged()
            owners = [Owner(self.store, account, threading.Event(), self._progress) for account in accounts]
            for account in accounts:  # The local calendar may get its first event at any time.
                if account == self.store.local_calendar_account or CalendarOwner.is_needed(self.store, account):
                    owners.append(CalendarOwner(self.store, account, threading.Event(), self._progress))
            self._workers = [_Worker(self, owner, self._on_report) for owner in owners]
            reminding = threading.Thread(target=self._remind, args=(self.store, done := threading.Event()), daemon=True)
            reminding.start()
            for worker in self._workers:
                worker.start()
            try:
                self._tick_until_change(stop, staged)
            finally:
                done.set()
                for worker in self._workers:
                    worker.finish()
                for worker in self._workers:
                    # A calendar server that hangs must not keep the mail from starting again.
                    worker.join(_CALENDAR_GRACE if worker.is_calendar else None)
                reminding.join()

    def _remind(self, store: Store, done: threading.Event) -> None:
        from store.owner.reminders import keep_reminding  # A single sync is spared the agenda.

        keep_reminding(store, lambda text: self._on_report(Report(REMINDER, notices=[text])), done)

    def _tick_until_change(self, stop: threading.Event, staged: int) -> None:
        db, before = self.store.db, time.time()
        while not stop.wait(TICK_SECONDS):
            now = time.time()
            slept, before = abs(now - before) > _CLOCK_JUMP, now
            last, staged = staged, db.staged()
            for worker in self._workers:
                if slept:
                    worker.wake_from_sleep()
                elif staged != last:
                    worker.ask(Reach.QUEUE)
            try:
                if (config := self._follower.changed()) and _syncs_differently(self.store.config, config):
                    store = Store(config)
                    enabled_accounts(store, self._account)
                    db.close()
                    self.store = store
                    return
            except ShepError as error:
                self._on_report(Report("settings", error=error))


def _syncs_differently(old: Config, new: Config) -> bool:
    """A new colour or key is no reason to break off a download, or to run a password command again."""
    searches = new.searches if new.rules else old.searches  # A rule's query may name one.
    return replace(new, app=old.app, keys=old.keys, searches=searches) != old


class _Worker(threading.Thread):
    """One owner's passes. It holds the lock only during each."""

    def __init__(self, watcher: Watcher, owner: Owner, on_report: Callable[[Report], None]) -> None:
        super().__init__(name=f"sync {owner.account.name}", daemon=True)
        self._secrets = watcher.secrets
        self._owner, self.is_calendar = owner, isinstance(owner, CalendarOwner)
        self._owner.given_secrets = watcher.secrets
        self._on_report = on_report
        on_change = partial(self.ask, Reach.INBOX)
        self._listeners = {each: found for each in self._owner.backends if (found := each.listener(on_change))}
        self._changed = threading.Condition()
        self._asked: Reach | None = Reach.EVERYTHING
        self._not_before = 0.0
        self._failures = 0
        self._slept = False

    def ask(self, reach: Reach, at_once: bool = False) -> None:
        with self._changed:
            self._asked = max(reach, self._asked or reach)
            if at_once:
                self._not_before = self._failures = 0
            self._changed.notify()

    def wake_from_sleep(self) -> None:
        """Connections rarely survive a suspend, and finding that out takes a timeout."""
        self._slept = True
        for listener in self._listeners.values():
            listener.stop()
        self.ask(Reach.EVERYTHING, at_once=True)

    def finish(self) -> None:
        self._owner.stop.set()
        for listener in self._listeners.values():
            listener.stop()
        self.ask(Reach.QUEUE)

    def run(self) -> None:
        owner = self._owner
        poll_at, used_at, due, has_news = 0.0, 0.0, None, False
        with closing(owner), closing(owner.db):
            while (reach := self._next(poll_at, due)) is not None:
                if self._slept:
                    self._slept = False
                    owner.close()
                owner.secret = self._secrets.get(owner.account.name, owner.secret)
                for backend in owner.backends if time.time() - used_at > 1 else ():
                    backend.wake()
                report, used_at = self._sync(reach), time.time()
                if isinstance(report.error, SyncRunning):
                    self._not_before = time.time() + 2 * TICK_SECONDS
                    self.ask(reach)
                    continue
                if owner.secret is None and not self.is_calendar:
                    self._secrets.pop(owner.account.name, None)
                if reach == Reach.EVERYTHING:
                    poll_at = time.time() + owner.config.sync.poll_seconds
                if (retry_at := self._back_off(report)) is not None:
                    poll_at = retry_at
                for backend, listener in self._listeners.items():
                    if backend.pulls and not backend.failure:
                        listener.start()
                due = owner.next_due()
                had_news, has_news = has_news, report != Report(report.account, is_calendar=True)
                if had_news or has_news:  # A calendar with nothing to tell is not reported, but for once after trouble.
                    self._on_report(report)

    def _sync(self, reach: Reach) -> Report:
        try:
            return run(self._owner, reach)
        except Exception as error:  # A fault in one pass must not end the watch without a word.
            log.exception("%s: the sync failed", self._owner.account.name)
            self._owner.close()
            return Report(self._owner.account.name, error=ShepError(f"The sync failed: {error!r}. See the log."))

    def _next(self, poll_at: float, due: float | None) -> Reach | None:
        with self._changed:
            while not self._owner.stop.is_set():
                now = time.time()
                if now >= self._not_before:
                    timed = Reach.EVERYTHING if now >= poll_at else Reach.QUEUE if due and now >= due else None
                    if wanted := [reach for reach in (self._asked, timed) if reach is not None]:
                        self._asked = None
                        return max(wanted)
                wake_at = self._not_before if now < self._not_before else min(poll_at, due or poll_at)
                self._changed.wait(wake_at - now)
        return None

    def _back_off(self, report: Report) -> float | None:
        """When to try again. Meanwhile a staged row gets a try of its own, unless the login was refused."""
        error = report.error
        if error is None:
            self._failures = 0
            return None
        self._failures += 1
        delay = min(2 ** (self._failures - 1), LONGEST_BACKOFF)
        if isinstance(error, TryLater):
            self._not_before = time.time() + min(delay, 2)
            return time.time() + max(delay, error.delay or 0)
        self._not_before = time.time() + min(5 * delay, LONGEST_BACKOFF)
        return time.time() + (LOGIN_BACKOFF if error.health == Health.LOGGED_OUT else LONGEST_BACKOFF)
