"""The `event` table: each event as its server has it, and as the view shows it. Runs in the caller's transaction.

An event keeps its id while it is deleted and put back, and when another device moves it to another calendar. One that
leaves its server keeps its last text, as `gone`.
"""

from collections.abc import Iterable

import msgspec

from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import CollectionId, EventId


class Stored(msgspec.Struct):
    id: EventId
    calendar: CollectionId
    name: str  # On its server, within the calendar.
    uid: str
    etag: str | None
    mark: int
    problem: str | None  # Why it cannot be shown.
    shown: str | None
    confirmed: str | None
    gone: str | None


def _load(db: Database, where: str, *parameters: object) -> list[Stored]:
    sql = f"SELECT {', '.join(Stored.__struct_fields__)} FROM event WHERE {where}"
    return [Stored(*row) for row in db.run(sql, *parameters)]


def by_id(db: Database, ids: Iterable[EventId | None]) -> dict[EventId, Stored]:
    return {found.id: found for found in _load(db, f"id IN {EACH}", each(ids))}


def with_uid(db: Database, uid: str, calendars: Iterable[CollectionId]) -> list[Stored]:
    return _load(db, f"uid = ? AND +calendar IN {EACH} ORDER BY id", uid, each(calendars))


def named(db: Database, calendar: CollectionId, name: str) -> Stored | None:
    return next(iter(_load(db, "calendar = ? AND name = ?", calendar, name)), None)


def shown(db: Database, ids: Iterable[EventId | None]) -> dict[EventId, str | None]:
    wanted = [event for event in ids if event]
    return dict(db.rows(f"SELECT id, shown FROM event WHERE id IN {EACH}", each(wanted))) if wanted else {}


def all_shown(db: Database, calendars: Iterable[CollectionId]) -> list[str]:
    sql = f"SELECT shown FROM event WHERE calendar IN {EACH} AND shown NOTNULL ORDER BY id"
    return db.column(sql, each(calendars))


def all_gone(db: Database, calendars: Iterable[CollectionId]) -> list[str]:
    sql = f"SELECT gone FROM event WHERE calendar IN {EACH} AND gone NOTNULL AND shown IS NULL ORDER BY id"
    return db.column(sql, each(calendars))


def etags(db: Database, calendar: CollectionId) -> dict[str, str]:
    """Of the confirmed events, by name."""
    return dict(db.rows("SELECT name, etag FROM event WHERE calendar = ? AND etag NOTNULL", calendar))


def has_any(db: Database, calendar: CollectionId) -> bool:
    return bool(db.value("SELECT 1 FROM event WHERE calendar = ? LIMIT 1", calendar))


def unreadable(db: Database, calendars: Iterable[CollectionId]) -> list[Stored]:
    return _load(db, f"problem IS NOT NULL AND calendar IN {EACH} ORDER BY +id", each(calendars))


def add(db: Database, calendar: CollectionId, name: str, uid: str) -> EventId:
    sql = "INSERT INTO event (calendar, name, uid) VALUES (?, ?, ?) RETURNING id"
    event: EventId = db.value(sql, calendar, name, uid)
    return event


def place(db: Database, event: EventId, calendar: CollectionId, name: str) -> None:
    db.run("UPDATE event SET (calendar, name) = (?, ?) WHERE id = ?", calendar, name, event)


def confirm(db: Database, event: EventId, etag: str, text: str) -> None:
    """The caller then projects it, as after `withdraw`."""
    db.run("UPDATE event SET (etag, confirmed, gone) = (?, ?, NULL) WHERE id = ?", etag, text, event)


def withdraw(db: Database, event: EventId, *, keep: bool) -> None:
    """Its server no longer has it. A row that deleted it has its text, so that need not `keep` it."""
    sql = "UPDATE event SET etag = NULL, confirmed = NULL, gone = iif(?, coalesce(confirmed, gone), NULL) WHERE id = ?"
    db.run(sql, keep, event)
