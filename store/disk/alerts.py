"""Alerts: what needs a person, kept in `shep status` and the app until it is dealt with.

One sort names something that a sync *left out*, and ends with the first whole sync that gets past it. The other is
*news*, such as mail that vanished in bulk, and ends when a person dismisses it. An account has one alert for each
topic. These run inside the caller's transaction.
"""

from collections.abc import Collection, Mapping

from store.disk.database import Database
from store.disk.models import Alert
from store.terms import AccountId

_IS_CALENDARS = "topic GLOB 'calendar *'"


def texts(db: Database, account: AccountId, *, news: bool) -> list[str]:
    query = Alert.select(Alert.text).where(Alert.account == account, Alert.news == news).order_by(Alert.topic)
    return [alert.text for alert in db.fetch(query)]


def stands(db: Database, account: AccountId, topic: str) -> bool:
    return bool(db.fetch(Alert.select().where(Alert.account == account, Alert.topic == topic)))


def withdraw(db: Database, account: AccountId, topic: str) -> None:
    db.change(Alert.delete().where(Alert.account == account, Alert.topic == topic))


def put_news(db: Database, account: AccountId, topic: str, text: str) -> None:
    db.change(Alert.insert(account=account, topic=topic, text=text, news=True).on_conflict_replace())


def of_the_calendar(db: Database, account: AccountId) -> dict[str, str]:
    """What its syncs have left out, by topic."""
    return dict(db.rows(f"SELECT topic, text FROM alert WHERE account = ? AND NOT news AND {_IS_CALENDARS}", account))


def put_left_out(
    db: Database, account: AccountId, left_out: Mapping[str, str], *, whole: bool, calendar: bool = False
) -> None:
    """From topic to text. After a `whole` sync of the mail or the `calendar`, these are all that it has."""
    if whole:
        db.run(f"DELETE FROM alert WHERE account = ? AND NOT news AND ({_IS_CALENDARS}) = ?", account, calendar)
    for topic, text in left_out.items():
        db.change(Alert.insert(account=account, topic=topic, text=text, news=False).on_conflict_replace())


def dismiss(db: Database, account: AccountId, only: Collection[str] | None = None) -> list[str]:
    """Ends the account's news, or `only` that with these texts, and returns it."""
    ending = [text for text in texts(db, account, news=True) if only is None or text in only]
    db.change(Alert.delete().where(Alert.account == account, Alert.news == 1, Alert.text.in_(ending)))
    return ending
