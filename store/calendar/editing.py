"""Makes an event, and changes one occurrence of it, the later ones or all, from what a person has typed."""

import re
import uuid
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from icalendar import vDuration
from msgspec.structs import replace

from store.calendar import days, fields, guests, rules, series_edits
from store.calendar.days import WEEKDAYS
from store.calendar.document import Component, Property, new_calendar
from store.calendar.event import WHEN, Event, sequence_of
from store.calendar.expansion import details_of
from store.calendar.occurrences import Occurrence, Series
from store.calendar.records import MASTER, Details, Guest, Typed
from store.calendar.rules import Rule
from store.calendar.times import after, alike, day_of
from store.calendar.typed_rules import read_repeat, typed_repeat
from store.calendar.typed_times import NONE, local_zone, read_reminders, read_when, typed_when
from store.errors import UsageError
from store.mail.compose.addresses import address_key, address_text, read_mailboxes
from store.mail.recurrence import in_words
from store.mail.text import clean, one_line
from store.query.dates import parse_moment, parse_nearest_day

MOST_CHARACTERS = 100_000


def new_event(typed: Typed, author: Guest) -> Event:
    if not (typed.summary or "").strip():
        raise UsageError("An event needs a title.")
    start, end = read_when(typed.start or "", typed.end)
    part = Component("VEVENT", [Property.made("UID", str(uuid.uuid4())), Property("DTSTART;VALUE=DATE:20000101")])
    event = Event(new_calendar(part))
    event.set_when(part, start, end)
    event.refresh()
    edit_all(event, replace(typed, start=None, end=None), author)
    return event


def edit_one(event: Event, key: str, typed: Typed, author: Guest) -> None:
    if typed.repeat is not None:
        raise UsageError("One occurrence cannot repeat by itself. Change this and the later ones, or all of them.")
    if key in event.ranges():
        raise UsageError("That occurrence also stands for all the later ones, so it cannot be changed alone.")
    part = event.detach(key)
    assert part is not None
    if typed.start is not None or typed.end is not None:
        event.set_when(part, *read_when(typed.start, typed.end, event.when(part)))
    _set_fields(part, typed, author)
    if organizer := part.first(*guests.ORGANIZER):  # All parts must have the same: RFC 6638 §3.2.4.2.
        for other in event.parts.values():
            other.replace([], [] if other.first(*guests.ORGANIZER) else [organizer])


def edit_all(event: Event, typed: Typed, author: Guest, seen_from: Occurrence | None = None) -> list[str]:
    """Typed times are those of the occurrence `seen_from`, else of the first. Returns what a person should be told.

    Any other occurrence that has a value of its own for a field keeps it.
    """
    notes: list[str] = []
    seen = event.parts.get(seen_from.key) if seen_from and seen_from.key != MASTER else None
    if typed.start is not None or typed.end is not None or typed.repeat is not None:
        if event.master is None and (len(event.parts) > 1 or typed.repeat is not None):
            raise UsageError("You have only single occurrences of this series. Change them one at a time.")
        if event.master is None:
            edit_one(event, min(event.parts), replace(typed, repeat=None), author)
        else:
            notes = _reschedule(event, event.master, typed, seen_from)
            if seen and seen_from and (typed.start is not None or typed.end is not None):
                event.set_when(seen, *read_when(typed.start, typed.end, (seen_from.start, seen_from.end)))
    before = fields.fields_of(event, event.main)
    for part in event.parts.values():
        own = fields.fields_of(event, part)
        differs = {name for name in {*own, *before} if own.get(name) != before.get(name) and part is not seen}
        kept = {"summary": "SUMMARY", "location": "LOCATION", "notes": "DESCRIPTION", "remind": fields.ALARMS}
        _set_fields(part, replace(typed, **{word: None for word, name in kept.items() if name in differs}), author)
    missing = {each.address for each in _named(typed.uninvite)} - {n.removeprefix(fields.GUEST) for n in before}
    return notes + [f"{address} was not a guest." for address in sorted(missing)]


