"""Turns events.toml into the demo's calendars, its address book and the invitation in its mail."""

from datetime import UTC, date, datetime, time, timedelta
from email.utils import parseaddr
from functools import cache
from typing import Literal, get_args

import msgspec

from shep_cli.demo.common import ME, read_toml
from shep_cli.demo.dav_server import Collection

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Move(msgspec.Struct, forbid_unknown_fields=True):
    day: int
    at: time


class Event(msgspec.Struct, forbid_unknown_fields=True):
    summary: str
    day: int | Weekday  # So many working days from today, or the next such day.
    at: time | None = None  # Without it, the event takes whole days.
    minutes: int = 60
    days: int = 1
    location: str = ""
    notes: str = ""
    rule: str = ""
    weeks_ago: int = 0  # When the series began.
    moved: Move | None = None
    free: bool = False
    organizer: str = ""
    guests: dict[str, str] = {}  # People, and their answers.


class Diary(msgspec.Struct, forbid_unknown_fields=True):
    people: dict[str, str]
    invitation: Event
    calendars: dict[str, list[Event]]


@cache
def _diary() -> Diary:
    return read_toml("events.toml", Diary)


def sample_collections(now: datetime) -> list[Collection]:
    calendars = [
        Collection(name, {f"{_name(event)}.ics": _calendar(event, now) for event in events})
        for name, events in _diary().calendars.items()
    ]
    cards = {f"{key}.vcf": _card(key, person) for key, person in _diary().people.items()}
    return [*calendars, Collection("Contacts", cards, contacts=True)]


def invitation(now: datetime) -> str:
    return _calendar(_diary().invitation, now, "METHOD:REQUEST")


def _name(event: Event) -> str:
    return "-".join("".join(filter(str.isalnum, word)) for word in event.summary.lower().split())


def _date(day: int | Weekday, today: date) -> date:
    if isinstance(day, str):
        return today + timedelta((get_args(Weekday).index(day) - today.weekday()) % 7)
    working = [each for offset in range(-28, 29) if (each := today + timedelta(offset)).weekday() < 5]
    return working[sum(each < today for each in working) + day]


def _calendar(event: Event, now: datetime, *head: str) -> str:
    today = now.date()
    first = _date(event.day, today) - timedelta(weeks=event.weeks_ago)
    parts = [_times(event, first, event.at) + [f"RRULE:{event.rule}"] * bool(event.rule)]
    if event.moved and event.at:
        day = _date(event.moved.day, today)
        original = _moment(event, datetime.combine(day, event.at))
        parts.append([f"RECURRENCE-ID:{original}", *_times(event, day, event.moved.at)])
    shared = [f"UID:{_name(event)}@example.com", f"DTSTAMP:{now.astimezone(UTC):%Y%m%dT%H%M%SZ}", *_details(event)]
    lines = [line for part in parts for line in ("BEGIN:VEVENT", *shared, *part, "END:VEVENT")]
    return _component("VCALENDAR", "VERSION:2.0", "PRODID:-//Example//Calendar//EN", *head, *lines)


def _times(event: Event, day: date, at: time | None) -> list[str]:
    if at is None:
        return [f"DTSTART;VALUE=DATE:{day:%Y%m%d}", f"DTEND;VALUE=DATE:{day + timedelta(event.days):%Y%m%d}"]
    start = datetime.combine(day, at)
    return [f"DTSTART:{_moment(event, start)}", f"DTEND:{_moment(event, start + timedelta(minutes=event.minutes))}"]


def _moment(event: Event, local: datetime) -> str:
    """A series floats, so that it keeps its local hour when the clocks change."""
    return f"{local:%Y%m%dT%H%M%S}" if event.rule else f"{local.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def _details(event: Event) -> list[str]:
    texts = {"SUMMARY": event.summary, "LOCATION": event.location, "DESCRIPTION": event.notes}
    lines = [f"{name}:" + text.replace(",", "\\,") for name, text in texts.items() if text]
    lines += ["TRANSP:TRANSPARENT"] * event.free
    if event.organizer:
        lines.append(f"ORGANIZER;{_person(event.organizer)}")
        answers = {event.organizer: "ACCEPTED", **event.guests}
        for key, answer in answers.items():
            lines.append(f"ATTENDEE;PARTSTAT={answer};{'RSVP=TRUE;' * (answer == 'NEEDS-ACTION')}{_person(key)}")
    return lines


def _person(key: str) -> str:
    name, address = parseaddr(ME if key == "me" else _diary().people[key])
    return f"CN={name}:mailto:{address}"


def _card(key: str, person: str) -> str:
    name, address = parseaddr(person)
    given, _, family = name.rpartition(" ")
    return _component("VCARD", "VERSION:3.0", f"UID:{key}", f"FN:{name}", f"N:{family};{given};;;", f"EMAIL:{address}")


def _component(name: str, *lines: str) -> str:
    return "".join(f"{line}\r\n" for line in (f"BEGIN:{name}", *lines, f"END:{name}"))
