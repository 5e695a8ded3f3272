"""One event in full: what it says, and the changes to it that are parked."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from store.actions.action import Row
from store.actions.kinds.event import EventAction, subject_of
from store.actions.kinds.event_edit import EventEdit
from store.actions.registry import EVENT_KINDS
from store.calendar import editing, exports
from store.calendar.event import Event, is_cancelled
from store.calendar.expansion import caveat_of, details_of
from store.calendar.occurrences import Occurrence, Series
from store.calendar.patches import sets_anything
from store.calendar.records import MASTER, Typed, Unreadable
from store.calendar.times import day_of
from store.disk import collections, events, find_rows
from store.disk.occurrences import Viewed
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.reader.agenda import Agenda, Item
from store.reader.calendars import Calendar
from store.terms import EventId, GroupId, RowId, State


class Parked(NamedTuple):
    """A change to an event that waits for a person."""

    row: RowId
    group: GroupId
    event: EventId
    kind: str
    state: State
    title: str
    reason: str
    is_editable: bool  # It has typed content, which `EventReader.typed` and `Events.edit` can start from.
    key: str = MASTER  # Of the occurrence, if it changes only one.


class Described(NamedTuple):
    item: Item  # The occurrence that was asked for, or else the first.
    repeats: str  # The rule, in words.
    is_cancelled: bool
    parked: list[Parked]
    text: str  # iCalendar.

    def facts(self) -> list[tuple[str, str]]:
        """Labels with their values, for showing. The title and the notes are not among them."""
        item, details = self.item, self.item.details
        found = [
            ("When", item.when + " (cancelled)" * self.is_cancelled),
            ("Repeats", self.repeats),
            ("Where", details.location),
            ("Calendar", item.calendar.label),
            ("Organizer", str(details.organizer or "")),
            ("Guests", ", ".join(f"{guest} ({guest.answer})" for guest in details.guests)),
            ("Your answer", item.answer or ""),
            ("Reminders", ", ".join(f"{each} before" for each in editing.typed_reminders(details))),
            ("Link", details.url),
            ("Note", details.caveat),
        ]
        return [(label, value) for label, value in found if value]


def parse_id(name: str) -> EventId:
    if not (found := re.fullmatch(r"e([0-9]{1,18})", name.strip().lower())):
        raise UsageError(f"{name!r} is not an event. They look like e7 in `shep agenda`.")
    return EventId(int(found[1]))


class EventReader:
    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self.agenda = Agenda(store)
        self.calendars = self.agenda.calendars

    def stored(self, event: EventId) -> tuple[events.Stored, Calendar]:
        """Also one that is not in the view."""
        with self._db.read():
            found = events.by_id(self._db, [event]).get(event)
        if found is None or found.calendar not in self.calendars.by_id:
            raise ShepError(f"There is no event e{event}. `shep agenda` lists them.")
        return found, self.calendars.by_id[found.calendar]

    def opened(self, event: EventId, row: RowId | None = None) -> Event:
        """As the view has it or, with a parked `row`, as that would have left it."""
        stored, _ = self.stored(event)
        text = stored.shown if row is None else self.parked_row(row).action.predict_event(stored.shown or stored.gone)
        if text is None:
            parked = "".join(f" q{each.row} is {each.state}: {each.reason}" for each in self.parked(event)[:1])
            raise ShepError(f"The event e{event} is not in the calendar: it was deleted, or never added.{parked}")
        try:
            opened = Event(text)
            opened.when(opened.main)
        except Unreadable as problem:
            raise Unreadable(f"The event e{event} cannot be read: {problem}.") from None
        return opened

    def key_on(self, event: EventId, typed: str, row: RowId | None = None) -> str:
        """Of the occurrence on a day as it was typed, perhaps with a time."""
        return editing.occurrence_on(self.opened(event, row), typed).key

    def describe(self, event: EventId, key: str = MASTER, row: RowId | None = None) -> Described:
        (stored, calendar), opened = self.stored(event), self.opened(event, row)
        series = Series(opened)
        found = series.with_key(key) or Occurrence(key, key, *opened.when(opened.part_for(key) or opened.main))
        series.around(day_of(found.start), day_of(found.start))
        part = opened.parts.get(found.part, opened.main)
        details = {found.part: details_of(part, opened.repeats, caveat_of(opened, series))}
        item = self.agenda.item(event, found.span, Viewed(calendar.id, stored.uid, stored.mark, details))
        return Described(item, editing.repeat_words(opened), is_cancelled(part), self.parked(event), opened.text)

    def typed(self, event: EventId, key: str = MASTER, row: RowId | None = None) -> Typed:
        """What a form starts with. `invite` has one entry, the list of the other guests."""
        return editing.as_typed(self.opened(event, row), key, self.calendars.is_own)

    def parked(self, event: EventId | None = None) -> list[Parked]:
        wanted = (State.FAILED, State.NEEDS_REVIEW)
        with self._db.read():
            if event is None:
                rows = find_rows.of_kinds(self._db, EVENT_KINDS, wanted)
            else:
                rows = find_rows.on_subject(self._db, subject_of(event), wanted)
            halves = self._halves(rows)
        ours = (row for row in rows if row.account in self._store.accounts and row.undone_by is None)
        return [_parked(row, row.id in halves) for row in ours]

    def _halves(self, rows: list[Row]) -> set[RowId]:
        """Of the moves and splits that have yet to begin. Staged anew, one would run without the other."""
        pairs = find_rows.pairs_with(self._db, rows)
        return {row.id for pair in pairs if pair[0].state != State.COMPLETE for row in pair}

    def parked_row(self, row: RowId) -> Row:
        with self._db.read():
            found = find_rows.by_id(self._db, [row], [State.FAILED])
        if not (found and found[0].action.event_id() and _parked(found[0]).is_editable):
            raise ShepError(f"q{row} is not a new or changed event that has failed. `shep queue list` shows those.")
        return found[0]

    def row_to_replace(self, row: RowId) -> Row:
        """As `parked_row`, for an edit that is to take its place."""
        with self._db.read():
            if row in self._halves([found := self.parked_row(row)]):
                raise ShepError(f"q{row} is half of a move or a split. Retry it, or cancel it and start again.")
        return found

    def export(self, ids: Iterable[EventId] = (), calendar: str | None = None, *, gone: bool = False) -> str:
        """With `gone`, the last text of the events that have left their calendars, and not through this Shep."""
        if named := [self.opened(event).text for event in ids]:
            return exports.join(named)
        db, chosen = self._db, [self.calendars.named(calendar).id] if calendar else list(self.calendars.by_id)
        with db.read():
            if gone and not calendar:
                chosen += (each.id for account in self._store.accounts for each in collections.of_account(db, account))
            return exports.join((events.all_gone if gone else events.all_shown)(db, chosen))


def _parked(row: Row, is_half: bool = False) -> Parked:
    action = row.action_as(EventAction)
    is_editable = row.state == State.FAILED and action.kind != "event-delete" and not is_half
    said = action.summary, row.error or ""
    return Parked(row.id, row.group, action.event, action.kind, row.state, *said, is_editable, _only_part(action))


def _only_part(action: EventAction) -> str:
    changes = action.patch.changes if isinstance(action, EventEdit) else ()
    parts = {each.part for each in changes if sets_anything([each])}
    return parts.pop() if len(parts) == 1 else MASTER
