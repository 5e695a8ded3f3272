"""Mends the slips in other programs' events for which servers refuse them. When an event takes place stays the same."""

from contextlib import suppress
from datetime import datetime

from store.calendar import rules
from store.calendar.document import Component, Property
from store.calendar.event import WHEN, Event
from store.calendar.times import read_value


def mend(event: Event) -> None:
    for part in event.parts.values():
        _mend_lines(part)
        _mend_times(event, part)
        part.drop("X-LIC-ERROR")  # One program's note of a slip, which Cyrus takes for its own.
        for line in part.all("RRULE"):
            if "COUNT=0" in line.value or "COUNT=-" in line.value:
                with suppress(ValueError):
                    part.replace([line], [Property.made("RRULE", rules.rule_text(rules.read_rule(line.value)))])
        if not part.first("DTSTAMP"):
            part.put(Property.made("DTSTAMP", part.text_of("LAST-MODIFIED") or "19700101T000000Z"))


def _mend_lines(component: Component) -> None:
    """A line with no name has lost the space that folded it. An empty one says nothing."""
    kept: list[Property | Component] = []
    for item in component.items:
        if isinstance(item, Component):
            _mend_lines(item)
            kept.append(item)
        elif item.name:
            kept.append(item)
        elif kept and isinstance(kept[-1], Property):
            kept[-1] = Property(f"{kept[-1].text}\r\n {item.text}")
    is_needed = {"DESCRIPTION"} if component.name == "VALARM" else set()
    component.items = [it for it in kept if isinstance(it, Component) or it.value or it.name in is_needed]


def _mend_times(event: Event, part: Component) -> None:
    """Thunderbird writes both an end and a length. Others mix dates with times, or end before they start."""
    start, end = event.when(part)
    if part.first("DTEND"):
        part.drop("DURATION")
    lines = part.all("DTSTART", "DTEND")
    forms = {(isinstance(read_value(line.value, line.name), datetime), line.param("VALUE").upper()) for line in lines}
    is_in_order = (last := part.first("DTEND")) is None or event.times.read(last) != event.times.read(lines[0])
    is_in_order &= event.start_of(part) == start
    if not (is_in_order and (forms <= {(True, ""), (True, "DATE-TIME")} or forms == {(False, "DATE")})):
        like = next((line for line in lines if "T" in line.value.upper()), None)
        moments = {"DTSTART": start, **({"DTEND": end} if end != start else {})}
        part.replace(part.all(*WHEN), [event.times.written(name, each, like) for name, each in moments.items()])
