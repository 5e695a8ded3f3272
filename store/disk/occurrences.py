"""Reads the view of the calendars, without parsing any event."""

from collections.abc import Iterable

import msgspec

from store.calendar.days import DAY
from store.calendar.records import Clock, Details, Span
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import CollectionId, EventId

LONG = 8 * DAY
"""A shorter occurrence is found by its start alone. The few longer ones are all looked at."""

_read_details = msgspec.json.Decoder(dict[str, Details]).decode


class Viewed(msgspec.Struct):
    calendar: CollectionId
    uid: str
    mark: int
    details: dict[str, Details]


def between(db: Database, first: int, last: int) -> list[tuple[EventId, Span]]:
    """Those whose stored seconds touch this range."""
    select = "SELECT event, start, end, clock, key, part FROM occurrence WHERE end >= ?1 AND start <= ?2 AND"
    rows = db.run(f"{select} is_long = 0 AND start >= ?1 - {LONG} UNION ALL {select} is_long = 1", first, last)
    return [(event, Span(start, end, Clock(clock), key, part)) for event, start, end, clock, key, part in rows]


def viewed(db: Database, ids: Iterable[EventId], calendars: Iterable[CollectionId]) -> dict[EventId, Viewed]:
    sql = f"SELECT id, calendar, uid, mark, details FROM event WHERE id IN {EACH} AND +calendar IN {EACH}"
    rows = db.run(sql, each(ids), each(calendars))
    return {event: Viewed(home, uid, mark, _read_details(details or "{}")) for event, home, uid, mark, details in rows}


def unindexed(db: Database, first: int, last: int) -> list[EventId]:
    """The series that may have more occurrences in this range than `between` gives."""
    sql = "SELECT id FROM event INDEXED BY event_window WHERE last IS NOT NULL AND (last < ? OR first > ?)"
    return db.column(sql, last, first)


def claim_reminder(db: Database, event: EventId, key: str, at: int) -> bool:
    """Whether no watcher has given it yet. In a write transaction."""
    return db.run("INSERT OR IGNORE INTO reminded (at, event, key) VALUES (?, ?, ?)", at, event, key).rowcount > 0


def was_reminded(db: Database, event: EventId, key: str, at: int) -> bool:
    return bool(db.value("SELECT 1 FROM reminded WHERE at = ? AND event = ? AND key = ?", at, event, key))


def forget_reminders(db: Database, before: float) -> None:
    db.delete_if_any("reminded", "at < ?", before)
