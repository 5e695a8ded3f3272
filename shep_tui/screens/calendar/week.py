"""The week: a column for each day, with whole days in a strip above the hours."""

import math
from datetime import date, datetime
from typing import NamedTuple

from shep_tui.model.calendar import CalendarBrowser
from shep_tui.screens.calendar import looks
from shep_tui.widgets.cells import Row, fit, target, wrap
from store.reader.agenda import Item

GUTTER = 6
NARROWEST = 4  # Of an event beside others. Those that do not fit are counted.
FIRST_HOUR = 8
_ROWS_AN_HOUR = ((40, 4), (22, 2), (0, 1))  # From each height on.
_DIVIDER = ("│", "rule")


class Block(NamedTuple):
    """An event's rows, counted from midnight, and its place among those that it overlaps."""

    item: Item
    top: int
    bottom: int
    lane: int


def clusters(items: list[Item], day: date, scale: int) -> list[list[Block]]:
    """Runs of events that overlap. Each event has the first lane that is free."""
    found: list[list[Block]] = []
    for item in items:
        start = item.start.hour * 60 + item.start.minute if item.start.date() == day else 0
        end = item.end.hour * 60 + item.end.minute if item.end.date() == day else 24 * 60
        top, running = start * scale // 60, found[-1] if found else []
        for at, block in enumerate(running):
            if block.top < top < block.bottom and block.item.end <= item.start:  # They share only a row, not a time.
                running[at] = block._replace(bottom=top)
        if not (taken := {block.lane for block in running if block.bottom > top}):
            found.append([])
        lane = next(lane for lane in range(len(taken) + 1) if lane not in taken)
        found[-1].append(Block(item, top, max(top + 1, math.ceil(end * scale / 60)), lane))
    return found


