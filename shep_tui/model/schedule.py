"""The occurrences around the day on screen. They are read a month at a time, ahead of the keys that need them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from shep_tui.lanes import Failed, Lanes
from store.accounts.settings import Config
from store.calendar.records import Answer, Extent
from store.disk.store import Store
from store.reader.agenda import Agenda, Item
from store.reader.calendars import Calendar
from store.terms import Mark

LANE = "calendar"
NEAR, FAR = 2, 12  # Months on each side: always read, and read only while there are few events.
ENOUGH = 120  # Occurrences on one side, to fill any screen.
_WEEK = timedelta(7)


def month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def first_of(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


@dataclass(eq=False)
class Unsaved:
    """A delete or an answer, which shows from its key until a read includes it."""

    item: Item
    extent: Extent
    answer: Answer | None = None  # None for a delete.
    revision: int | None = None  # The writer thread sets it.

    def within(self, revision: int) -> bool:
        return self.revision is not None and self.revision <= revision

    def covers(self, other: Item) -> bool:
        if other.event != self.item.event or self.extent == Extent.ALL:
            return other.event == self.item.event
        return other.key == self.item.key if self.extent == Extent.ONE else other.start >= self.item.start

    def applied_to(self, items: list[Item]) -> list[Item]:
        if self.answer is None:
            return [each for each in items if not self.covers(each)]
        return [replace(each, answer=self.answer, mark=Mark.PENDING) if self.covers(each) else each for each in items]


class _Month(NamedTuple):
    revision: int
    config: Config
    days: dict[date, list[Item]]
    size: int


class Schedule:
    def __init__(self, store: Store, lanes: Lanes, failed: Failed) -> None:
        self.text = ""  # Only the events that have its words are read.
        self.calendars: list[Calendar] = []
        self.unsaved: list[Unsaved] = []
        self.is_unreadable = False
        self._store, self._lanes, self._failed = store, lanes, failed
        self._months: dict[int, _Month] = {}

    def start_afresh(self, text: str = "") -> None:
        self.text, self._months = text, {}

    def has(self, day: date, revision: int = 0) -> bool:
        """Whether the day has been read, at this revision or later."""
        month = self._months.get(month_of(day))
        return month is not None and month.revision >= revision

    def on(self, day: date) -> list[Item]:
        if (month := self._months.get(month_of(day))) is None or not (items := month.days.get(day)):
            return []
        for change in self.unsaved:
            items = items if change.within(month.revision) else change.applied_to(items)
        return items

    def busy_days(self, start: date, direction: int) -> Iterator[date]:
        """The days after `start`, or before it, that have events. It ends where the reading has."""
        number = month_of(start)
        while month := self._months.get(number):
            beyond = (day for day in sorted(month.days, reverse=direction < 0) if (day - start).days * direction > 0)
            yield from filter(self.on, beyond)
            number += direction

    def is_complete(self, day: date) -> bool:
        """Whether all that will be read around this day has been."""
        return all(number in self._months for number in self._wanted(day))

    def _wanted(self, day: date) -> list[int]:
        """Nearest first."""
        centre = month_of(day)
        wanted = [centre]
        for direction in (1, -1):
            found = 0
            for distance in range(1, FAR + 1):
                wanted.append(number := centre + direction * distance)
                found += self._months[number].size if number in self._months else ENOUGH
                if distance >= NEAR and found >= ENOUGH:
                    break
        return sorted(wanted, key=lambda number: abs(number - centre))

    def keep_up(self, day: date, revision: int) -> None:
        """Starts the read that is most needed. The last read of a month shows until the next is in."""
        if self._lanes.outstanding(LANE):
            return
        wanted, config = self._wanted(day), self._store.config
        self._months = {number: month for number, month in self._months.items() if number in wanted}
        fresh = {number for number, it in self._months.items() if it.revision >= revision and it.config is config}
        due = [number for number in wanted if number not in fresh]
        # A week that spans two months changes in one paint.
        if batch := [number for number in due if month_of(day - _WEEK) <= number <= month_of(day + _WEEK)] or due[:1]:
            refused = partial(self._refuse, batch, _Month(revision, config, {}, 0))
            self._lanes.run(LANE, partial(_read, self._store, batch, self.text), self._land, refused)
        elif self.unsaved:
            oldest = min(month.revision for month in self._months.values())
            self.unsaved = [each for each in self.unsaved if not each.within(oldest)]

    def _land(self, found: tuple[str, list[Calendar], dict[int, _Month]]) -> None:
        text, self.calendars, months = found
        self.is_unreadable = False
        if text == self.text:
            self._months |= months

    def _refuse(self, batch: list[int], empty: _Month, error: Exception) -> None:
        """They are tried again once the store changes."""
        self._months |= dict.fromkeys(batch, empty)
        if not self.is_unreadable:
            self._failed(error)
        self.is_unreadable = True


def _read(store: Store, numbers: list[int], text: str) -> tuple[str, list[Calendar], dict[int, _Month]]:
    config, agenda, months = store.config, Agenda(store), {}
    with store.db.read() as revision:
        for number in numbers:
            first, last = first_of(number), first_of(number + 1) - timedelta(1)
            items, days = agenda.between(first, last.day, text), dict[date, list[Item]]()
            for item in sorted(items, key=lambda item: not item.all_day):
                begins, ends = item.days
                for ordinal in range(max(begins, first).toordinal(), min(ends, last).toordinal() + 1):
                    days.setdefault(date.fromordinal(ordinal), []).append(item)
            months[number] = _Month(revision, config, days, len(items))
        return text, agenda.calendars.all(), months
