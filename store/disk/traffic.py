"""How many bytes each account has downloaded, by the hour, for its daily budget."""

import time

from store.disk.database import Database
from store.terms import AccountId

_HOURS = 24


def _hour() -> int:
    return int(time.time() // 3600)


def add(db: Database, account: AccountId, size: int) -> None:
    with db.write(durable=False):
        db.run("DELETE FROM traffic WHERE account = ? AND abs(hour - ?) > ?", account, _hour(), _HOURS)
        db.run(
            "INSERT INTO traffic (account, hour, bytes) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes",
            account,
            _hour(),
            size,
        )


def of_last_day(db: Database, account: AccountId) -> tuple[int, float]:
    """The bytes, and when the earliest of them stop counting. A clock that was set back hides none."""
    sql = "SELECT total(bytes), min(hour) FROM traffic WHERE account = ? AND abs(hour - ?) <= ?"
    size, first = db.rows(sql, account, _hour(), _HOURS)[0]
    return int(size), ((first or _hour()) + _HOURS + 1) * 3600