class WeekView:
    def __init__(self) -> None:
        self._hour = float(FIRST_HOUR)  # At the top.
        self._scale = 1
        self._followed: object = None  # The cursor, when it was last brought into sight.

    def scroll(self, rows: int) -> None:
        self._hour += rows / self._scale

    def draw(self, browser: CalendarBrowser, width: int, height: int) -> list[Row]:
        days, now, current = browser.week_of(browser.day), datetime.now(), browser.current
        items = {day: browser.schedule.on(day) for day in days}
        whole = {day: [each for each in items[day] if looks.fills(each, day)] for day in days}
        strip = min(max(map(len, whole.values())), max(height // 8, 1))
        self._scale = scale = next(rows for least, rows in _ROWS_AN_HOUR if height >= least)
        timed = {day: clusters([it for it in items[day] if not looks.fills(it, day)], day, scale) for day in days}
        rows = self._rows_in_sight(browser, timed[browser.day], max(height - 1 - strip, 1))
        now_row = (now.hour * 60 + now.minute) * scale // 60 if now.date() in days else None
        columns = [_gutter(rows, scale, strip, now, now_row)]
        for day, share in zip(days, looks.shares(max(width - GUTTER, 21), 7), strict=True):
            column = _Column(browser, day, current if day == browser.day else None, share)
            cells = [
                column.heading(timed[day], rows),
                *column.strip(whole[day], strip),
                *column.hours(timed[day], rows, scale, now_row if day == now.date() else None),
            ]
            columns.append([(looks.on_day(day), *cell) for cell in cells])
        return [sum(cells, ()) for cells in zip(*columns, strict=True)]

    def _rows_in_sight(self, browser: CalendarBrowser, timed: list[list[Block]], height: int) -> range:
        top, current = round(self._hour * self._scale), browser.current
        if self._followed != (cursor := (browser.day, current and (current.event, current.start), height)):
            if self._followed is None and browser.day == date.today():  # It opens with the present time in sight.
                hour = datetime.now().hour
                top = min(max(top, (hour + 2) * self._scale - height), hour * self._scale)
            self._followed = cursor
            for block in (block for cluster in timed for block in cluster if block.item == current):
                top = min(max(top, block.bottom - height), block.top)
        top = max(0, min(top, 24 * self._scale - height))
        self._hour = top / self._scale
        return range(top, min(top + height, 24 * self._scale))


def _gutter(rows: range, scale: int, strip: int, now: datetime, now_row: int | None) -> list[Row]:
    def time(row: int) -> Row:
        if row == now_row:
            return ((f"{now:%H:%M}▸", "error bold"),)
        return ((f"{row // scale:02}:00" if row % scale == 0 else "", "muted"),)

    return [fit(each, GUTTER) for each in (*[()] * (1 + strip), *map(time, rows))]


class _Column(NamedTuple):
    browser: CalendarBrowser
    day: date
    chosen: Item | None
    width: int

    def heading(self, timed: list[list[Block]], rows: range) -> Row:
        """With an arrow if there are events above or below the hours in sight."""
        blocks = [block for cluster in timed for block in cluster]
        above, below = any(it.bottom <= rows.start for it in blocks), any(it.top >= rows.stop for it in blocks)
        name = f" {self.day:%a} {self.day.day}" if self.width > 8 else f"{self.day.day}"
        style, base = "title" if self.day == date.today() else "soft", "cursor" * (self.day == self.browser.day)
        arrows = (("▴" * above + "▾" * below, "flag"),)
        return _DIVIDER, *fit(((name, style),), self.width - 1, base or "surface", arrows)

    def strip(self, items: list[Item], height: int) -> list[Row]:
        first = max(items.index(self.chosen) + 1 - height, 0) if self.chosen in items else 0
        shown, more = items[first : first + height], len(items) - height
        cells = [
            self._cell(item, self._label(item), self.width, f"+{more}" * (more > 0 and item is shown[-1]))
            for item in shown
        ]
        return cells + [(_DIVIDER, *fit((), self.width - 1, "surface"))] * (height - len(cells))

    def hours(self, timed: list[list[Block]], rows: range, scale: int, now_row: int | None) -> list[Row]:
        def free(row: int, width: int, lane: int = 0) -> Row:
            """An event's bar takes the place of the line between two days."""
            line = "─" if row == now_row else "┈" if scale > 1 and row % scale == 0 else " "
            click = target("hour", f"{self.day.toordinal()} {row // scale}")
            return click, *[_DIVIDER] * (not lane), (line * (width - (not lane)), "error" if row == now_row else "rule")

        cells = {row: free(row, self.width) for row in rows}
        for cluster in timed:
            lanes = max(block.lane for block in cluster) + 1
            widths = looks.shares(self.width, min(lanes, max(self.width // NARROWEST, 1)))
            first = max(next((it.lane for it in cluster if it.item == self.chosen), 0) + 1 - len(widths), 0)
            for row in range(max(cluster[0].top, rows.start), min(max(it.bottom for it in cluster), rows.stop)):
                here = {block.lane - first: block for block in cluster if block.top <= row < block.bottom}
                hidden = sum(not 0 <= lane < len(widths) for lane in here)
                cells[row] = ()
                for lane, width in enumerate(widths):
                    more = "+" * (hidden > 0 and lane == len(widths) - 1)
                    if block := here.get(lane):
                        lines = self._lines(block, width, block.bottom - max(block.top, rows.start))
                        cells[row] += self._cell(block.item, lines[row - max(block.top, rows.start)], width, more)
                    else:
                        cells[row] += (*free(row, width - len(more), lane), (more, "flag"))
        return list(cells.values())

    def _label(self, item: Item) -> Row:
        return looks.label(self.browser, item, item == self.chosen)

    def _lines(self, block: Block, width: int, height: int) -> list[Row]:
        """The title, wrapped if there is room, and then the times and the place."""
        item = block.item
        bar, *name = self._label(item)
        lines = list(wrap(tuple(name), width - 1)) if height > 1 and width > 2 * NARROWEST else [tuple(name)]
        lines = [line for line in lines if any(text for text, _ in line)]
        if len(lines) > height:
            lines[height - 1] += (("…", ""),)
        times, style = item.hours_on(self.day).strip(), "" if item == self.chosen else "muted"
        times = times if len(times) < width else times[:5] * (width > 5)
        lines += [((text[:200], style),) for text in (times, item.details.location * (width > 8)) if text]
        padded = (*lines, *[()] * height)[:height]
        return [(("▎", bar[1]) if at else bar, *line) for at, line in enumerate(padded)]

    def _cell(self, item: Item, pieces: Row, width: int, more: str) -> Row:
        base = "button" if item == self.chosen else f"event{looks.colour(self.browser, item.calendar)}"
        return fit((looks.on_event(self.day, item), *pieces), width, base, ((more, "bold"),) if more else ())
