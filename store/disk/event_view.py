"""Keeps the view of each event equal to the fold of its rows over its confirmed text, in the caller's transaction."""

from collections.abc import Iterable, Mapping

import msgspec

from store.actions import states
from store.actions.kinds.event import subject_of
from store.calendar.expansion import expand
from store.calendar.records import Expansion
from store.disk import events, find_rows
from store.disk.database import Database
from store.disk.occurrences import LONG
from store.terms import EventId, Mark


def project(db: Database, ids: Iterable[EventId | None], prepared: Mapping[str, Expansion] | None = None) -> None:
    """`prepared` has texts that were expanded before the transaction began, which keeps that short."""
    for stored in events.by_id(db, set(ids)).values():
        text, mark = fresh(db, stored)
        if mark != stored.mark:
            db.run("UPDATE event SET mark = ? WHERE id = ?", mark, stored.id)
        if text != stored.shown:
            show(db, stored.id, text, None if text is None else (prepared or {}).get(text) or expand(text))


def fresh(db: Database, stored: events.Stored) -> tuple[str | None, Mark]:
    text, rows = stored.confirmed, find_rows.on_subject(db, subject_of(stored.id), states.IN_VIEW)
    for row in rows:
        text = row.action.predict_event(text)
    return text, max((states.MARKS[row.state] for row in rows), default=Mark.NONE)


def show(db: Database, event: EventId, text: str | None, expansion: Expansion | None) -> None:
    uid, details, spans, window, problem = expansion or Expansion("", {}, [])
    values = text, msgspec.json.encode(details).decode(), *(window or (None, None)), problem, uid or None
    columns = "(shown, details, first, last, problem, uid) = (?, ?, ?, ?, ?, coalesce(?, uid))"
    db.run(f"UPDATE event SET {columns} WHERE id = ?", *values, event)
    db.run("DELETE FROM occurrence WHERE event = ?", event)
    rows = [(span.end - span.start > LONG, event, *span) for span in spans]
    db.insert("occurrence (is_long, event, start, end, clock, key, part)", rows, on_conflict="REPLACE")


def renew(db: Database, ids: Iterable[EventId]) -> None:
    """Expands series again, around today. It makes its own transactions."""
    with db.read():
        texts = events.shown(db, ids)
    prepared = {event: expand(text) for event, text in texts.items() if text}
    with db.write(durable=False):
        for event, text in events.shown(db, prepared).items():
            if text == texts[event]:
                show(db, event, text, prepared[event])


def wrong(db: Database) -> list[EventId]:
    """The events that are not shown as they should be."""
    found = events.by_id(db, db.column("SELECT id FROM event")).values()
    return [stored.id for stored in found if fresh(db, stored) != (stored.shown, stored.mark)]
