"""The occurrences in the view, for an agenda, a status bar and reminders. It is quick to load."""

import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta

import msgspec

from store.calendar import days
from store.calendar.days import DAY
from store.calendar.records import Answer, Clock, Details, Span
from store.disk import events, occurrences
from store.disk.store import Store
from store.errors import UsageError
from store.query.folding import fold
from store.reader.calendars import Calendar, Calendars
from store.terms import CollectionId, EventId, Mark

MOST_DAYS = 3660
_LOOK_AHEAD = 7  # Days, for the next event.
_LONGEST_NOTICE = 35  # Days. A reminder that is set further ahead of its event comes that long before it.
_STILL_WORTH_TELLING = 300  # Seconds after a reminder's time, or its event's start.


class Item(msgspec.Struct, frozen=True):
    """One occurrence of an event."""

    event: EventId
    key: str  # Names it within its event.
    calendar: Calendar
    start: datetime  # In the local zone. For whole days, midnight,
    end: datetime  # and the midnight after the last.
    all_day: bool
    details: Details
    answer: Answer | None  # The person's own. None unless they are somebody else's guest.
    mark: Mark
    uid: str

    @property
    def title(self) -> str:
        return self.details.summary or "(no title)"

    @property
    def when(self) -> str:
        return days.when_words(self.start, self.end, self.all_day)

    @property
    def days(self) -> tuple[date, date]:
        """The first and the last that it touches."""
        return self.start.date(), max(self.start, self.end - timedelta(seconds=1)).date()

    def hours_on(self, day: date) -> str:
        """Such as "09:00–10:00", or "22:00–" for one that goes on into the next day."""
        first, last = self.days
        if self.all_day or first < day < last:
            return "all day"
        start, end = f"{self.start:%H:%M}" * (day == first), f"{self.end:%H:%M}" * (day == last)
        return start if self.start == self.end else f"{start:5}–{end}"

    def is_coming(self, now: float | None = None) -> bool:
        """Whether it has a time of day that is yet to come or has only just passed, and is not declined."""
        is_over = self.start.timestamp() <= (time.time() if now is None else now) - _STILL_WORTH_TELLING
        return not (is_over or self.all_day or self.answer == Answer.NO)

    def brief(self) -> str:
        """Such as "14:00 Dentist", with the weekday unless that is today."""
        return f"{self.start:%a }" * (self.start.date() != date.today()) + f"{self.start:%H:%M} {self.title}"

    @property
    def takes_time(self) -> bool:
        return self.details.busy and not self.all_day and self.answer != Answer.NO


class Reminder(msgspec.Struct, frozen=True):
    at: int
    item: Item

    def words(self, now: float) -> tuple[str, str]:
        """A title and a text."""
        item, minutes = self.item, round((self.item.start.timestamp() - now) / 60)
        soon = "" if item.all_day or minutes > 90 else f"In {minutes} min: " if minutes > 0 else "Now: "
        return f"{soon}{item.title}", ", ".join(filter(None, (item.when, item.details.location)))


class Agenda:
    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self.calendars = Calendars(store)

    def between(self, first: date, count: int, text: str = "", only: Iterable[CollectionId] = ()) -> list[Item]:
        """What touches `count` days, in order. With `text`, those that have all of its words."""
        if not (0 < count <= MOST_DAYS and days.EARLIEST <= first <= days.LATEST - timedelta(count)):
            raise UsageError(f"An agenda covers from 1 to {MOST_DAYS:,} days, between the years 2 and 9997.")
        last = first + timedelta(count - 1)
        low, high = days.wall_seconds(first) - DAY, days.wall_seconds(last) + 2 * DAY  # Enough for any zone.
        with self._db.read():
            spans = occurrences.between(self._db, low, high)
            if unindexed := events.shown(self._db, occurrences.unindexed(self._db, low, high)):
                spans = [each for each in spans if each[0] not in unindexed] + _expanded(unindexed, first, last)
            viewed = occurrences.viewed(self._db, {event for event, _ in spans}, only or self.calendars.by_id)
            found = [self.item(event, span, viewed[event]) for event, span in spans if event in viewed]
        words = fold(text).split()
        found = [item for item in found if item.start.date() <= last and item.days[1] >= first and _has(item, words)]
        return sorted(found, key=lambda item: (item.start, not item.all_day, item.end, item.title, item.event))

    def item(self, event: EventId, span: Span, viewed: occurrences.Viewed) -> Item:
        times = days.local(span.start, span.clock), days.local(span.end, span.clock), span.clock == Clock.ALL_DAY
        details, calendar = viewed.details[span.part], self.calendars.by_id[viewed.calendar]
        return Item(event, span.key, calendar, *times, details, self._answer(details), Mark(viewed.mark), viewed.uid)

    def _answer(self, details: Details) -> Answer | None:
        is_own = self.calendars.is_own
        if details.organizer is None or is_own(details.organizer.address):
            return None
        return next((guest.answer for guest in details.guests if is_own(guest.address)), None)

    def coming(self, now: float | None = None) -> Item | None:
        now = time.time() if now is None else now
        for count in (1, _LOOK_AHEAD):
            for item in self.between(date.fromtimestamp(now), count):
                if item.is_coming(now):
                    return item
        return None

    def due_reminders(self, now: float) -> list[Reminder]:
        """For each occurrence, the latest reminder whose time has come. One that was missed is due until it starts."""
        settings, found = self._store.config.calendar, []
        for item in self.between(date.fromtimestamp(now - DAY), _LONGEST_NOTICE + 1) if settings.reminders else ():
            anchors = {"start": int(item.start.timestamp()), "end": int(item.end.timestamp()), "epoch": 0}
            times = [anchors[alarm.anchor] + alarm.seconds for alarm in item.details.alarms]
            if not times and not item.all_day and item.calendar.writable and isinstance(settings.remind_minutes, int):
                times = [anchors["start"] - 60 * settings.remind_minutes]
            at = max((each for each in times if each <= now), default=None)
            until = anchors["end" if item.all_day else "start"]
            if at is not None and item.answer != Answer.NO and now < max(at, until) + _STILL_WORTH_TELLING:
                found.append(Reminder(at, item))
        return found


def _has(item: Item, words: list[str]) -> bool:
    if not words:
        return True
    details = item.details
    text = fold(" ".join([details.summary, details.location, details.notes, *map(str, details.guests)]))
    return all(word in text for word in words)


def _expanded(texts: dict[EventId, str | None], first: date, last: date) -> list[tuple[EventId, Span]]:
    from store.calendar.expansion import expand  # It loads icalendar, which days that are indexed do not need.

    return [(event, span) for event, text in texts.items() if text for span in expand(text, first, last).spans]
