"""The chosen event: in two lines below a narrow calendar, beside a wide one, and in full in a dialog."""

from collections.abc import Iterable
from functools import partial

from textual.widget import Widget

from shep_tui.app import ShepApp
from shep_tui.screens.calendar import looks
from shep_tui.widgets.cells import Row, fit, lines_of, rule, width_of, wrap
from shep_tui.widgets.dialog import BOX_ROWS, Dialog
from shep_tui.widgets.invitation import answer_keys, offer
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.pane import Pane, Text
from store.calendar.days import day_words
from store.calendar.records import Answer
from store.reader.agenda import Item
from store.terms import Mark

BRIEF_ROWS = 3
_LABEL = 10
_MOST_GUESTS, _MOST_NOTE_LINES = 200, 500
_ANSWERS = {Answer.YES: "Accepted", Answer.MAYBE: "Maybe", Answer.NO: "Declined", Answer.NONE: "Not answered"}
_STANDINGS = {
    Mark.PENDING: ("↑ Changed here, and waits for a sync", "muted"),
    Mark.REVIEW: ("? The server's result is unknown", "error"),
}
_PASSED_ON = ("event-edit", "event-delete", "rsvp", "rsvp-yes", "rsvp-maybe", "rsvp-no")
_SCROLLS = {"down": 1, "up": -1, "page-down": 10, "page-up": -10}


def _answering(app: ShepApp, item: Item, width: int) -> list[Row]:
    if item.answer is None or item.details.organizer is None or not item.calendar.writable:
        return []
    return answer_keys(app.keymap, "calendar", item.details.organizer.address, width, item.details.repeats)


def _free_day(app: ShepApp) -> list[Row]:
    browser = app.session.calendar
    if browser.schedule.is_unreadable:
        return [(("The calendar could not be read.", "error"),)]
    if not browser.schedule.has(browser.day):
        return []
    what = "Nothing matches" if browser.schedule.text else "Nothing planned"
    keys = offer(app.keymap, "calendar", {"event-add": "Add an event", "go-to-day": "Go to a day"})
    return [((f"{what} on {day_words(browser.day)}", "muted"),), keys]


def brief(app: ShepApp, width: int) -> list[Row]:
    browser, room = app.session.calendar, width - 2
    if (item := browser.current) is None:
        return [rule(width), *(fit(((" ", ""), *row), width) for row in _free_day(app))]
    marks, when = looks.marks(item), ((f"  {item.when} ", "soft"),)
    name: Row = (" ", ""), *marks, (" " * bool(marks), ""), (looks.title(item)[0], "bold")
    answering = _answering(app, item, room)  # It takes the line that has the place.
    place = (f"  {item.details.location[:200]}" * bool(answering and item.details.location), "muted")
    first = fit((*name, place), width, "", fit(when, min(width_of(when), width - min(width_of(name), width // 3))))
    guests = ", ".join(each.name or each.address for each in item.details.guests[:12])
    facts = item.details.location[:200], browser.facts(item).get("Repeats"), guests, item.details.notes[:200]
    home = (item.calendar.label, f"calendar{looks.colour(browser, item.calendar)}")
    about = answering or [(home, *((f" · {each}", "muted") for each in facts if each))]
    return [rule(width), first, *(fit(((" ", ""), *row), width) for row in about)]


def in_full(app: ShepApp, width: int) -> list[Row]:
    browser = app.session.calendar
    if (item := browser.current) is None:
        return [row for line in _free_day(app) for row in wrap(line, width)]
    details, facts = item.details, browser.facts(item)
    guests = [(_mark(each.answer), (str(each)[:200], "")) for each in details.guests[:_MOST_GUESTS]]
    named: dict[str, list[Row]] = {
        "Repeats": lines_of(facts.get("Repeats", "…" * details.repeats)),
        "Where": lines_of(details.location)[:5],
        "Calendar": [
            (
                (item.calendar.label, f"calendar{looks.colour(browser, item.calendar)}"),
                (" (read-only)" * (not item.calendar.writable), "muted"),
            )
        ],
        "Remind": lines_of(facts.get("Reminders", "")),
        "Organizer": lines_of(str(details.organizer or "")),
        "You": [(_mark(item.answer), (_ANSWERS[item.answer], ""))] if item.answer else [],
        "Guests": [
            *guests,
            *lines_of(f"and {len(details.guests) - len(guests):,} more" * (len(details.guests) > len(guests))),
        ],
        "Link": lines_of(details.url, "link"),
        "Note": lines_of(details.caveat, "warning"),
    }
    rows = [*wrap(((item.title[: looks.LONGEST_TITLE], "bold"),), width), *wrap(((item.when, "soft"),), width)]
    rows += [(_STANDINGS[item.mark],)] if item.mark in _STANDINGS else []
    for parked in (each for each in browser.parked if each.event == item.event):
        rows += wrap(((f"A change is parked: {parked.reason[:400]}", "error"),), width)
    rows += [(), *keys] if (keys := _answering(app, item, width)) else []
    rows.append(())
    for label, values in named.items():
        lines = (row for value in values for row in wrap(value, width - _LABEL))
        rows += [((f"{'' if at else label:{_LABEL}}", "muted"), *line) for at, line in enumerate(lines)]
    notes = [row for line in lines_of(details.notes[:50_000])[:_MOST_NOTE_LINES] for row in wrap(line, width)]
    return [*rows, rule(width), *notes] if notes else rows


def _mark(answer: Answer) -> tuple[str, str]:
    sign, style = looks.ANSWER_MARKS[answer]
    return f"{sign} ", style


class EventDialog(Dialog):
    """All about the chosen event. The calendar's keys for an event work in it."""

    def __init__(self) -> None:
        super().__init__("Event", 78)
        self.top = 0

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    def _rows(self, width: int) -> list[Row]:
        rows, room = in_full(self.app, width), max(self.app.size.height - BOX_ROWS, 2)
        self.top = max(0, min(self.top, len(rows) - room))
        more = len(rows) - self.top - room
        last = [fit((), width, "", ((f"↓ {more + 1:,} more", "muted"),))] if more > 0 else []
        return [*rows[self.top : self.top + room - len(last)], *last]

    def hints(self) -> list[Hint]:
        item, key = self.app.session.calendar.current, partial(self.app.keymap.key_for, screen="calendar")
        names = {"event-edit": "Edit", "event-delete": "Delete"} if item and item.calendar.writable else {}
        names |= {"rsvp": "Answer with a comment"} if names and item and item.answer else {}
        passed_on = [self.hint(name, text)._replace(label=key(name)) for name, text in names.items()]
        return [*passed_on, fixed("escape", "Close", self.leave)]

    def intercept(self, key: str) -> bool:
        name = self.app.keymap.bindings["calendar"].get((key,), ("",))[0]
        if name in _PASSED_ON:
            self._pass_on(name)
        self.top += _SCROLLS.get(name, 0)
        return name in (*_PASSED_ON, *_SCROLLS) or super().intercept(
            "escape" if name in ("back", "open", "cancel") else key
        )

    def _pass_on(self, name: str) -> None:
        self.answer(partial(self.app.run_next, name))

    def click_command(self, click: Pane.Clicked) -> None:
        self._pass_on(click.value)

    def wheel(self, pane: Pane, rows: int) -> None:
        self.top += rows
