"""What a sync did, and how it is going."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from store.errors import ShepError, TryLater

Progress = Callable[[str, str, int, int], None]
"""(account, stage, done, total), from that account's thread. The stage is "apply" or "download"."""


class LeftOut(NamedTuple):
    text: str
    passing: bool  # The server says that it may work later, so nobody has to act yet.


class Report(msgspec.Struct):
    account: str
    applied: int = 0
    downloaded: int = 0
    again: int = 0  # Of those downloaded, the ones that this device had already.
    updated: int = 0  # Flag changes pulled.
    removed: int = 0
    parked: list[str] = []  # A line for each cause that parked rows or left them for review.
    left_out: dict[str, LeftOut] = {}  # By subject: each message, folder or file that the sync went on without.
    notices: list[str] = []  # Other things that a person should hear once.
    alerts: list[str] = []  # What has needed a person since an earlier sync, or will until it is dismissed.
    would_apply: list[int] = []  # On a dry run, the rows that would be dispatched.
    error: ShepError | None = None

    def add(self, later: "Report") -> None:
        self.applied += later.applied
        self.downloaded += later.downloaded
        self.again += later.again
        self.updated += later.updated
        self.removed += later.removed
        self.parked += later.parked
        self.left_out |= later.left_out
        self.notices += later.notices
        self.alerts = later.alerts
        self.error = later.error

    @property
    def exit_code(self) -> int:
        if self.error:
            return self.error.exit_code
        if self.parked or not all(each.passing for each in self.left_out.values()):
            return 1
        return TryLater.exit_code if self.left_out else 0


def exit_code(reports: list[Report]) -> int:
    """Of several accounts' results, the one that most needs a person."""
    codes = {report.exit_code for report in reports}
    return next((code for code in (78, 77, 1, 75) if code in codes), 0)
