"""How an event looks in every view: its colour, its marks and its times."""

from datetime import date, datetime, timedelta

from shep_tui.model.calendar import CalendarBrowser
from shep_tui.themes import CALENDAR_COLOURS
from shep_tui.widgets.cells import Piece, Row, target
from store.calendar.records import Answer
from store.reader.agenda import Item
from store.reader.calendars import Calendar
from store.terms import Mark

ANSWER_MARKS = {
    Answer.YES: ("✓", "success"),
    Answer.MAYBE: ("~", "warning"),
    Answer.NO: ("✗", "muted"),
    Answer.NONE: ("●", "flag"),
}
_MARKS = {Mark.PENDING: ("↑", "muted"), Mark.KEPT: ("≠", "flag"), Mark.REVIEW: ("?", "error bold")}
_TITLE_STYLES: dict[Answer | None, str] = {Answer.NO: "muted strike", Answer.NONE: "bold", Answer.MAYBE: "italic"}
_NEAR_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}
LONGEST_TITLE = 300


def colour(browser: CalendarBrowser, calendar: Calendar) -> int:
    """The number of its styles, `calendar1` for text and `event1` for a background."""
    known = [each.id for each in browser.schedule.calendars]
    return (known.index(calendar.id) if calendar.id in known else 0) % CALENDAR_COLOURS + 1


def marks(item: Item) -> Row:
    found = [_MARKS[item.mark]] if item.mark in _MARKS else []
    return (*found, ANSWER_MARKS[item.answer]) if item.answer and item.answer != Answer.YES else tuple(found)


def title(item: Item) -> Piece:
    return item.title[:LONGEST_TITLE], _TITLE_STYLES.get(item.answer, "")


def label(browser: CalendarBrowser, item: Item, is_chosen: bool, time: str = "") -> Row:
    """For a cell of a grid. The chosen one has no colours of its own, which its background would swallow."""
    bar = ("▸" if is_chosen else "▎", f"calendar{colour(browser, item.calendar)}")
    pieces = bar, (f"{time} " * bool(time), "muted"), *marks(item), title(item)
    return tuple((text, "strike" * ("strike" in style)) for text, style in pieces) if is_chosen else pieces


def fills(item: Item, day: date) -> bool:
    return item.all_day or (item.start.date() < day and item.end.date() >= day + timedelta(1))


def is_over(item: Item, now: datetime) -> bool:
    return item.end < now


def near_day(day: date) -> str:
    return _NEAR_DAYS.get((day - date.today()).days, "")


def on_day(day: date) -> Piece:
    return target("day", day.toordinal())


def on_event(day: date, item: Item) -> Piece:
    return target("event", f"{day.toordinal()} {item.event} {item.key}")


def shares(width: int, count: int) -> list[int]:
    """Nearly equal parts that add up to the width."""
    return [width // count + (number < width % count) for number in range(count)]
