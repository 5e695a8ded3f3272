"""Stages new, changed and deleted events, and imports."""

import hashlib
import uuid
from typing import NamedTuple

from store.actions.intents.base import Plan
from store.calendar import editing, exports, guests, meetings, series_edits
from store.calendar.document import Property, text_of
from store.calendar.event import Event
from store.calendar.expansion import expand
from store.calendar.occurrences import Series
from store.calendar.records import MASTER, Extent, Typed, Unreadable
from store.disk import event_view, events, queue
from store.errors import UsageError
from store.mail.text import counted
from store.producer.event_plan import EventPlan
from store.producer.event_staging import WHOLE, Changed, EventStager, Which, named, settled, title, when
from store.producer.staging import PLAIN, Options, Staged
from store.reader.calendars import Calendar
from store.terms import EventId, RowId, State


class Imported(NamedTuple):
    staged: Staged
    duplicates: int
    unreadable: list[str]
    notes: list[str]


class Events(EventStager):
    def add(self, typed: Typed, calendar: str | None = None, options: Options = PLAIN) -> Changed:
        def fill(plan: EventPlan) -> tuple[str, EventId]:
            chosen = self._calendars.for_new_events(calendar)
            new = editing.new_event(typed, plan.author(chosen.account_id))
            plan.notes += editing.repeat_notes(new)
            if not (chosen.account_id or calendar or self._store.config.calendar.default):
                plan.notes += (f"It is on this device only. {why}" for why in self._calendars.lacking())
            return f"Add {title(new)}, {when(new, MASTER)}", plan.change(None, chosen, None, new)

        return self._staging(("event add", typed, calendar), options, fill)

    def edit(
        self,
        event: EventId,
        typed: Typed,
        which: Which = WHOLE,
        options: Options = PLAIN,
        *,
        calendar: str | None = None,
        row: RowId | None = None,
    ) -> Changed:
        """`calendar` moves it there. With a parked `row`, it starts from what that was to make, and cancels it."""

        def fill(plan: EventPlan) -> tuple[str, EventId]:
            (stored, home), new = self._reader.stored(event), self._reader.opened(event, row)
            old, author = self._reader.opened(event) if stored.shown else None, plan.author(home.account_id)
            key, extent = settled(new, which)
            label, rest = f"Change {named(new, key, extent)}", None
            if row is not None:
                queue.abandon(self._db, [self._reader.row_to_replace(row)], State.CANCELLED)
            if calendar is not None and (target := self._calendars.for_new_events(calendar)) != home:
                if extent != Extent.ALL:
                    raise UsageError("Only a whole series can move to another calendar.")
                plan.notes += editing.edit_all(new, typed, author, Series(new).with_key(key))
                return f"Move {title(new)} to {target.label}", _move(plan, stored, home, target, old, new)
            if extent == Extent.ONE:
                editing.edit_one(new, key, typed, author)
            elif extent == Extent.ALL:
                plan.notes += editing.edit_all(new, typed, author, Series(new).with_key(key))
            else:
                seen, rest = Series(new).with_key(key), series_edits.cut(new, key)
                unedited = rest.text
                plan.notes += editing.edit_all(rest, typed, author, seen)
                if rest.text == unedited:
                    return label, event
            if typed.start is not None or typed.end is not None:
                label += f" to {when(rest or new, key if extent == Extent.ONE else MASTER)}"
            plan.notes += editing.repeat_notes(rest or new) if typed.repeat else []
            result = plan.change(stored, home, old, new)
            if rest:
                organizer, is_own = guests.organizer_of(rest), self._calendars.is_own
                if organizer and not is_own(organizer.address) and meetings.answers(rest, is_own):
                    raise UsageError(f"Only the organizer, {organizer.address}, can split this series.")
                plan.name_successor(result := plan.change(None, home, None, rest))
            return label, result

        return self._staging(("event edit", event, typed, tuple(which), calendar, row), options, fill)

    def delete(self, event: EventId, which: Which = WHOLE, options: Options = PLAIN) -> Changed:
        def fill(plan: EventPlan) -> tuple[str, EventId]:
            stored, calendar = self._reader.stored(event)
            if stored.problem:
                plan.delete(stored, calendar, None)
                return f"Delete e{event}", event
            old, new = self._reader.opened(event), self._reader.opened(event)
            key, extent = settled(old, which)
            if extent == Extent.ONE:
                series_edits.leave_out(new, key)
            elif extent == Extent.LATER:
                series_edits.cut(new, key)
            plan.change(stored, calendar, old, new if extent != Extent.ALL and new.parts else None)
            return f"Delete {named(old, key, extent)}", event

        return self._staging(("event delete", event, tuple(which)), options, fill)

    def import_file(self, data: bytes, calendar: str | None = None, options: Options = PLAIN) -> Imported:
        """Mails nobody. An event whose UID the calendar has already is left as it is there."""
        try:
            found = exports.split(text_of(data))
        except Unreadable as problem:
            raise UsageError(f"Nothing was imported: {problem}.") from None
        if found.method in ("CANCEL", "REPLY"):
            raise UsageError(f"Nothing was imported: it is a {found.method}. Use `shep event apply` on its message.")
        chosen, plan, duplicates = self._calendars.for_new_events(calendar), self._plan(), 0
        quietened = self._scheduled(chosen, found.events)
        for event in quietened:
            meetings.quieten(event)
        prepared = [(event, expand(event.text)) for event in found.events]

        def planned() -> Plan:
            nonlocal duplicates
            for event, expansion in prepared:
                if any(each.shown for each in events.with_uid(self._db, event.uid, [chosen.id])):
                    duplicates += 1
                elif (number := plan.create(chosen, event, silent=True)) and not options.hold:
                    event_view.show(self._db, number, event.text, expansion)  # Spares the projection that work.
            rows = plan.rows(chained=False)
            return Plan(f"Import {counted(len(rows), 'event')} into {chosen.label}", len(rows), rows)

        staged = self._stage(("event import", hashlib.sha256(data).digest(), calendar), options, planned)
        notes = [f"Tasks and notes are not imported, and the file has {found.others:,}."] * bool(found.others)
        if quietened:
            meetings_named = counted(len(quietened), "meeting")
            notes.append(f"The guests of {meetings_named} are hidden from the server, which would mail them.")
        return Imported(staged, duplicates, found.unreadable, notes)

    def _scheduled(self, calendar: Calendar, found: list[Event]) -> list[Event]:
        """Those that the server might act on. It may know more addresses as the person's than it says."""
        if not (calendar.account_id and self._calendars.found(calendar.account_id).schedules):
            return []
        led = [(event, organizer.address) for event in found if (organizer := guests.organizer_of(event))]
        return [
            event for event, address in led if any(map(self._calendars.is_own, (address, *guests.all_guests(event))))
        ]


def _move(
    plan: EventPlan, stored: events.Stored, home: Calendar, target: Calendar, old: Event | None, new: Event
) -> EventId:
    """Under a new UID, since some servers allow one only once among all calendars."""
    if old is None:
        return plan.change(None, target, None, new)
    if guests.all_guests(new):
        raise UsageError("An event with guests cannot move to another calendar: they would lose track of it.")
    uid = Property.made("UID", str(uuid.uuid4()))
    for part in new.root.children("VEVENT"):
        part.put(uid)
    moved = plan.create(target, new)
    plan.delete(stored, home, old)
    return moved
