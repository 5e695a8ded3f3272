"""The Alerts tab: what a sync left out, and news that stays until it is dismissed."""

from typing import NamedTuple

from shep_tui.widgets.rows import Cell, Line
from store.reader.activity import AccountStatus


class Alert(NamedTuple):
    account: str
    text: str
    is_news: bool

    def line(self, name: str, with_account: bool) -> Line:
        kind = Cell("! Alert" if self.is_news else "! Left out", 11, "$warning")
        return Line(name, [kind, Cell(f"{self.account}: {self.text}" if with_account else self.text)])

    def story(self) -> str:
        ending = "It stays until you dismiss it." if self.is_news else "It stays until a sync gets past it."
        return f"{self.text}\n\n{ending}"


def standing(accounts: list[AccountStatus]) -> dict[str, Alert]:
    """Each under a name that follows its text, so that the cursor stays on it when others come and go."""
    found = [Alert(account.name, text, True) for account in accounts for text in account.alerts]
    found += [Alert(account.name, text, False) for account in accounts for text in account.left_out]
    return {f"a{hash(alert)}": alert for alert in found}
