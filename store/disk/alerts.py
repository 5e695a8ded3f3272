"""Alerts: what needs a person, kept in `shep status` and the app until it is dealt with.

One kind names something that a sync *left out*, and ends with the first whole sync that gets past it. The other is
*news*, such as mail that vanished in bulk, and ends when a person dismisses it. An account has one alert for each
subject. These run inside the caller's transaction.
"""

from collections.abc import Collection, Mapping

from store.disk.database import Database

_PUT = "INSERT OR REPLACE INTO alert (account, subject, text, news) VALUES (?, ?, ?, ?)"


def texts(db: Database, account: int, *, news: bool) -> list[str]:
    return db.column("SELECT text FROM alert WHERE account = ? AND news = ? ORDER BY subject", account, news)


def stands(db: Database, account: int, subject: str) -> bool:
    return bool(db.value("SELECT 1 FROM alert WHERE account = ? AND subject = ?", account, subject))


def withdraw(db: Database, account: int, subject: str) -> None:
    db.run("DELETE FROM alert WHERE account = ? AND subject = ?", account, subject)


def put_news(db: Database, account: int, subject: str, text: str) -> None:
    db.run(_PUT, account, subject, text, True)


def put_left_out(db: Database, account: int, left_out: Mapping[str, str], *, whole: bool) -> None:
    """From subject to text. After a `whole` sync, which has tried everything, these are all that there are."""
    if whole:
        db.run("DELETE FROM alert WHERE account = ? AND NOT news", account)
    db.run_many(_PUT, [(account, subject, text, False) for subject, text in left_out.items()])


def dismiss(db: Database, account: int, only: Collection[str] | None = None) -> list[str]:
    """Ends the account's news, or `only` that with these texts, and returns it."""
    ending = [text for text in texts(db, account, news=True) if only is None or text in only]
    db.run_many("DELETE FROM alert WHERE account = ? AND news AND text = ?", [(account, text) for text in ending])
    return ending
