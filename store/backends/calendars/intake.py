"""Brings the index up to date with what has changed in calendars and address books."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from store.actions.kinds.event import Resource
from store.backends.calendars.backend import CalendarBackend, Delta
from store.calendar.cards import people_in
from store.calendar.expansion import expand
from store.calendar.records import Expansion
from store.chunks import chunks
from store.disk import cards, collections, event_view, events
from store.disk.collections import Collection
from store.errors import Refusal
from store.mail.text import counted
from store.terms import EventId
from store.threads import Started

_BATCH = 250
_AHEAD = 2
_BULK = 10  # Events that vanish in one sync. From this many on, a person is told.


def take_in(server: CalendarBackend, deltas: list[Delta]) -> None:
    """Removals go first, so that an event that has moved to another calendar is found there under its id."""
    db, vanished = server.db, dict[EventId, str]()
    lagging = {each.collection.id for each in deltas if _remove(server, each, vanished)}
    total, done = sum(len(each.changed) for each in deltas), 0
    for collection, changed, _ in deltas:
        is_whole = collection.id not in lagging
        for names, found in _reading_ahead(server, collection, changed):
            if server.session.stop.is_set():
                return
            is_whole &= _take(server, collection, found) == len(names)
            server.session.show_progress("calendar", done := done + len(names), total)
        if is_whole:
            with db.write():
                collections.save(db, collection)
    with db.read():
        gone = Counter(vanished[each.id] for each in events.by_id(db, vanished).values() if each.etag is None)
    unlisted = {each.collection.name for each in deltas if not each.collection.listed}
    for name, count in gone.items():
        if count >= _BULK or name in unlisted:
            what = f"The calendar {name}, with {counted(count, 'event')}, has" if name in unlisted else None
            server.session.alert(
                f"calendar {name} {min(vanished)}",
                f"{what or f'{count:,} events of the calendar {name} have'} vanished. If that was not meant, "
                "`shep event export --gone` prints them for `shep event import`.",
            )


def _remove(server: CalendarBackend, delta: Delta, vanished: dict[EventId, str]) -> bool:
    """Returns whether the listing lacks something that is there, as one from just before a write does."""
    db, collection = server.db, delta.collection
    doubted = [name for name in delta.removed if (collection.id, name) in server.written and collection.listed]
    there = server.read(collection, doubted) if doubted else {}
    for names in chunks([name for name in delta.removed if name not in there], _BATCH):
        with db.write():
            if collection.contacts:
                cards.drop(db, collection.id, names)
                continue
            leaving = [stored.id for name in names if (stored := events.named(db, collection.id, name))]
            for event in leaving:
                events.withdraw(db, event, keep=True)
            event_view.project(db, leaving)
        vanished |= dict.fromkeys(leaving, collection.name)
        server.report.events += len(leaving)
    return bool(there)


def _reading_ahead(
    server: CalendarBackend, collection: Collection, names: list[str]
) -> Iterator[tuple[Sequence[str], Mapping[str, Resource | Refusal]]]:
    """The next batches are on their way while one is parsed."""
    batches = list(chunks(names, _BATCH))
    started = deque(Started(partial(server.read, collection, each)) for each in batches[:_AHEAD])
    for index, batch in enumerate(batches):
        found = started.popleft().result()
        started.extend(Started(partial(server.read, collection, each)) for each in batches[index + _AHEAD :][:1])
        yield batch, found


def _take(server: CalendarBackend, collection: Collection, found: Mapping[str, Resource | Refusal]) -> int:
    """Returns how many it has stored."""
    db = server.db
    for name, refusal in found.items():
        if isinstance(refusal, Refusal):
            text = f"{name} in {collection.name} could not be read: {refusal}"
            server.report.leave_out(f"calendar {collection.id} {name}", text, refusal.will_pass)
    read = {name: each for name, each in found.items() if isinstance(each, Resource)}
    if collection.contacts:
        people = {name: people_in(each.text) for name, each in read.items()}
        with db.write():
            for name, each in read.items():
                cards.put(db, collection.id, name, each.etag, people[name])
    else:
        _store(server, collection, read)
    return len(read)


def _store(server: CalendarBackend, calendar: Collection, read: Mapping[str, Resource]) -> None:
    db = server.db
    with db.read():
        known = {name: found.confirmed for name in read if (found := events.named(db, calendar.id, name))}
    prepared = {each.text: expand(each.text) for name, each in read.items() if each.text != known.get(name)}
    with db.write():
        siblings = collections.of_account(db, calendar.account) if calendar.account else [calendar]
        touched = []
        for name, each in read.items():
            stored = events.named(db, calendar.id, name)
            event = stored.id if stored else _identify(server, calendar, siblings, name, prepared[each.text])
            events.confirm(db, event, each.etag, each.text)
            touched.append(event)
        event_view.project(db, touched, prepared)
    server.report.events += sum(each.text in prepared for each in read.values())


def _identify(
    server: CalendarBackend, calendar: Collection, siblings: list[Collection], name: str, expansion: Expansion
) -> EventId:
    """A new name may be an event that has moved, or an invitation that the server has filed ahead of Shep."""
    db, is_meeting = server.db, any(each.organizer for each in expansion.details.values())
    others = events.with_uid(db, expansion.uid, (each.id for each in siblings)) if expansion.uid else []
    for other in sorted(others, key=lambda each: each.calendar != calendar.id):
        if other.etag is None and (other.calendar == calendar.id or other.gone or (is_meeting and other.shown)):
            events.place(db, other.id, calendar.id, name)
            return other.id
    return events.add(db, calendar.id, name, expansion.uid)
