"""Splits an iCalendar file into the events that a server keeps one by one, and joins events into one file."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from store.calendar.document import Component, Property, calendars, new_calendar, parse
from store.calendar.event import Event
from store.calendar.meetings import show_people
from store.calendar.mending import mend
from store.calendar.records import Unreadable
from store.calendar.times import Times, named_zone
from store.mail.text import clean_line

MAX_EVENT_CHARACTERS = 10_000_000
_OF_THE_FILE = (
    "METHOD",
    "X-WR-CALNAME",
    "X-WR-CALDESC",
    "X-WR-RELCALID",
    "NAME",
    "DESCRIPTION",
    "UID",
    "URL",
    "SOURCE",
)


class Split(NamedTuple):
    events: list[Event]
    unreadable: list[str]  # Each names an event, and says why.
    others: int  # Tasks and notes.
    method: str


def split(text: str) -> Split:
    """Raises Unreadable if the file as a whole is."""
    by_uid: dict[str, tuple[Component, list[Component]]] = {}
    others, method = 0, ""
    for root in calendars(text):
        method = method or root.text_of("METHOD").upper()
        others += len(root.children("VTODO") + root.children("VJOURNAL"))
        head = Component(
            root.name, [*(item for item in root.items if isinstance(item, Property)), *root.children("VTIMEZONE")]
        )
        head.drop(*_OF_THE_FILE, "")
        for part in root.children("VEVENT"):
            uid = part.text_of("UID")
            twins = by_uid[uid][1] if uid in by_uid and not part.first("RECURRENCE-ID") else []
            # Some feeds give one UID to events that are no versions of each other.
            if not uid or any(_are_strangers(part, twin) for twin in twins):
                said = [uid, *(line.unfolded for line in part.all("DTSTART", "DTEND", "SUMMARY", "LOCATION"))]
                part.put(Property.made("UID", uid := hashlib.sha256("\n".join(said).encode()).hexdigest()[:32]))
            by_uid.setdefault(uid, (head, []))[1].append(part)
    found = Split([], [], others, method)
    for head, parts in by_uid.values():
        try:
            found.events.append(_event(head, parts))
        except Unreadable as problem:
            found.unreadable.append(clean_line(f"“{parts[0].text_of('SUMMARY')[:80]}”: {problem}"))
    return found


def _are_strangers(part: Component, other: Component) -> bool:
    same_version = all(part.text_of(name) == other.text_of(name) for name in ("SEQUENCE", "DTSTAMP", "LAST-MODIFIED"))
    return same_version and not other.first("RECURRENCE-ID") and part.text_of("DTSTART") != other.text_of("DTSTART")


def _event(head: Component, parts: list[Component]) -> Event:
    texts = "\r\n".join(part.text for part in parts)
    if len(texts) > MAX_EVENT_CHARACTERS:
        raise Unreadable(f"it is larger than {MAX_EVENT_CHARACTERS // 10**6} MB")
    root = new_calendar()
    for line in (item for item in head.items if isinstance(item, Property)):
        root.put(line)
    root.put(Property("VERSION:2.0"))
    root.items += [*Times(head).definitions_for(texts), *parts]
    event = Event(root)
    # Servers refuse two parts with one key.
    root.replace([part for part in parts if part not in event.parts.values()], [])
    mend(event)
    event.left_out()
    return event


def join(texts: Iterable[str]) -> str:
    """One file. Where two events define a zone of one name differently, the second gets another name."""
    zones: dict[str, str] = {}
    parts: list[Component] = []
    for text in texts:
        try:
            event = Event(text)
        except Unreadable:
            parts += [
                part for root in Component("", parse(text)).children("VCALENDAR") for part in root.children("VEVENT")
            ]
            continue
        show_people(event)
        own = event.root.children("VEVENT")
        if event.root.first("X-WR-TIMEZONE"):
            _spell_out_zone(event)
        for zone in event.root.children("VTIMEZONE"):
            _add_zone(zones, zone, own)
        parts += own
    return new_calendar(*parse("\r\n".join(zones.values())), *parts).text + "\r\n"


def _spell_out_zone(event: Event) -> None:
    """X-WR-TIMEZONE is for a whole file, so it cannot go along."""
    for part in event.root.children("VEVENT"):
        for line in part.all("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE"):
            if "T" in line.value and "/" not in line.value and not line.param("TZID"):
                moments = [event.times.read(line, value) for value in line.value.split(",")]
                later = {"RANGE": line.param("RANGE") or None}
                part.replace([line], [event.times.written(line.name, each).with_params(later) for each in moments])


def _add_zone(zones: dict[str, str], zone: Component, parts: list[Component]) -> None:
    name = zone.text_of("TZID").strip('"')
    if zones.setdefault(name, zone.text) == zone.text or named_zone(name):
        return
    other = f"{name} {hashlib.sha256(zone.text.encode()).hexdigest()[:6]}"
    zone.put(Property.of_text("TZID", other))
    zones[other] = zone.text
    for part in parts:
        for line in [item for item in part.items if isinstance(item, Property) and item.param("TZID") == name]:
            part.replace([line], [line.with_params({"TZID": other})])
