"""One event: the text that a server keeps under one name.

It has a *master* part, which may repeat, and a further part for each occurrence that differs from the master. Such
occurrences, and those that are left out, are the series' *exceptions*.
"""

from datetime import date, datetime, time, timedelta

from store.calendar.document import Component, Property, calendars
from store.calendar.records import MASTER, Unreadable
from store.calendar.times import (
    Times,
    after,
    alike,
    as_time,
    in_zone_of,
    is_repeated,
    read_length,
    read_value,
    value_of,
)

WHEN = ("DTSTART", "DTEND", "DURATION")
REPEATING = ("RRULE", "RDATE", "EXDATE", "EXRULE")


class Event:
    """It can be changed in place. Call `refresh` after a change to its parts or their starts."""

    def __init__(self, source: str | Component) -> None:
        self.root = calendars(source)[0] if isinstance(source, str) else source
        self.times = Times(self.root)
        self.refresh()

    def refresh(self) -> None:
        """Of several parts with one key, that with the highest SEQUENCE counts."""
        found = sorted(self.root.children("VEVENT"), key=lambda part: -sequence_of(part))
        self.master = next((part for part in found if not part.first("RECURRENCE-ID")), None)
        self.parts: dict[str, Component] = {MASTER: self.master} if self.master else {}
        self._model = self.start_of(self.master) if self.master else None
        for part in found:
            if line := part.first("RECURRENCE-ID"):
                self.parts.setdefault(self.key_of(self.times.read(line)), part)

    def copy(self) -> "Event":
        return Event(self.root.copy())

    @property
    def text(self) -> str:
        return self.root.text + "\r\n"

    @property
    def main(self) -> Component:
        """The master. Someone who is invited to single occurrences has none, and then it is the first of those."""
        if not self.parts:
            raise Unreadable("it has no VEVENT, so it is not an event")
        return self.master or self.parts[min(self.parts)]

    @property
    def uid(self) -> str:
        return self.main.text_of("UID") if self.parts else ""

    @property
    def summary(self) -> str:
        return self.main.text_of("SUMMARY")

    @property
    def repeats(self) -> bool:
        return self.master is None or bool(self.master.first("RRULE", "RDATE")) or len(self.parts) > 1

    def start_of(self, part: Component) -> date:
        if not (line := part.first("DTSTART") or part.first("RECURRENCE-ID")):
            raise Unreadable("it has no DTSTART, so it does not say when it is")
        return self._as_meant(part, self.times.read(line))

    def when(self, part: Component) -> tuple[date, date]:
        """Its start and end, in one form and in order."""
        start = self.start_of(part)
        try:
            if line := part.first("DTEND"):
                end = self._as_meant(part, self.times.read(line))
            else:
                end = after(start, read_length(line.value)) if (line := part.first("DURATION")) else start
            if isinstance(end, datetime) and not isinstance(start, datetime):
                start = alike(start, end)
            start, end = sorted((start, alike(end, start)), key=value_of)
            return start, end if isinstance(end, datetime) else max(end, start + timedelta(1))
        except OverflowError:
            raise Unreadable("it ends after the year 9999") from None

    @staticmethod
    def _as_meant(part: Component, moment: date) -> date:
        """Outlook writes an all-day event from midnight to midnight in its author's zone, and flags it."""
        is_midnight = isinstance(moment, datetime) and moment.time() == time()
        if is_midnight and part.text_of("X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE":
            return as_time(moment).date()
        return moment

    def set_when(self, part: Component, start: date, end: date) -> None:
        """It stays in its zone, and keeps a DURATION if it has one that still fits."""
        like, times = part.first("DTSTART"), self.times
        if like and not isinstance(self.start_of(part), datetime):
            like = None
        lines = [times.written("DTSTART", start, like)]
        if (
            (length := part.first("DURATION"))
            and not part.first("DTEND")
            and after(start, read_length(length.value)) == end
        ):
            lines.append(length)
        elif is_repeated(end):
            lines.append(Property.made("DTEND", value_of(end)))
        elif value_of(end) != value_of(start):
            lines.append(times.written("DTEND", end, like and (part.first("DTEND") or like)))
        part.replace(part.all(*WHEN), lines)
        flag = part.first("X-MICROSOFT-CDO-ALLDAYEVENT")
        if flag and (flag.value.upper() == "TRUE") == isinstance(start, datetime):
            part.put(Property.made(flag.name, "FALSE" if isinstance(start, datetime) else "TRUE"))

    def key_of(self, moment: date) -> str:
        """Programs name one occurrence in different forms. The key is in the master's."""
        if isinstance(moment, datetime) and isinstance(self._model, datetime):
            return value_of(in_zone_of(moment, self._model) if self._model.tzinfo else moment.replace(tzinfo=None))
        return value_of(moment if self._model is None else alike(moment, date.min))

    def moment_of(self, key: str) -> date:
        moment = read_value(key, "RECURRENCE-ID")
        return alike(moment, self._model) if self._model and isinstance(moment, datetime) else moment

    def naming(self, name: str, key: str) -> Property:
        """An EXDATE or RECURRENCE-ID line for an occurrence."""
        like = self.main.first("DTSTART")
        moment = self.moment_of(key)
        if like and not isinstance(moment, datetime) and isinstance(model := self.times.read(like), datetime):
            moment = moment if isinstance(self._model, datetime) else alike(moment, model)
        return self.times.written(name, moment, like)

    def left_out(self) -> dict[str, tuple[Property, str]]:
        """By key: each EXDATE value, with the line that has it."""
        lines = self.master.all("EXDATE") if self.master else []
        pairs = [(line, value) for line in lines for value in line.value.split(",") if value.strip()]
        return {self.key_of(self.times.read(*pair)): pair for pair in pairs}

    def ranges(self) -> dict[str, Component]:
        """The parts that stand for their own occurrence and all later ones, in order."""
        lines = ((key, part.first("RECURRENCE-ID")) for key, part in sorted(self.parts.items()))
        return {key: self.parts[key] for key, line in lines if line and line.param("RANGE").upper() == "THISANDFUTURE"}

    def instance(self, key: str) -> Component | None:
        """A new part that says what the series says of one occurrence. None if there is no series."""
        if self.master is None:
            return None
        source, start = self.master, self.moment_of(key)
        for earlier, part in self.ranges().items():
            if earlier < key:
                moved = self.moment_of(earlier)
                source, start = part, self.moment_of(key) + (alike(self.start_of(part), moved) - moved)
        first, end = self.when(source)
        made = source.copy()
        made.drop(*REPEATING)
        self.set_when(made, alike(start, first), alike(start, first) + (end - first))
        made.put(self.naming("RECURRENCE-ID", key))
        return made

    def part_for(self, key: str) -> Component | None:
        return self.parts.get(key) or (self.instance(key) if key != MASTER else None)

    def detach(self, key: str) -> Component | None:
        """The occurrence's own part, which is added if there is none."""
        if key not in self.parts and (made := self.part_for(key)):
            self.root.items.append(made)
            self.parts[key] = made
        return self.parts.get(key)

    def remove(self, key: str) -> None:
        """Takes out a part, with any outdated ones of its key."""
        for part in self.root.children("VEVENT"):
            line = part.first("RECURRENCE-ID")
            if key == (self.key_of(self.times.read(line)) if line else MASTER):
                self.root.items.remove(part)
        self.parts.pop(key, None)


def sequence_of(part: Component) -> int:
    text = part.text_of("SEQUENCE")
    return int(text) if text.isdecimal() and len(text) < 11 else 0


def is_cancelled(part: Component) -> bool:
    return part.text_of("STATUS").upper() == "CANCELLED"
