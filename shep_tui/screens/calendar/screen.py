"""The calendar screen: an agenda, a week or a month, and the chosen event."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, time
from functools import partial
from typing import ClassVar, get_args

from textual.app import ComposeResult

from shep_tui.lanes import NotYet
from shep_tui.model.calendar import CalendarBrowser, View
from shep_tui.screens.base import FullScreen
from shep_tui.screens.calendar import details, month
from shep_tui.screens.calendar.agenda import AgendaView
from shep_tui.screens.calendar.loading import load_ahead, run_loaded
from shep_tui.screens.calendar.week import WeekView
from shep_tui.screens.reversing import reverse
from shep_tui.widgets.cells import Row, fit, rule, target, width_of
from shep_tui.widgets.invitation import offer
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Pane
from shep_tui.widgets.picker import Choice, Menu
from shep_tui.widgets.status_line import StatusLine
from store.calendar.days import day_words
from store.query.dates import parse_nearest_day
from store.terms import EventId, State

DETAILS_FROM = {"agenda": 110, "week": 170, "month": 170}  # The width from which they are beside the view.
_NARROWEST = 30
_VIEWS: tuple[View, ...] = get_args(View)
_ON_AN_EVENT = ("event-edit", "event-delete", "rsvp", "rsvp-yes", "rsvp-maybe", "rsvp-no")
_DAYS = {"next-day": 1, "previous-day": -1, "next-week": 7, "previous-week": -7}
_IN_A_MONTH = {"down": "next-week", "up": "previous-week", "page-down": "next-month", "page-up": "previous-month"}
_ELSEWHERE = {"down": "next-event", "up": "previous-event", "page-down": "next-week", "page-up": "previous-week"}


class CalendarPane(Pane):
    """All but the last two lines. It is one pane, so that changing the view needs no layout."""

    def __init__(self) -> None:
        super().__init__()
        self.agenda, self.week = AgendaView(), WeekView()

    def draw(self, width: int, height: int) -> list[Row]:
        app, browser = self.app, self.app.session.calendar
        top = [self._heading(width), *self._parked(width)]
        view = {"agenda": self.agenda.draw, "week": self.week.draw, "month": month.draw}[browser.view]
        if width < DETAILS_FROM[browser.view]:
            below = details.brief(app, width)
            top += [rule(width)] * (browser.view == "agenda")
            room = max(height - len(top) - max(len(below), details.BRIEF_ROWS), 1)
            return [*top, *_filled(view(browser, width, room), width, room), *below]
        side = min(width * 2 // 5, 72) if browser.view == "agenda" else 42
        left, room = width - side, max(height - len(top) - 1, 1)
        rows = _filled(view(browser, left, room), left, room)
        about = _filled([fit(row, side - 3) for row in details.in_full(app, side - 3)[:room]], side - 3, room)
        beside = [(*row, target(""), ("│ ", "rule"), *more, (" ", "")) for row, more in zip(rows, about, strict=True)]
        return [*top, (*rule(left), ("┬", "rule"), *rule(side - 1)), *beside]

    def _heading(self, width: int) -> Row:
        browser = self.app.session.calendar
        week, text = browser.week_of(browser.day), browser.schedule.text
        title = f"{browser.day:%B} {browser.day.year}"
        if browser.view == "week":
            title = f"{day_words(week[0], False)} – {day_words(week[-1])}"
        left: Row = target("command", "go-to-day"), (f" {title}", "title")
        left += (target("command", "filter"), (f"  with “{text}”", "flag")) if text else ()
        tabs: Row = ()
        for view in _VIEWS:
            key = "".join(self.app.keymap.keys_for(view)[:1])
            style = "resting title" if view == browser.view else "muted"
            tabs += target("command", view), (f" {key} {view.capitalize()} ", style)
        return fit((*left, target("")), width, "", (*tabs, (" ", "")) if width > width_of(tabs) + 20 else ())

    def _parked(self, width: int) -> list[Row]:
        if not (parked := self.app.session.calendar.parked):
            return []
        newest = parked[-1]
        what = "✗ Not saved" if newest.state == State.FAILED else "? Needs review"
        left = target("command", "parked"), (f" {what}: ", "error"), (f"{newest.title[:40]}. ", "bold")
        keys = offer(self.app.keymap, "calendar", {"parked": f"See all {len(parked):,}" if parked[1:] else "Mend"})
        return [fit((*left, (newest.reason[:400], "")), width, "panel", ((" ", ""), *keys))]


def _filled(rows: list[Row], width: int, height: int) -> list[Row]:
    """A grid has a least width, and is cut in a terminal that is narrower still."""
    rows = rows if width >= _NARROWEST else [fit(row, width) for row in rows]
    return [*rows, *[fit((), width)] * (height - len(rows))][:height]


class CalendarStatus(StatusLine):
    IS_ON_MAIL = False


class CalendarScreen(FullScreen):
    KEYS = "calendar"
    TITLES: ClassVar = {
        "down": "Down: the next event, or week",
        "up": "Up: the previous event, or week",
        "page-down": "On by a week, or a month",
        "page-up": "Back by a week, or a month",
        "open": "Show the event in full",
        "cancel": "Clear the filter, or go back",
    }

    def __init__(self, day: date | None = None, event: EventId | None = None) -> None:
        super().__init__()
        self._pane, self._has_loaded = CalendarPane(), False
        self.browser.schedule.start_afresh()
        self.browser.go_to(day, time(), event) if day else self.browser.go_to_now()

    @property
    def browser(self) -> CalendarBrowser:
        return self.app.session.calendar

    def compose(self) -> ComposeResult:
        yield self._pane
        yield from self.footer(CalendarStatus())

    def on_mount(self) -> None:
        self.set_interval(20, self.app.wake)  # For the mark at the present time.

    def redraw(self) -> None:
        self.browser.keep_up(self.app.browser.revision)
        if not self._has_loaded and self.browser.schedule.has(self.browser.day):
            self._has_loaded = True
            load_ahead(self.app)
        super().redraw()

    def hints(self) -> list[Hint]:
        item, view = self.browser.current, self.browser.view
        changing = "event-edit:Edit event-delete:Delete" if item and item.calendar.writable else ""
        step = "month" if view == "month" else "week"
        parts = [
            "cancel:Clear" if self.browser.schedule.text else "back:Back",
            *("open:Open" if item else "", "event-add:Add", changing, f"today:Today next-{step}:Next {step}"),
            f"go-to-day:Go to filter:Filter previous-{step}:Previous",
            "next-event:Next event" if view == "month" else "next-day:Next day",
            "rsvp:Answer with a comment" if item and item.answer else "",
            "undo:Undo palette:Commands",
        ]
        return self.hints_for(" ".join(filter(None, parts)))

    # Commands

    def handler(self, name: str) -> Callable[..., object] | None:
        name = (_IN_A_MONTH if self.browser.view == "month" else _ELSEWHERE).get(name, name)
        direction = -1 if name.startswith("previous") else 1
        if name in _VIEWS:
            return partial(setattr, self.browser, "view", name)
        if name in _DAYS:
            return partial(self._jump, partial(self.browser.move_by_days, _DAYS[name]), abs(_DAYS[name]) > 1)
        if name in ("next-month", "previous-month"):
            return partial(self._jump, partial(self.browser.move_by_months, direction))
        if name in ("next-event", "previous-event"):
            return partial(self._step, direction)
        return partial(self._act, name) if name in _ON_AN_EVENT else super().handler(name)

    def _jump(self, move: Callable[[], None], is_far: bool = True) -> None:
        move()
        if is_far:
            self._pane.agenda.start_at_cursor()

    def _step(self, direction: int) -> None:
        if not self.browser.move_by_event(direction):
            what = "match" if self.browser.schedule.text else "event"
            self.app.tell(f"No {'later' if direction > 0 else 'earlier'} {what} within a year.", seconds=2)

    def _act(self, name: str, *arguments: str) -> None:
        if item := self.browser.require():
            run_loaded(self.app, name, item, *arguments)
        else:
            self.app.tell(f"There is no event on this day. {self.app.keymap.key_for('event-add')} adds one.")

    def do_today(self) -> None:
        self._jump(self.browser.go_to_now)

    def do_go_to_day(self, typed: str = "") -> None:
        def choice(text: str) -> Choice:
            day = parse_nearest_day(text)
            return Choice(day_words(day), partial(self._jump, partial(self.browser.go_to, day, time())))

        if typed:
            choice(typed).pick()
        else:
            Menu("Go to a day", verb="Go", invent=choice, hint="fri, 14 March, in 3 weeks…").open(self.app)

    def do_filter(self, text: str = "") -> None:
        def to_a_match() -> None:
            if not (self.browser.require() or self.browser.move_by_event(1) or self.browser.move_by_event(-1)):
                self.app.tell("Nothing matches within a year of this day.")
            self._pane.agenda.start_at_cursor()

        def choice(typed: str) -> Choice:
            return Choice(f"Show only events with “{typed}”", partial(self.do_filter, typed))

        if text:
            self.browser.schedule.start_afresh(text)
            self.app.router.run_next([to_a_match])
        else:
            Menu("Filter", verb="Filter", invent=choice, hint="Words of a title, place, note or guest").open(self.app)

    def do_open(self) -> None:
        if self.browser.require() is None:
            return self.do_event_add()
        dialog = details.EventDialog.kept(self.app)
        dialog.top = 0
        dialog.open(self.app)

    def do_event_add(self, title: str = "") -> None:
        run_loaded(self.app, "event-add", self.browser.day, title)

    def do_parked(self) -> None:
        run_loaded(self.app, "parked")

    def do_undo(self, redo: bool = False) -> None:
        def await_it() -> None:
            self.browser.awaited = self.app.browser.revision

        self.app.router.run_next([await_it])
        reverse(self.app, redo=redo)

    def do_redo(self) -> None:
        self.do_undo(redo=True)

    def do_back(self) -> None:
        self.leave()

    def do_cancel(self) -> None:
        self.browser.schedule.start_afresh() if self.browser.schedule.text else self.leave()

    # The mouse

    def click_day(self, click: Pane.Clicked) -> None:
        self.browser.go_to(date.fromordinal(int(click.value)), time())
        if click.event.chain > 1:
            self.do_event_add()

    def click_hour(self, click: Pane.Clicked) -> None:
        ordinal, hour = map(int, click.value.split())
        self.browser.go_to(date.fromordinal(ordinal), time(hour))
        if click.event.chain > 1:
            run_loaded(self.app, "event-add", self.browser.day, "", hour)

    def click_event(self, click: Pane.Clicked) -> None:
        ordinal, event, key = click.value.split(" ", 2)
        browser, day = self.browser, date.fromordinal(int(ordinal))
        for item in [each for each in browser.schedule.on(day) if (each.event, each.key) == (int(event), key)]:
            again = (day, item) == (browser.day, browser.current)
            browser.choose(day, item)
            if again:
                self.app.run_next("open")

    def wheel(self, pane: Pane, rows: int) -> None:
        direction = 1 if rows > 0 else -1
        if self.browser.view == "week":
            self._pane.week.scroll(rows)
        elif self.browser.view == "month":
            self.browser.move_by_days(7 * direction)
        else:
            with suppress(NotYet):
                for _ in range(abs(rows)):
                    self.browser.move_by_event(direction)
