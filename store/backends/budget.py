"""The daily budget: how much an account may download in any 24 hours.

Headers, and what a person opens, are always fetched, and count towards it. The backlog of bodies stops early, which
leaves the rest for new mail.
"""

import math
import time

from store.backends.report import Report
from store.disk import partial, traffic
from store.disk.database import Database
from store.mail.text import counted
from store.terms import KnownAccount

BACKLOG_SHARE = 0.85
_FRAMING = 100  # Bytes that the protocol adds to a message.


class Budget:
    def __init__(self, db: Database, account: KnownAccount, limit: int | None) -> None:
        self._db, self._account, self._limit = db, account, limit
        self._spent, self._renewed_at = traffic.of_last_day(db, account.id) if limit else (0, 0.0)
        self._spent_before = self._spent
        self._is_backlog_stopped = self._has_to_wait = self._is_too_small = False

    def is_open(self, is_new: bool) -> bool:
        return is_new or not self._is_backlog_stopped

    def take(self, size: int, is_new: bool) -> bool:
        """Whether a body may be downloaded. If so, it is counted."""
        if self._limit is None:
            return True
        size, most = size + _FRAMING, self._limit * (1 if is_new else BACKLOG_SHARE)
        if self.is_open(is_new) and self._spent + size <= most:
            self._spent += size
            return True
        if size > most:  # It can never fit, and holds up no other.
            self._is_too_small = True
        else:
            self._has_to_wait = True
            self._is_backlog_stopped |= not is_new
        return False

    def days_for(self, size: int) -> int:
        """How many more days' budgets so many bytes of backlog need."""
        daily = (self._limit or math.inf) * BACKLOG_SHARE
        return 0 if self._limit is None else math.ceil(max(0, size - max(0, daily - self._spent_before)) / daily)

    def tell(self, report: Report) -> None:
        """Says what it has held back, if anything."""
        if not (self._limit and (self._has_to_wait or self._is_too_small)):
            return
        count, size = partial.awaited_totals(self._db, self._account.id)
        if self._has_to_wait:
            renewed = time.strftime("%a %H:%M", time.localtime(self._renewed_at))
            outlook = f"Syncs go on from {renewed}, for about {counted(max(1, self.days_for(size)), 'day')}"
        else:
            outlook = "No day has room for so large a message, so raise the budget"
        report.leave_out(
            "budget",
            f"The daily budget of {self._limit / 1e6:,.0f} MB (`daily_download_mb`) leaves {counted(count)} listed but "
            f"not downloaded. {outlook}. What you open is still fetched.",
            passing=self._has_to_wait,
        )
