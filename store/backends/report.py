"""What a sync did, and how it is going."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from store.actions.action import Row
from store.errors import BadConfig, Health, LoginRefused, ShepError, TryLater
from store.terms import RowId, State

log = logging.getLogger("shep.sync")

Progress = Callable[[str, str, int, int], None]
"""(account, stage, done, total), from that account's thread. Stages: apply, match, reuse, list, download, calendar."""


class LeftOut(msgspec.Struct, frozen=True):
    text: str
    passing: bool  # The server says that it may work later, so nobody has to act yet.


class Report(msgspec.Struct):
    account: str
    applied: int = 0
    new: int = 0  # Messages that were listed for the first time.
    downloaded: int = 0  # Bodies.
    again: int = 0  # Of those downloaded, the ones that this device had already.
    reused: int = 0  # Messages that were taken from old mail instead.
    reused_bytes: int = 0
    trimmed: int = 0  # Bodies that were removed from this device, for the body limits.
    updated: int = 0  # Flag changes pulled.
    removed: int = 0
    events: int = 0  # Those that a pull has added, changed or removed.
    is_calendar: bool = False  # It is of the account's calendars alone.
    parked: list[str] = []  # A line for each cause that parked rows or left them for review.
    left_out: dict[str, LeftOut] = {}  # By topic: each message, folder or file that the sync went on without.
    notices: list[str] = []  # Other things that a person should hear once.
    alerts: list[str] = []  # What has needed a person since an earlier sync, or will until it is dismissed.
    would_apply: list[RowId] = []  # On a dry run, the rows that would be dispatched.
    error: ShepError | None = None

    def notice(self, text: str) -> None:
        if text not in self.notices:
            log.warning("%s: %s", self.account, text)
            self.notices.append(text)

    def leave_out(self, topic: str, text: str, passing: bool = False) -> None:
        """Tells of one thing that the sync goes on without. Its alert lasts while each whole sync says it again."""
        if topic not in self.left_out:
            log.warning("%s: %s", self.account, text)
        self.left_out[topic] = LeftOut(text, passing)

    def park(self, rows: Sequence[Row], reason: str) -> None:
        """Tells of rows that have just failed, or come to need review."""
        if rows:
            more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            verb = "failed" if rows[0].state == State.FAILED else "needs review"
            self.parked.append(f"q{rows[0].id}{more} ({rows[0].action.public_kind}) {verb}: {reason}")
            log.warning("%s: %s", self.account, self.parked[-1])

    def add(self, later: "Report") -> None:
        self.applied += later.applied
        self.new += later.new
        self.downloaded += later.downloaded
        self.again += later.again
        self.reused += later.reused
        self.reused_bytes += later.reused_bytes
        self.trimmed += later.trimmed
        self.updated += later.updated
        self.removed += later.removed
        self.events += later.events
        self.parked += later.parked
        self.left_out |= later.left_out
        self.notices += later.notices
        self.alerts = later.alerts
        self.error = later.error

    def join(self, calendar: "Report") -> None:
        """Takes in the report of the account's calendars."""
        alerts, error, problem = self.alerts, self.error, calendar.error
        self.add(calendar)
        self.alerts, self.error = alerts, error
        if problem and error is None:
            self.error = about_the_calendar(problem)
        elif problem and str(problem) != str(error):
            self.left_out["calendar"] = LeftOut(str(about_the_calendar(problem)), problem.health == Health.OFFLINE)

    @property
    def exit_code(self) -> int:
        if self.error:
            return self.error.exit_code
        if self.parked or not all(each.passing for each in self.left_out.values()):
            return Health.FAILED.value
        return (Health.OFFLINE if self.left_out else Health.FINE).value


def about_the_calendar(problem: ShepError) -> ShepError:
    kinds: dict[Health, type[ShepError]]
    kinds = {Health.OFFLINE: TryLater, Health.LOGGED_OUT: LoginRefused, Health.BAD_CONFIG: BadConfig}
    return kinds.get(problem.health, ShepError)(f"Calendar: {problem}")


def exit_code(reports: list[Report]) -> int:
    """Of several accounts' results, the one that most needs a person."""
    codes = {report.exit_code for report in reports}
    worst_first = Health.BAD_CONFIG, Health.LOGGED_OUT, Health.FAILED, Health.OFFLINE
    return next((health for health in worst_first if health in codes), Health.FINE).value
