"""Works out when an event takes place."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

import icalendar
import recurring_ical_events

from store.calendar import days, rules
from store.calendar.document import Component
from store.calendar.event import REPEATING, Event, is_cancelled, sequence_of
from store.calendar.records import MASTER, Clock, Span, Unreadable
from store.calendar.times import after, alike, day_of, read_length, real

TOO_FREQUENT = f"It repeats more than {rules.MOST_A_DAY} times a day, so it is shown once a day."
BAD_RULE = "Its rule for repeating cannot be read, so only its first time is shown."
_LONGEST = timedelta(3660)  # Of an occurrence in a series. Longer ones are found only near their start.


class Occurrence(NamedTuple):
    key: str
    part: str
    start: date
    end: date

    @property
    def span(self) -> Span:
        start, end = self.start, self.end
        if isinstance(start, datetime) and isinstance(end, datetime) and start.tzinfo:
            return Span(int(start.timestamp()), int(end.timestamp()), Clock.FIXED, self.key, self.part)
        clock = Clock.FLOATING if isinstance(start, datetime) else Clock.ALL_DAY
        return Span(days.wall_seconds(start), days.wall_seconds(end), clock, self.key, self.part)

    @property
    def local_start(self) -> datetime:
        return days.local(self.span.start, self.span.clock)

    @property
    def words(self) -> str:
        span = self.span
        return days.when_words(self.local_start, days.local(span.end, span.clock), span.clock == Clock.ALL_DAY)


class Series:
    """The occurrences of an event. `caveat` is set once it has turned out that they are not all given."""

    def __init__(self, event: Event) -> None:
        self._event = event
        self.caveat = ""

    def around(self, first: date, last: date) -> list[Occurrence]:
        """Those from the day `first` to `last`, perhaps a few beside them, and all that have a part of their own."""
        event, left_out = self._event, self._event.left_out()
        if not event.repeats and event.master:
            is_off = is_cancelled(event.master) or event.key_of(event.start_of(event.master)) in left_out
            return [] if is_off else [Occurrence(MASTER, MASTER, *event.when(event.master))]
        own = {key: part for key, part in event.parts.items() if key != MASTER and not self._is_outdated(key, part)}
        found = {each.key: each for each in self.by_rule(first, last) if self._day_key(each.key) not in own}
        found |= {key: Occurrence(key, key, *event.when(part)) for key, part in own.items()}
        standing = (each for each in found.values() if not is_cancelled(event.parts[each.part]))
        kept = [each for each in standing if each.key not in left_out and self._day_key(each.key) not in left_out]
        return sorted(kept, key=lambda each: each.span)

    def _day_key(self, key: str) -> str:
        """Some programs name an occurrence of a timed series by its day alone."""
        return self._event.key_of(day_of(self._event.moment_of(key)))

    def _is_outdated(self, key: str, part: Component) -> bool:
        """Thunderbird leaves behind the exceptions to a series that has since been moved."""
        master = self._event.master
        is_older = master is not None and part.first(*REPEATING) and sequence_of(part) < sequence_of(master)
        return bool(is_older) and bool(self.strays({key}))

    def strays(self, keys: set[str]) -> set[str]:
        """Those that are no occurrence of the master, even if its exceptions are set aside."""
        moments = {key: day_of(self._event.moment_of(key)) for key in keys}
        regular: set[str] = set()
        for year in {day.year for day in moments.values()}:
            within = [day for day in moments.values() if day.year == year]
            regular.update(each.key for each in self.by_rule(min(within), max(within), moved=False))
        return keys - regular - set(map(self._day_key, regular))

    def by_rule(self, first: date, last: date, moved: bool = True) -> Iterator[Occurrence]:
        """What the master's rules give, without exceptions. If `moved`, parts for "this and later" apply."""
        event = self._event
        if event.master is None:
            return
        start, end = event.when(event.master)
        ranges = event.ranges() if moved else {}
        shifts = (abs(day_of(event.start_of(part)) - day_of(event.moment_of(key))) for key, part in ranges.items())
        margin = min(max(shifts, default=timedelta()), _LONGEST) + timedelta(2)
        first = max(first, days.EARLIEST + margin + 2 * _LONGEST) - margin
        last = min(last, days.LATEST - margin - _LONGEST) + margin
        for begins, ends in self._expanded(event.master, start, min(end - start, _LONGEST), first, last):
            key = event.key_of(begins)
            if (part := max((each for each in ranges if each < key), default=MASTER)) != MASTER:
                begins, ends = event.when(event.instance(key) or event.master)
            yield Occurrence(key, part, begins, ends)

    def _expanded(
        self, master: Component, start: date, length: timedelta, first: date, last: date
    ) -> list[tuple[date, date]]:
        try:
            read = [rules.read_rule(line.value) for line in master.all("RRULE") if line.value]
            usable, begin, thinned = rules.bounded(read, start, first - length, last)
            self.caveat = TOO_FREQUENT if thinned else self.caveat
            found = _by_library(usable, begin, length, first, last)
        except (ValueError, TypeError, IndexError, OverflowError):
            self.caveat, found = BAD_RULE, [(start, start + length)]
        return found + [each for each in self._extra(master, start, length) if day_of(each[0]) <= last]

    def _extra(self, master: Component, model: date, length: timedelta) -> Iterator[tuple[date, date]]:
        """From RDATE."""
        times = self._event.times
        for line in master.all("RDATE"):
            for value in filter(str.strip, line.value.split(",")):
                begins, _, ends = value.partition("/")
                start = times.read(line, begins)
                if isinstance(model, datetime) and not isinstance(start, datetime):
                    start = datetime.combine(start, model.timetz())
                start = alike(start, model)
                if not ends:
                    yield start, start + length
                else:
                    end = after(start, read_length(ends)) if "P" in ends.upper() else times.read(line, ends)
                    yield start, max(start, alike(end, start))

    def extent(self) -> tuple[date, date]:
        """Days between which all that the master gives lies. They may be far wider than that."""
        event, master = self._event, self._event.master
        if master is None or not master.first("RRULE") or master.first("RDATE") or event.ranges():
            return days.EARLIEST, days.LATEST
        start, end = event.when(master)
        try:
            last = max(rules.last_day(rules.read_rule(line.value), start) for line in master.all("RRULE"))
            return day_of(start), max(last, day_of(start)) + (end - start) + timedelta(2)
        except (ValueError, OverflowError):
            return day_of(start), days.LATEST

    def on(self, day: date) -> list[Occurrence]:
        """Those that start on a day, in the local zone."""
        return [each for each in self.around(day, day) if each.local_start.date() == day]

    def with_key(self, key: str) -> Occurrence | None:
        if key == MASTER:
            return Occurrence(MASTER, MASTER, *self._event.when(self._event.main))
        part = self._event.part_for(key)
        day = day_of(self._event.start_of(part) if part else self._event.moment_of(key))
        return next((each for each in self.around(day, day) if each.key == key), None)


def _by_library(
    usable: list[rules.Rule], start: date, length: timedelta, first: date, last: date
) -> list[tuple[date, date]]:
    """The library is given the times alone, with their zones already found."""
    bare = icalendar.Event()
    bare.add("UID", "series")
    bare.add("DTSTART", start)
    bare.add("DTEND", start + length)
    for rule in usable:
        bare.add("RRULE", icalendar.vRecur(rule))
    (series,) = recurring_ical_events.CalendarQuery(bare).series
    try:
        return [(each.start, real(each.start) + length) for each in series.between(first, last)]
    except OverflowError:
        raise Unreadable("it repeats beyond the year 9999") from None