def _reschedule(event: Event, master: Component, typed: Typed, seen_from: Occurrence | None) -> list[str]:
    first, last = start, end = event.when(master)
    shown = seen_from.start if seen_from else None
    if seen_from and typed.repeat is not None and typed.repeat.strip().lower() in NONE:
        start, end = read_when(typed.start, typed.end, (seen_from.start, seen_from.end))  # It is the one that stays.
    elif typed.start is not None or typed.end is not None:
        was = (seen_from.start, seen_from.end) if seen_from else (first, last)
        start, end = read_when(typed.start, typed.end, was)
        shown = start
        if seen_from and seen_from.key != MASTER:
            start, end = _as_for_the_first(first, was[0], start, end, keep_start=typed.start is None)
    if isinstance(start, datetime) and isinstance(first, datetime):
        is_new_series = typed.repeat and not event.repeats and str(first.tzinfo) == "UTC"
        if is_new_series and isinstance(zone := local_zone(), ZoneInfo):  # In UTC it would shift with daylight saving.
            start, end = start.astimezone(zone), alike(end, start.astimezone(zone))
            master.replace(master.all(*WHEN), [event.times.written("DTSTART", start)])
        else:
            start, end = alike(start, first), alike(end, first)
    rule = read_repeat(typed.repeat, start) if typed.repeat is not None else None
    if rule and shown:
        rule |= _days_named(rule, day_of(start), day_of(alike(shown, start)))
    if rule and (matching := series_edits.first_match(rule, start)) != start:
        start, end = matching, matching + (end - start)  # A start that the rule does not give is undefined.
    return series_edits.move(event, start, end, rule, keep_rule=typed.repeat is None)


def _days_named(rule: Rule, first: date, shown: date) -> Rule:
    """What makes a bare "weekly" or "monthly" fall on the day that the person is looking at, and not on the first's."""
    if any(name.startswith("BY") for name in rule):
        return {}
    if rule["FREQ"] == ["WEEKLY"] and shown.weekday() != first.weekday():
        return {"BYDAY": [WEEKDAYS[shown.weekday()]]}
    if rule["FREQ"] == ["MONTHLY"] and shown.day != first.day:
        return {"BYMONTHDAY": [shown.day]}
    if rule["FREQ"] == ["YEARLY"] and (shown.month, shown.day) != (first.month, first.day):
        return {"BYMONTH": [shown.month], "BYMONTHDAY": [shown.day]}
    return {}


def _as_for_the_first(first: date, was: date, start: date, end: date, keep_start: bool) -> tuple[date, date]:
    """The master's times, if one of its occurrences goes from `was` to `start`."""
    if keep_start:
        return first, after(first, end - start)
    if isinstance(start, datetime) and isinstance(first, datetime):
        start, end, was = alike(start, first), alike(end, first), alike(was, first)
    day = day_of(first) + (day_of(start) - day_of(was))
    moved = datetime.combine(day, start.timetz()) if isinstance(start, datetime) else day
    return moved, moved + (end - start)


def _named(lists: tuple[str, ...]) -> list[Guest]:
    return [Guest(address_key(each.address), each.name) for text in lists for each in read_mailboxes(text, "Guests")]


def _set_fields(part: Component, typed: Typed, author: Guest) -> None:
    if typed.summary is not None and not typed.summary.strip():
        raise UsageError("An event needs a title.")
    for name, text in {"SUMMARY": typed.summary, "LOCATION": typed.location, "DESCRIPTION": typed.notes}.items():
        if text is not None:
            if len(text) > MOST_CHARACTERS:
                raise UsageError(f"An event's {name.lower()} has at most {MOST_CHARACTERS:,} characters.")
            text = clean(text).strip() if name == "DESCRIPTION" else one_line(text)
            if text != part.text_of(name):
                part.replace(part.all(name), [Property.of_text(name, text)] if text else [])
    if typed.remind is not None:
        part.replace(part.children("VALARM"), map(_alarm, read_reminders(typed.remind)))
    leaving = {each.address for each in _named(typed.uninvite)}
    part.replace([line for line in part.all(*guests.ATTENDEE) if guests.address_of(line) in leaving], [])
    for guest in _named(typed.invite):
        if not part.first(*guests.ORGANIZER):
            if not author.address:
                raise UsageError("To invite people, the account needs an `address`.")
            part.put(guests.line_for("ORGANIZER", author))
        if not part.first(*guests.ATTENDEE):
            part.put(guests.line_for("ATTENDEE", author, PARTSTAT="ACCEPTED", ROLE="CHAIR"))
        if guest.address not in (each.address for each in guests.guests_of(part)):
            part.replace([], [guests.line_for("ATTENDEE", guest, PARTSTAT="NEEDS-ACTION", RSVP="TRUE")])


def _alarm(before: timedelta) -> Component:
    trigger = Property.made("TRIGGER", vDuration(-before).to_ical().decode() if before else "PT0S")
    return Component("VALARM", [Property("ACTION:DISPLAY"), Property("DESCRIPTION:Reminder"), trigger])


