"""The month: a cell for each day, with as many of its events as fit."""

from datetime import date, timedelta

from shep_tui.model.calendar import CalendarBrowser
from shep_tui.model.schedule import first_of, month_of
from shep_tui.screens.calendar import looks
from shep_tui.widgets.cells import Row, fit, width_of

_TIMES_FROM = 18  # The width of a cell from which it has times too.


def draw(browser: CalendarBrowser, width: int, height: int) -> list[Row]:
    month = month_of(browser.day)
    start = browser.week_of(first_of(month))[0]
    weeks = [browser.week_of(start + timedelta(at)) for at in range(0, (first_of(month + 1) - start).days, 7)]
    widths = looks.shares(max(width + 1, 21), 7)
    names = (fit(((f" {day:%a}", "soft"),), share) for day, share in zip(weeks[0], widths, strict=True))
    rows = [fit(sum(names, ())[:-1], width, "surface")]
    for week, tall in zip(weeks, looks.shares(max(height - 1, len(weeks)), len(weeks)), strict=True):
        cells = [_cell(browser, day, share - 1, tall) for day, share in zip(week, widths, strict=True)]
        for y, parts in enumerate(zip(*cells, strict=True)):
            divider = ("│" if y else "┬" if week is weeks[0] else "┼", "rule")
            rows.append(tuple(piece for part in parts for piece in (divider, *part))[1:])
    return rows


def _cell(browser: CalendarBrowser, day: date, width: int, height: int) -> list[Row]:
    items, is_cursor = browser.schedule.on(day), day == browser.day
    chosen, base = browser.current if is_cursor else None, "cursor" * is_cursor
    first = max(items.index(chosen) + 2 - height, 0) if chosen else 0
    shown = items[first : first + height - 1]
    style = "button" if day == date.today() else "bold" if day.month == browser.day.month else "muted"
    number = ((f" {day.day}{f' {day:%b}' * (day.day == 1 and width > 9)} ", style),)
    more = ((f"+{len(items) - len(shown)}" * (len(items) > len(shown)), "flag"),)
    line = ((" " if is_cursor else "─") * max(width - width_of(number + more), 0), "rule")
    rows = [fit((looks.on_day(day), *number, line, *more), width, base)]
    for item in shown:
        is_whole = looks.fills(item, day)
        time = f"{item.start:%H:%M}" if width >= _TIMES_FROM and not is_whole and item.start.date() == day else ""
        own = "button" if item == chosen else f"event{looks.colour(browser, item.calendar)}" if is_whole else base
        own += " muted" * (day.month != browser.day.month)
        rows.append(fit((looks.on_event(day, item), *looks.label(browser, item, item == chosen, time)), width, own))
    return rows + [fit((looks.on_day(day),), width, base)] * (height - len(rows))
