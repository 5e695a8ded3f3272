"""An event while it is being typed: what its form starts with, how that reads, and what has changed.

It loads icalendar. Its functions read the store or parse, so they run on a lane.
"""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from store.accounts.settings import Calendar
from store.calendar import days
from store.calendar.records import MASTER, Typed
from store.calendar.series_edits import first_match
from store.calendar.typed_rules import read_repeat
from store.calendar.typed_times import in_week, read_reminders, read_when, typed_when
from store.disk.store import Store
from store.errors import ShepError
from store.mail.compose.addresses import address_key, entries, read_mailboxes, split_entry
from store.mail.recurrence import in_words
from store.mail.text import counted
from store.reader.agenda import Item
from store.reader.calendars import Calendars
from store.reader.events import EventReader
from store.terms import EventId, RowId

Texts = Mapping[str, str]
"""What each field holds, by its name."""
FIELDS = ("summary", "start", "end", "repeat", "location", "guests", "remind", "calendar", "notes")
_USUAL_HOUR = 9


class EventDraft(NamedTuple):
    texts: Texts  # At the start.
    calendars: list[str]  # Those that it can go into.
    day: date  # That a time typed alone is on.
    settings: Calendar
    item: Item | None = None  # None for a new event.
    row: RowId | None = None  # The parked change that it starts from,
    reason: str = ""  # and why that is parked.


class Note(NamedTuple):
    """How a field is understood, or why it is not."""

    text: str = ""
    is_problem: bool = False


class Reading(NamedTuple):
    notes: dict[str, Note]
    start: datetime | None = None  # In the local zone.
    end: str | None = None  # What the end comes to, as it would be typed.


def new_draft(store: Store, day: date, summary: str = "", hour: int | None = None) -> EventDraft:
    calendars, now = Calendars(store), datetime.now()
    if hour is None:
        hour = min(now.hour + 1, 23) if day == now.date() else _USUAL_HOUR
    try:
        usual, reason = calendars.for_new_events().label, ""
    except ShepError as error:  # The person can name another.
        usual, reason = "", str(error)
    texts = {"summary": summary, "start": f"{days.day_words(day)} {time(hour):%H:%M}", "calendar": usual}
    return EventDraft(
        dict.fromkeys(FIELDS, "") | texts, _writable(calendars), day, store.config.calendar, reason=reason
    )


def draft_of(store: Store, event: EventId, key: str = MASTER, row: RowId | None = None, reason: str = "") -> EventDraft:
    reader = EventReader(store)
    item, typed = reader.describe(event, key, row).item, reader.typed(event, key, row)
    if not item.calendar.writable:
        raise ShepError(f"The calendar {item.calendar.label} is read-only.")
    texts = {name: getattr(typed, name, None) or "" for name in FIELDS}
    texts |= {"guests": ", ".join(typed.invite), "calendar": item.calendar.label}
    return EventDraft(texts, _writable(reader.calendars), item.start.date(), store.config.calendar, item, row, reason)


def overtaken(store: Store, draft: EventDraft, changed: Texts) -> dict[str, str]:
    """What a sync has put into the changed fields since the form was opened. Saving would replace it unseen."""
    if draft.item is None:
        return {}
    now = EventReader(store).typed(draft.item.event, draft.item.key, draft.row)
    found = {name: getattr(now, name) or "" for name in changed if name not in ("guests", "calendar")}
    return {name: text for name, text in found.items() if text not in (draft.texts[name], changed[name])}


def _writable(calendars: Calendars) -> list[str]:
    return [each.label for each in calendars.all() if each.writable]


def _times(item: Item) -> tuple[date, date]:
    return (item.start.date(), item.end.date()) if item.all_day else (item.start, item.end)


def as_typed(draft: EventDraft, changed: Texts) -> Typed:
    """`changed` has only the fields that the person has changed, and only those are sent."""
    plain = {name: text for name, text in changed.items() if name not in ("guests", "calendar")}
    if "start" in plain:
        plain["start"] = in_week(plain["start"], days.week_of(draft.day, draft.settings.week_starts))
    if draft.item is None:
        plain = {"summary": draft.texts["summary"], **plain}
        plain["start"] = _with_day(plain.get("start", draft.texts["start"]), draft.day)
    before, after = _by_address(draft.texts["guests"]), _by_address(changed.get("guests", draft.texts["guests"]))
    return Typed(
        **plain,
        invite=tuple(entry for address, entry in after.items() if address not in before),
        uninvite=tuple(entry for address, entry in before.items() if address not in after),
    )


def _by_address(text: str) -> dict[str, str]:
    return {address_key(found.address) if (found := split_entry(each)) else each: each for each in entries(text)}


def _with_day(start: str, day: date) -> str:
    """A new event's time, if it is typed alone, is on the day that the form was opened on."""
    try:
        is_alone = read_when(start, None, (day, day))[0] != read_when(start, None, (day + timedelta(1),) * 2)[0]
    except ShepError:
        return start
    return f"{days.day_words(day)} {start}" if is_alone else start


def reading(draft: EventDraft, changed: Texts) -> Reading:
    typed, was = as_typed(draft, changed), _times(draft.item) if draft.item else None
    notes = {
        "remind": _note(lambda: _reminders(changed.get("remind", ""))),
        "guests": _note(lambda: _guests(changed.get("guests", ""))),
    }
    try:
        start, end = read_when(typed.start, typed.end, was)
    except ShepError as error:
        start_alone = _note(lambda: str(read_when(typed.start, None, was)))
        return Reading(notes | {"start" if start_alone.is_problem else "end": Note(str(error), True)})
    notes["repeat"] = _note(lambda: _repeats(changed.get("repeat", ""), start))
    rule = None if notes["repeat"].is_problem else read_repeat(changed.get("repeat", ""), start)
    first = first_match(rule, start) if rule else start  # As it will be saved.
    begins, ends = _local(first), _local(first + (end - start) if rule else end)
    notes["end"] = Note(days.when_words(begins, ends, not isinstance(start, datetime)))
    usual, has_none = draft.settings.remind_minutes, _has_no_reminder(draft, changed, notes["remind"])
    if has_none and isinstance(start, datetime) and isinstance(usual, int) and draft.settings.reminders:
        notes["remind"] = Note(f"{days.length_words(60 * usual)} before, as for any event with none of its own")
    return Reading(notes, begins, typed_when(start, end)[1])


def _has_no_reminder(draft: EventDraft, changed: Texts, read: Note) -> bool:
    return not (read.text if "remind" in changed else draft.item and draft.item.details.alarms)


def _local(moment: date) -> datetime:
    return moment.astimezone() if isinstance(moment, datetime) else datetime.combine(moment, time())


def _note(words: Callable[[], str]) -> Note:
    try:
        return Note(words())
    except ShepError as error:
        return Note(str(error), True)


def _repeats(text: str, start: date) -> str:
    rule = read_repeat(text, start)
    return in_words(rule, start, str(getattr(start, "tzinfo", "UTC"))) if rule else ""


def _reminders(text: str) -> str:
    return ", ".join(f"{days.length_words(int(each.total_seconds()))} before" for each in read_reminders(text))


def _guests(text: str) -> str:
    return counted(len(found), "guest") if (found := read_mailboxes(text, "Guests")) else ""