def mark_changed(old: Event | None, new: Event, now: str, is_own: guests.IsOwn) -> None:
    """Stamps the parts that differ. DTSTAMP and SEQUENCE order an organizer's messages, so only they change those."""
    organizer = guests.organizer_of(new)
    leads = organizer is not None and is_own(organizer.address)
    for key, part in new.parts.items():
        was = old and old.part_for(key)
        if was and was.text == part.text:
            continue
        part.put(Property.made("LAST-MODIFIED", now))
        if organizer is None or leads:
            part.put(Property.made("DTSTAMP", now))
        if leads and old and was and guests.guests_of(was):
            before, current = fields.core_of(old, was), fields.core_of(new, part)
            differing = {name for name in {*before, *current} if before.get(name) != current.get(name)}
            gained = {name for name in current if name.startswith(fields.GUEST)}
            if differing - gained - {"SUMMARY", "LOCATION", "DESCRIPTION"}:  # RFC 5546 §2.1.4
                part.put(Property.made("SEQUENCE", str(sequence_of(was) + 1)))
            if differing & {fields.TIME, "RRULE"}:
                for line in part.all(*guests.ATTENDEE):
                    if not is_own(guests.address_of(line)):
                        part.replace([line], [line.with_params({"PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE"})])


def as_typed(event: Event, key: str, is_own: guests.IsOwn) -> Typed:
    """An occurrence as a form shows it."""
    part = (event.part_for(key) if key != MASTER else None) or event.main
    details, repeat = details_of(part), ""
    if event.master and (line := event.master.first("RRULE")):
        try:
            repeat = typed_repeat(rules.read_rule(line.value), event.start_of(event.master)) or line.value
        except ValueError:
            repeat = line.value
    remind = ", ".join(typed_reminders(details))
    others = address_text((each.name, each.address) for each in details.guests if not is_own(each.address))
    return Typed(
        details.summary, *typed_when(*event.when(part)), details.location, details.notes, repeat, remind, (others,)
    )


def typed_reminders(details: Details) -> list[str]:
    """Those that come before the start."""
    early = (each.seconds for each in details.alarms if each.anchor == "start" and each.seconds <= 0)
    return [days.length_words(-seconds) for seconds in early]


def repeat_words(event: Event) -> str:
    """Such as "every week on Mon, until Fri 4 Jun 2027". Empty if it has no rule."""
    if (
        event.master is None
        or not (line := event.master.first("RRULE"))
        or not (start := event.master.first("DTSTART"))
    ):
        return ""
    try:
        return in_words(rules.read_rule(line.value), event.start_of(event.master), start.param("TZID", "UTC"))
    except (ValueError, LookupError):
        return line.value


def repeat_notes(event: Event) -> list[str]:
    """How a rule that has just been typed was understood."""
    if not (event.master and (line := event.master.first("RRULE"))):
        return []
    rule, start = rules.read_rule(line.value), event.start_of(event.master)
    notes = [f"It repeats {repeat_words(event)}."]
    if rule["FREQ"] == ["MONTHLY"] and "BYDAY" not in rule and (day := max(rule.get("BYMONTHDAY", [start.day]))) > 28:
        notes.append(f"It skips the months that have no day {day}, which 'monthly on the last day' would not.")
    return notes


def occurrence_on(event: Event, typed: str) -> Occurrence:
    """The one that starts on a day, which is typed with a time if there are several."""
    at = parse_moment(typed) if re.search(r"\d:\d\d|\d ?[ap]m\b", typed, re.IGNORECASE) else None
    at = at.astimezone() if isinstance(at, datetime) else None
    day = at.date() if at else parse_nearest_day(typed)
    if not days.EARLIEST + timedelta(35) <= day < days.LATEST:
        raise UsageError(f"{typed!r} is too far away")
    found = Series(event).on(day)
    if at is not None:
        found = [each for each in found if each.local_start.time() == at.time()]
    if not found:
        near = Series(event).around(day - timedelta(35), day + timedelta(35))
        nearest = min(near, key=lambda each: abs(each.local_start.date() - day), default=None)
        hint = f" The nearest is {nearest.words}." if nearest else ""
        raise UsageError(f"It does not take place on {days.day_words(day)}{f' at {at:%H:%M}' if at else ''}.{hint}")
    if len(found) > 1:
        hours = ", ".join(f"{each.local_start:%H:%M}" for each in found)
        raise UsageError(f"It takes place {len(found)} times on {days.day_words(day)}. Add the time: {hours}.")
    return found[0]
