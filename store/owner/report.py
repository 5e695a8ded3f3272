"""What a sync did, and how it is going."""

from collections.abc import Callable

import msgspec

from store.errors import ShepError

Progress = Callable[[str, str, int, int], None]
"""(account, stage, done, total), from that account's thread. The stage is "apply" or "download"."""


class Report(msgspec.Struct):
    account: str
    applied: int = 0
    downloaded: int = 0
    updated: int = 0  # Flag changes pulled.
    removed: int = 0
    parked: list[str] = []  # A line for each cause that parked rows or left them for review.
    notices: list[str] = []  # Other things that need a person.
    would_apply: list[int] = []  # On a dry run, the rows that would be dispatched.
    error: ShepError | None = None

    def add(self, later: "Report") -> None:
        self.applied += later.applied
        self.downloaded += later.downloaded
        self.updated += later.updated
        self.removed += later.removed
        self.parked += later.parked
        self.notices += later.notices
        self.error = later.error

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 1 if self.parked else 0


def exit_code(reports: list[Report]) -> int:
    """Of several accounts' results, the one that most needs a person."""
    codes = {report.exit_code for report in reports}
    return next((code for code in (78, 77, 1, 75) if code in codes), 0)
