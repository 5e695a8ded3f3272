"""Where a person is in the calendar: the view, the day and the chosen event, with what is known about that."""

from datetime import date, datetime, time, timedelta
from functools import partial
from typing import TYPE_CHECKING, Literal

from shep_tui.lanes import Failed, Lanes, NotYet
from shep_tui.model.schedule import Schedule, first_of, month_of
from store.calendar.days import week_of
from store.disk.store import Store
from store.reader.agenda import Item
from store.terms import EventId

if TYPE_CHECKING:
    from store.reader.events import Parked

View = Literal["agenda", "week", "month"]
_EARLIEST, _LATEST = date(1000, 1, 1), date(9990, 12, 31)


class CalendarBrowser:
    """The state of the calendar screen, which its commands change and its panes draw."""

    def __init__(self, store: Store, lanes: Lanes, failed: Failed) -> None:
        self.schedule = Schedule(store, lanes, failed)
        self.view: View = "agenda"
        self.day = date.today()
        self.parked: list[Parked] = []
        self.awaited = 0  # Keys that act on an event wait for a read of this revision, which has a change of theirs.
        self._store, self._lanes, self._failed = store, lanes, failed
        self._chosen: tuple[EventId, str | None] | None = None
        self._hour = time()  # On a day that lacks the chosen event, the cursor is on the one around this time.
        self._facts: tuple[tuple[EventId, str] | None, dict[str, str]] = None, {}
        self._described: tuple[EventId, str, int] | None = None
        self._parked_at: int | None = None
        self._saved: EventId | None = None  # Until a read has shown whether the filter hides it.

    @property
    def current(self) -> Item | None:
        items = self.schedule.on(self.day)
        event, key = self._chosen or (None, None)
        same = [each for each in items if each.event == event]
        if same:
            return min(same, key=lambda each: (each.key != key, each.start.time() != self._hour))
        moment = datetime.combine(self.day, self._hour).astimezone()
        to_come = (each for each in items if each.start >= moment or (each.end > moment and not each.all_day))
        return next(to_come, items[-1]) if items else None

    def require(self) -> Item | None:
        """The chosen event. Raises NotYet until it is known."""
        self._uncover_saved()
        if not self.schedule.has(self.day, self.awaited):
            raise NotYet
        return self.current

    def week_of(self, day: date) -> list[date]:
        return week_of(day, self._store.config.calendar.week_starts)

    def go_to(self, day: date, hour: time | None = None, event: EventId | None = None) -> None:
        """Without an `hour`, the cursor keeps to its time of day."""
        self.day = max(_EARLIEST, min(day, _LATEST))
        self._hour = self._hour if hour is None else hour
        self._chosen, self._saved = None if event is None else (event, None), None

    def go_to_saved(self, start: datetime, event: EventId | None, revision: int) -> None:
        self.go_to(start.date(), start.time(), event)
        self.awaited, self._saved = revision, event

    def _uncover_saved(self) -> None:
        """Drops a filter that hides the event just saved, or the next key would act on another."""
        if self._saved is not None and self.schedule.has(self.day, self.awaited):
            if self.schedule.text and all(each.event != self._saved for each in self.schedule.on(self.day)):
                self.schedule.start_afresh()
            self._saved = None

    def go_to_now(self) -> None:
        now = datetime.now()
        self.go_to(now.date(), now.time())

    def choose(self, day: date, item: Item) -> None:
        self.day, self._chosen = day, (item.event, item.key)
        self._hour = item.start.time() if item.start.date() == day else time()

    def move_by_days(self, days: int) -> None:
        self.go_to(self.day + timedelta(days), time() if self.view == "agenda" else None)

    def move_by_months(self, months: int) -> None:
        month = month_of(self.day) + months
        wanted = first_of(month) + timedelta(self.day.day - 1)
        self.move_by_days((min(wanted, first_of(month + 1) - timedelta(1)) - self.day).days)

    def move_by_event(self, direction: int) -> bool:
        """Returns whether there is one that way. Raises NotYet while that is being read."""
        current, items = self.require(), self.schedule.on(self.day)
        if current and 0 <= (index := items.index(current) + direction) < len(items):
            self.choose(self.day, items[index])
        elif day := next(self.schedule.busy_days(self.day, direction), None):
            self.choose(day, self.schedule.on(day)[0 if direction > 0 else -1])
        elif self.schedule.is_complete(self.day):
            return False
        else:
            raise NotYet
        return True

    def facts(self, item: Item) -> dict[str, str]:
        """What only the event's text can tell, by label. Empty until that has been read."""
        return self._facts[1] if self._facts[0] == (item.event, item.key) else {}

    def keep_up(self, revision: int) -> None:
        self._uncover_saved()
        self.schedule.keep_up(self.day, revision)
        if not self.schedule.has(self.day):
            return
        item = self.current
        if item and self._chosen is None:  # So that an event which a sync brings does not take the cursor.
            self._chosen = item.event, item.key
        if self._parked_at != revision:
            self._parked_at = revision
            self._lanes.run_newest("parked", partial(_parked, self._store), self._take_parked, self._failed)
        if item and (item.details.repeats or item.details.alarms):
            self._describe(item, revision)

    def _take_parked(self, parked: "list[Parked]") -> None:
        self.parked = parked

    def _describe(self, item: Item, revision: int) -> None:
        def keep(facts: dict[str, str]) -> None:
            self._facts = (item.event, item.key), facts

        if self._described != (asked := (item.event, item.key, revision)):
            self._described = asked
            # It fails for an event that has just been deleted, which the next read of its month shows.
            self._lanes.run_newest("event", partial(_facts, self._store, item), keep, lambda _: keep({}))


def _parked(store: Store) -> "list[Parked]":
    from store.reader.events import EventReader  # It loads icalendar, which the UI thread must not wait for.

    return EventReader(store).parked()


def _facts(store: Store, item: Item) -> dict[str, str]:
    from store.reader.events import EventReader  # As above.

    return dict(EventReader(store).describe(item.event, item.key).facts())
