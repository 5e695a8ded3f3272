"""How the accounts are doing, and the count of a search. Both can be slow, so they are read apart from the rows."""

import time
from collections.abc import Callable
from typing import NamedTuple

from shep_tui.model.lanes import Failed, Lanes
from store.actions.states import State
from store.disk.store import Store
from store.errors import Health
from store.ids import AccountId
from store.mail.text import clean_line
from store.query.scope import Scope
from store.reader.activity import AccountStatus, Activity, Group
from store.reader.reader import Reader


class Notice(NamedTuple):
    """What the status line, or an empty list, says about sync."""

    brief: str
    detail: str
    tone: str
    command: str | None = None  # What helps.


class Status:
    def __init__(self, store: Store, lanes: Lanes, failed: Failed, stuck: Callable[[Group], None]) -> None:
        """`stuck` is told of work that has just come to need a person."""
        self.accounts: list[AccountStatus] = []
        self.counted: tuple[Scope, int] | None = None
        self._store, self._lanes, self._failed = store, lanes, failed
        self._stuck = stuck
        self._told: set[int] = set()
        self._broken = False

    def total(self, field: str) -> int:
        return sum(getattr(account, field) for account in self.accounts)

    def alert_count(self) -> int:
        return sum(len(account.alerts) + len(account.left_out) for account in self.accounts)

    def refresh(self, search: Scope | None) -> None:
        def read() -> tuple[list[AccountStatus], tuple[Scope, int] | None]:
            counted = (search, Reader(self._store).count(search._replace(threads=False))) if search else None
            return Activity(self._store).accounts(), counted

        self._lanes.run_newest("status", read, self._land, self._refuse)

    def _land(self, found: tuple[list[AccountStatus], tuple[Scope, int] | None]) -> None:
        before = self._parked() if self.accounts else None
        self.accounts, self.counted = found
        if self._parked() < (before or 0):
            self._told.clear()  # What is retried and refused again is news again.
        elif before is not None and self._parked() > before:
            self._lanes.run("stuck", lambda: Activity(self._store).open_groups(), self._name_stuck, self._failed)
        self._broken = False

    def _parked(self) -> int:
        return self.total("failed") + self.total("needs_review")

    def _name_stuck(self, groups: list[Group]) -> None:
        parked = [group for group in groups if group.state in (State.FAILED, State.NEEDS_REVIEW)]
        for group in [group for group in parked if group.id not in self._told][-1:]:
            self._stuck(group)
        self._told = {group.id for group in parked}

    def _refuse(self, error: Exception) -> None:
        if not self._broken:
            self._failed(error)
        self._broken = True

    def notice(self, account: AccountId | None = None) -> Notice | None:
        """What most needs saying about this account, or about any."""
        accounts = [each for each in self.accounts if account in (None, each.id)]
        enabled = [each for each in accounts if each.enabled]
        for each in sorted(enabled, key=lambda each: each.health == Health.OFFLINE):
            who = f"{each.name}: " if len(self.accounts) > 1 else ""
            if each.health == Health.LOGGED_OUT:
                return Notice(f"{who}Logged out", each.problem or "", "error", "reconnect")
            if each.health == Health.OFFLINE:
                reason = (each.problem or "No connection").rstrip(".")
                detail = f"{reason}. Your changes are kept, and Shep keeps trying."
                return Notice(f"{who}Offline", detail, "warning", "sync")
            if each.health != Health.FINE:
                return Notice(f"{who}Cannot sync", each.problem or "", "error", "activity")
        if standing := [(each, clean_line(text)) for each in accounts for text in (*each.alerts, *each.left_out)]:
            each, text = standing[0]
            who = f"{each.name}: " if len(self.accounts) > 1 else ""
            return Notice(who + ("Alert" if each.alerts else "Not all synced"), text, "warning", "activity")
        if wanted := sum(each.to_download for each in enabled):
            got = sum(each.downloaded for each in enabled if each.to_download)
            return Notice(f"Downloading {got:,} of {wanted:,}", "The newest mail in the inbox comes first.", "accent")
        if any(each.last_sync is None for each in enabled):
            return Notice("Connecting for the first sync", "Mail appears here as it arrives, newest first.", "accent")
        if accounts and not enabled:
            return Notice("Sync is off", f"`shep account enable {accounts[0].name}` turns it on.", "warning")
        return None

    def last_sync(self) -> str:
        oldest = min((each.last_sync for each in self.accounts if each.enabled and each.last_sync), default=0)
        form = "%H:%M" if time.time() - oldest < 43_200 else "%d %b %H:%M"
        return time.strftime(form, time.localtime(oldest)) if oldest else ""
