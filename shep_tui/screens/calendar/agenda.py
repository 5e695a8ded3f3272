"""The agenda: the days that have events, one below another."""

from collections.abc import Iterator
from datetime import date, datetime
from heapq import merge
from itertools import groupby, islice
from typing import NamedTuple

from shep_tui.model.calendar import CalendarBrowser
from shep_tui.screens.calendar import looks
from shep_tui.widgets.cells import Row, fit, rule, width_of
from store.calendar.days import day_words
from store.reader.agenda import Item

_NAMES_FROM = 70  # The width from which a row names its calendar.


class _Line(NamedTuple):
    day: date
    number: int  # -1 for the day's heading.
    item: Item | None = None


class AgendaView:
    def __init__(self) -> None:
        self._top: tuple[date, int] | None = None

    def start_at_cursor(self) -> None:
        self._top = None

    def draw(self, browser: CalendarBrowser, width: int, height: int) -> list[Row]:
        current, own = browser.current, _lines_of(browser, browser.day)
        before = list(islice(_beyond(browser, -1), height))[::-1]
        lines = [*before, *own, *islice(_beyond(browser, 1), height)]
        cursor = len(before) + next(at for at, line in enumerate(own) if line.number >= 0 and line.item == current)
        kept = (at for at, line in enumerate(lines) if self._top and line[:2] >= self._top)
        top = next(kept, len(before)) if self._top and self._top >= lines[0][:2] else len(before)
        top = max(min(top, cursor - 1), cursor + 1 + (height > 4) - height, 0)
        self._top, now = lines[top][:2], datetime.now().astimezone()
        shown = lines[top : top + height]
        if cursor > top:  # The first line says which day those below it are of.
            shown[0] = shown[0] if shown[1:] and shown[1].number < 0 else _Line(shown[0].day, -1)
        return [_row(browser, line, at == cursor, now, width) for at, line in enumerate(shown, top)]


def _lines_of(browser: CalendarBrowser, day: date) -> list[_Line]:
    items = [_Line(day, number, item) for number, item in enumerate(browser.schedule.on(day))]
    return [_Line(day, -1), *(items or [_Line(day, 0)])]


def _beyond(browser: CalendarBrowser, direction: int) -> Iterator[_Line]:
    """The lines after the cursor's day or before it, nearest first. Today is listed even if it is free."""
    schedule, today = browser.schedule, date.today()
    is_listed = (today - browser.day).days * direction > 0 and schedule.has(today) and not schedule.text
    for day, _ in groupby(
        merge(schedule.busy_days(browser.day, direction), [today] * is_listed, reverse=direction < 0)
    ):
        yield from _lines_of(browser, day)[::direction]


def _row(browser: CalendarBrowser, line: _Line, is_cursor: bool, now: datetime, width: int) -> Row:
    day, number, item = line
    if number < 0:
        style, near = "title" if day == now.date() else "bold", looks.near_day(day)
        words = (f" {day_words(day, day.year != now.year)} ", style), (f"{near} " * bool(near), "accent")
        return fit((looks.on_day(day), *words, *rule(max(width - width_of(words) - 1, 0))), width)
    edge, base = ("▎" if is_cursor else " ", "accent"), "cursor" * is_cursor
    if item is None:
        nothing = "Nothing matches" if browser.schedule.text else "Nothing planned"
        return fit((looks.on_day(day), edge, (f"  {nothing}" * browser.schedule.has(day), "muted")), width, base)
    is_now, is_over = item.start <= now < item.end and not item.all_day, looks.is_over(item, now)
    colour, (text, style) = f"calendar{looks.colour(browser, item.calendar)}", looks.title(item)
    left = (
        *(looks.on_event(day, item), edge, ("▸ " if is_now and day == now.date() else "  ", "error")),
        (f"{item.hours_on(day):11}", "muted" if is_over else "soft"),
        *fit((), 3, "", looks.marks(item)),
        *((" ▎", colour), (text, f"{'muted' * is_over} {style}"), (" ↻" * item.details.repeats, "muted")),
        (f"  {item.details.location[:200]}" * bool(item.details.location), "muted"),
    )
    is_named = width >= _NAMES_FROM and len(browser.schedule.calendars) > 1
    name = ((item.calendar.label, colour),)
    right = ((" ", ""), *fit(name, min(width_of(name), width // 6)), (" ", "")) if is_named else ()
    return fit(left, width, base, right)
