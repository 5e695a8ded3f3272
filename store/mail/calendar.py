"""A calendar invitation (RFC 5545, RFC 5546) as what, when, where and who."""

import re
import threading
from datetime import date, datetime, time, timedelta
from typing import Any

from icalendar import Calendar, vDDDLists, vDDDTypes
from icalendar.timezone import tzp

from store.mail.document import Line, labelled, styled
from store.mail.links import Links
from store.mail.recurrence import day_name, in_words
from store.mail.text import clean_line

_TITLES = {"REQUEST": "Invitation", "CANCEL": "Cancelled", "REPLY": "Reply", "COUNTER": "New time proposed"}
_ANSWERS = {"ACCEPTED": " (accepted)", "DECLINED": " (declined)", "TENTATIVE": " (maybe)"}
_FOLD = re.compile(r"\r?\n[ \t]")
_ZONE = re.compile(r"^BEGIN:VTIMEZONE.*?(?:^END:VTIMEZONE|\Z)", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_ZONE_RULE = re.compile(r"^(?:RRULE|EXRULE)\b.*", re.MULTILINE | re.IGNORECASE)
_FREQUENT = re.compile(r"FREQ=(?!YEARLY)|BY(?:HOUR|MINUTE|SECOND)=\d++,", re.IGNORECASE)
_MAX_ZONE_RULES = 100
_MAX_EVENTS = 20
_MAX_DAYS = 10
_ZONE_CACHE = threading.Lock()


def check_zones(unfolded: str) -> None:
    """Raises ValueError for a zone that would take for ever: finding an offset steps through all of its changes."""
    rules = [rule for zone in _ZONE.findall(unfolded) for rule in _ZONE_RULE.findall(zone)]
    if len(rules) > _MAX_ZONE_RULES or any(map(_FREQUENT.search, rules)):
        raise ValueError("not a real time zone")


def calendar_lines(text: str, links: Links, with_description: bool) -> list[Line]:
    """A calendar's events as lines. Raises ValueError, among others, if it cannot be read."""
    text = _FOLD.sub("", text).strip() + "\n"
    check_zones(text)
    with _ZONE_CACHE:
        # icalendar remembers zones by name for the whole process, and Outlook calls many "Customized Time Zone".
        tzp.use_default()
        calendar = Calendar.from_ical(text.encode(errors="replace"))  # A str could be taken for a path.
    events = calendar.walk("VEVENT")
    lines: list[Line] = []
    for event in events[:_MAX_EVENTS]:
        method = "CANCEL" if _text(event, "STATUS").upper() == "CANCELLED" else _text(calendar, "METHOD").upper()
        title = _TITLES.get(method, "Event")
        lines += Line(), styled(f"{title}: {_text(event, 'SUMMARY') or '(no title)'}", "heading")
        details = [
            ("When", _when(event)),
            ("Repeats", _repeats(event)),
            ("Also on", _days(event, "RDATE")),
            ("Not on", _days(event, "EXDATE")),
            ("In a series", _occurrence(event)),
            ("Where", _text(event, "LOCATION")),
            ("Organizer", _people(event, "ORGANIZER")),
            ("Who", _people(event, "ATTENDEE")),
            ("Link", _text(event, "URL")),
            ("Notes", _text(event, "DESCRIPTION") if with_description else ""),
        ]
        lines += (line._replace(spans=(line.spans[0], *links.spans(line.spans[1].text))) for line in labelled(details))
    if len(events) > _MAX_EVENTS:
        lines += Line(), styled(f"… {len(events) - _MAX_EVENTS:,} more in the attachment", "dim")
    return lines[1:]


def _values(component: Any, name: str) -> list[Any]:
    value = component.get(name, [])
    return value if isinstance(value, list) else [value]


def _text(component: Any, name: str) -> str:
    return clean_line(" ".join(map(str, _values(component, name))))


def _people(event: Any, name: str) -> str:
    people = []
    for person in _values(event, name):
        address = re.sub(r"(?i)^mailto:", "", str(person))
        shown = person.params.get("CN", address)
        answer = _ANSWERS.get(str(person.params.get("PARTSTAT")).upper(), "")
        people.append((address if shown == address else f"{shown} <{address}>") + answer)
    return clean_line(", ".join(people))


def _when(event: Any) -> str:
    if "DTSTART" not in event:
        return ""
    start = _start(event)
    duration = event["DURATION"].dt if "DURATION" in event else timedelta()
    end: Any = _as_meant(event, event["DTEND"].dt) if "DTEND" in event else start + duration
    if not isinstance(start, datetime):
        last = end - timedelta(days=1)  # The end is not part of the event: RFC 5545 3.6.1.
        return f"{day_name(start)} – {day_name(last)}, all day" if last > start else f"{day_name(start)}, all day"
    if start.tzinfo:
        start, end = start.astimezone(), end.astimezone()
        zone = start.tzname()
    else:
        zone = event["DTSTART"].params.get("TZID", "")  # An unknown zone is named, not taken for the local one.
    text = f"{day_name(start)}, {start:%H:%M}"
    if end != start:
        text += f"–{end:%H:%M}" if end.date() == start.date() else f" – {day_name(end)}, {end:%H:%M}"
    return clean_line(f"{text} ({zone})" if zone else text)


def _start(event: Any) -> date:
    start: date = event["DTSTART"].dt
    return _as_meant(event, start)


def _as_meant(event: Any, moment: date) -> date:
    """Outlook writes an all-day event from midnight to midnight in the organiser's zone, and flags it."""
    is_all_day = _text(event, "X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE"
    return moment.date() if is_all_day and isinstance(moment, datetime) and moment.time() == time() else moment


def _repeats(event: Any) -> str:
    if "DTSTART" not in event:
        return ""
    zone = event["DTSTART"].params.get("TZID", "UTC")
    rules = (in_words(rule, _start(event), zone) for rule in _values(event, "RRULE")[:1])
    return clean_line("".join(rules))


def _occurrence(event: Any) -> str:
    if not (day := _days(event, "RECURRENCE-ID")):
        return ""
    and_later = _values(event, "RECURRENCE-ID")[0].params.get("RANGE", "").upper() == "THISANDFUTURE"
    return f"the one of {day} and all after it" if and_later else f"only the one of {day}"


def _days(event: Any, name: str) -> str:
    """The local days of a property that lists occurrences."""
    sound = (value for value in _values(event, name) if isinstance(value, vDDDLists | vDDDTypes))
    moments: list[Any] = [
        each.dt for value in sound for each in (value.dts if isinstance(value, vDDDLists) else [value])
    ]
    starts = (_as_meant(event, each[0] if isinstance(each, tuple) else each) for each in moments[:_MAX_DAYS])
    days = [day_name(each.astimezone() if isinstance(each, datetime) and each.tzinfo else each) for each in starts]
    return ", ".join(dict.fromkeys(days)) + (
        f" and {len(moments) - _MAX_DAYS:,} more" if len(moments) > _MAX_DAYS else ""
    )
