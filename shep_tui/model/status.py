"""What the line above the key bar says: a toast, or how the accounts are doing."""

import logging
import time
from asyncio import TimerHandle
from typing import NamedTuple

from shep_tui.lanes import Lanes
from store.disk.store import Store
from store.errors import Health, ShepError
from store.mail.text import clean, clean_line, time_left
from store.reader.activity import AccountStatus, Activity, Group
from store.reader.reader import Reader
from store.terms import AccountId, Scope, State

MOST_TOLD = 20  # Of the groups that fail together.


class Toast(NamedTuple):
    text: str
    error: bool = False
    undoable: bool = False


class Toasts:
    """One toast shows at a time. An error stays listed in Activity after its toast has gone."""

    def __init__(self, lanes: Lanes) -> None:
        self.current: Toast | None = None
        self.errors: list[tuple[float, str]] = []  # The time and text of each.
        self.unseen_errors = 0
        self._lanes = lanes
        self._timer: TimerHandle | None = None

    def tell(self, text: str, *, error: bool = False, undoable: bool = False, seconds: float = 0) -> None:
        self.current = Toast(clean(text), error, undoable)
        if error:
            self.errors.append((time.time(), self.current.text))
            self.unseen_errors += 1
        if self._timer:
            self._timer.cancel()
        self._timer = self._lanes.after(seconds or (10 if error or undoable else 5), self.clear)

    def report_stuck(self, text: str) -> None:
        """Tells of work that failed or needs review. The status line counts it as such, so not as an error too."""
        self.tell(text, error=True)
        self.unseen_errors -= 1

    def fail(self, error: Exception) -> None:
        if isinstance(error, ShepError):
            self.tell(str(error), error=True)
        else:
            logging.getLogger("shep").error("Unexpected error in the app", exc_info=error)
            self.tell(f"Unexpected error: {error!r}. The log has the details.", error=True)

    def clear(self) -> None:
        self.current = None


class Notice(NamedTuple):
    """What the status line, or an empty list, says about sync."""

    brief: str
    detail: str
    tone: str
    command: str | None = None  # What helps.


class Counted(NamedTuple):
    search: Scope
    found: int
    unsearched: int  # Partial messages, of which it could test only the headers.


class Status:
    """The accounts' health and a search's count. Both can be slow, so they are read apart from the rows."""

    def __init__(self, store: Store, lanes: Lanes, toasts: Toasts, activity_key: str) -> None:
        self.accounts: list[AccountStatus] = []
        self.counted: Counted | None = None
        self.fixed: Notice | None = None  # Is said in place of anything about sync.
        self._store, self._lanes, self._toasts, self.activity_key = store, lanes, toasts, activity_key
        self._told: set[int] = set()
        self._broken = False

    def total(self, field: str) -> int:
        return sum(getattr(account, field) for account in self.accounts)

    def refresh(self, search: Scope | None) -> None:
        def read() -> tuple[list[AccountStatus], Counted | None]:
            reader = Reader(self._store)
            counted = search and Counted(
                search, reader.count(search._replace(threads=False)), reader.unsearched(search)
            )
            return Activity(self._store).accounts(), counted

        self._lanes.run_newest("status", read, self._land, self._refuse)

    def _land(self, found: tuple[list[AccountStatus], Counted | None]) -> None:
        before = self._parked() if self.accounts else None
        self.accounts, self.counted = found
        if self._parked() < (before or 0):
            self._told.clear()  # What is retried and refused again is news again.
        elif before is not None and self._parked() > before:
            self._lanes.run("stuck", lambda: Activity(self._store).open_groups(), self._name_stuck, self._toasts.fail)
        self._broken = False

    def _parked(self) -> int:
        return self.total("failed") + self.total("needs_review")

    def _name_stuck(self, groups: list[Group]) -> None:
        parked = [group for group in groups if group.state in (State.FAILED, State.NEEDS_REVIEW)]
        for group in [group for group in parked if group.id not in self._told][-MOST_TOLD:]:
            what = "failed" if group.state == State.FAILED else "needs review"
            why = f": {group.error[:200].rstrip('.')}" if group.error else ""
            subject = f"{group.label}: it was sent, but what follows" if group.is_sent_but_parked else group.label
            self._toasts.report_stuck(f"{subject} {what}{why}. Press {self.activity_key} to see what to do.")
        self._told = {group.id for group in parked}

    def _refuse(self, error: Exception) -> None:
        if not self._broken:
            self._toasts.fail(error)
        self._broken = True

    def notice(self, account: AccountId | None = None) -> Notice | None:
        """What most needs saying about this account, or about any."""
        if self.fixed:
            return self.fixed
        accounts = [each for each in self.accounts if account in (None, each.id)]
        enabled, several = [each for each in accounts if each.enabled], len(self.accounts) > 1
        for each in sorted(enabled, key=lambda each: each.health == Health.OFFLINE):
            who = f"{each.name}: " * several
            if each.health == Health.LOGGED_OUT:
                return Notice(f"{who}Logged out", each.problem or "", "error", "reconnect")
            if each.health == Health.OFFLINE:
                reason = (each.problem or "No connection").rstrip(".")
                detail = f"{reason}. Your changes are kept, and Shep keeps trying."
                return Notice(f"{who}Offline", detail, "warning", "sync")
            if each.health != Health.FINE:
                return Notice(f"{who}Cannot sync", each.problem or "", "error", "activity")
        if standing := [(each, clean_line(text)) for each in accounts for text in (*each.alerts, *each.left_out)]:
            (each, text), brief = standing[0], "Alert" if standing[0][0].alerts else "Not all synced"
            return Notice(f"{each.name}: " * several + brief, text, "warning", "activity")
        for stage, counts in (
            ("Listing", [(each, each.listed, each.to_list) for each in enabled]),
            ("Downloading", [(each, each.downloaded, each.to_download) for each in enabled]),
        ):
            if busy := [(each, done, total) for each, done, total in counts if done < total]:
                done, total = sum(done for _, done, _ in busy), sum(total for _, _, total in busy)
                seconds = max(each.seconds_left or 0 for each, _, _ in busy)
                brief = f"{stage} {done:,} of {total:,}" + (f", {time_left(seconds)}" if seconds else "")
                return Notice(brief, "The newest mail in the inbox comes first.", "accent")
        if any(each.last_sync is None for each in enabled):
            return Notice("Connecting for the first sync", "Mail appears here as it arrives, newest first.", "accent")
        if accounts and not enabled:
            return Notice("Sync is off", f"`shep account enable {accounts[0].name}` turns it on.", "warning")
        return None

    def calendar_notice(self) -> Notice | None:
        """Apart from `notice`, since it never explains an empty folder."""
        for each in self.accounts:
            if each.enabled and each.calendar_problem:
                brief = f"{each.name}: " * (len(self.accounts) > 1) + "Calendar not synced"
                return Notice(brief, clean_line(each.calendar_problem), "warning", "activity")
        return None

    def last_sync(self) -> str:
        oldest = min((each.last_sync for each in self.accounts if each.enabled and each.last_sync), default=0)
        form = "%H:%M" if time.time() - oldest < 43_200 else "%d %b %H:%M"
        return time.strftime(form, time.localtime(oldest)) if oldest else ""
