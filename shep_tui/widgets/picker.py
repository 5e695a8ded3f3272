"""The dialog for choosing from a list by typing a part of a name, and for typing an answer."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from textual.widget import Widget

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task, Typed
from shep_tui.lanes import Then
from shep_tui.widgets.cells import Row, fit, paragraph, rule
from shep_tui.widgets.dialog import BOX_COLUMNS, BOX_ROWS, Dialog
from shep_tui.widgets.fields import Field, FormRow
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.pane import Pane, Text
from shep_tui.widgets.row_list import Cell, Line, RowList, remark
from shep_tui.widgets.screen import HEIGHTS
from shep_tui.words import long_date
from store.errors import ShepError
from store.query.dates import parse_when
from store.query.folding import fold

USUAL_ROWS = 14  # A tall terminal gives the list half of its height.
MAX_CHARACTERS = 2000
_MOVES = {"down": 1, "ctrl+n": 1, "up": -1, "ctrl+p": -1, "pagedown": USUAL_ROWS, "pageup": -USUAL_ROWS}


class Choice(NamedTuple):
    label: str
    pick: Task
    note: str = ""
    also: str = ""  # Other words that find it.
    on_tab: Task | None = None
    detail: str = ""  # Shown whole, below the list.
    id: str = ""  # What keeps the cursor on it when a `Source` gives more.


Source = Callable[[str, Callable[[Sequence[Choice], bool], None]], None]
"""Looks up the choices for a text, where there are too many to give at once. It may later call back again with True."""


class Menu(NamedTuple):
    """What a picker offers."""

    title: str
    choices: Sequence[Choice] = ()
    verb: str = "Choose"  # What Enter does.
    tab_verb: str = ""
    invent: Callable[[str], Choice | None] | None = None  # Makes a further choice out of the typed text.
    invented_first: bool = False
    ticked: set[str] | None = None  # The labels that have a tick, if Tab ticks a choice.
    hint: str = "Type to filter"
    when_empty: str = ""
    width: int = 68
    source: Source | None = None  # In place of `choices`.
    rows: int = USUAL_ROWS  # For the choices of a source.

    def open(self, app: ShepApp, text: str = "", problem: str = "") -> None:
        Picker.kept(app).offer(self, text, problem)


class Picker(Dialog):
    """A field above the choices that match its text. `Menu.open` shows it."""

    VERTICAL_BREAKPOINTS = HEIGHTS

    def __init__(self) -> None:
        super().__init__()
        self._menu, self._text, self._problem = Menu(""), "", ""
        self._field, self._list = Field(most=MAX_CHARACTERS), RowList(base="surface")
        self._shown: list[Choice] = []
        self._room = 0
        self._searching = False  # The menu's source has yet to answer.

    def offer(self, menu: Menu, text: str, problem: str) -> None:
        self._menu, self._text, self._problem = menu, text, problem
        self._shown, self._searching = [], False
        self._list.show([])
        self._field.placeholder, self.box.styles.width = menu.hint, menu.width
        self.retitle(menu.title)
        self.open(self.app)
        if self.is_mounted:
            self.on_mount()

    def contents(self) -> Iterable[Widget]:
        yield FormRow("›", self._field, base="surface")
        yield Text(self._divider, base="surface")
        yield self._list
        yield Text(self._notes, base="surface")

    def on_mount(self) -> None:
        self._field.fill(self._text)
        self.set_focus(self._field, scroll_visible=False)
        self._filter(self._problem)

    @property
    def _current(self) -> Choice | None:
        return None if self._list.index is None else self._shown[self._list.index]

    def _filter(self, problem: str = "") -> None:
        menu, text = self._menu, self._field.value.strip()
        if menu.source:
            self._problem, self._searching = problem, True
            return menu.source(text, partial(self._found, menu))
        typed = fold(text)
        ranked = [(closeness(typed, each.label, each.also) if typed else (0, 0), each) for each in menu.choices]
        self._shown = [choice for _, choice in sorted((each for each in ranked if each[0]), key=lambda e: e[0] or ())]
        self._problem = problem
        try:
            if text and menu.invent and (invented := menu.invent(text)):
                self._shown.insert(0 if menu.invented_first else len(self._shown), invented)
        except ShepError as error:
            self._problem = str(error)
        nothing = remark("Nothing matches" if menu.choices and not self._problem else "")
        self._list.show(self._lines() or [nothing], afresh=True)

    def _found(self, menu: Menu, choices: Sequence[Choice], are_more: bool) -> None:
        if menu is self._menu:
            self._shown, self._searching = list(choices), False
            self._list.show(self._lines() or [remark("Nothing matches")], afresh=not are_more)

    def must_wait(self, typed: Typed) -> bool:
        return self._searching and (typed.key == "enter" or typed.key in _MOVES)

    def _lines(self) -> list[Line]:
        ticked, lines = self._menu.ticked, []
        for number, choice in enumerate(self._shown):
            tick = [] if ticked is None else [Cell("[✓]" if choice.label in ticked else "[ ]", 3, "accent")]
            note = [Cell(choice.note, min(cell_len(choice.note), 36), "muted")] if choice.note else []
            lines.append(Line(choice.id or str(number), [*tick, Cell(choice.label), *note]))
        return lines

    def redraw(self) -> None:
        # The list keeps its height while it is filtered, so that the box does not jump.
        wanted = self._menu.rows if self._menu.source else max(len(self._menu.choices), len(self._shown))
        free = (
            self.app.size.height
            - BOX_ROWS
            - (0 if self.has_class("short") else 4)
            - len(self._notes(self._menu.width - BOX_COLUMNS))
        )
        if (room := max(1, min(max(USUAL_ROWS, self.app.size.height // 2), free, wanted))) != self._room:
            self._room = self._list.styles.height = room
        super().redraw()

    def _divider(self, width: int) -> list[Row]:
        more = len(self._shown) - max(self._list.top + self._room, (self._list.index or 0) + 1)
        note: Row = ((f" ↓ {more:,} more", "muted"),) if more > 0 else ()
        return [fit(rule(width - sum(len(text) for text, _ in note)), width, "", note)]

    def _notes(self, width: int) -> list[Row]:
        detail = (self._current.detail, "accent") if self._current else (self._menu.when_empty, "muted")
        rows = paragraph(self._problem, width, "error") or paragraph(detail[0], width, detail[1])
        return [(), *rows[: self.app.size.height // 3]] if rows else []

    def hints(self) -> list[Hint]:
        menu, current = self._menu, self._current
        pick, on_tab = (current.pick, current.on_tab) if current else (None, None)
        tab = partial(self._choose, on_tab) if menu.ticked is None else self._tick
        return [
            fixed("enter", menu.verb, partial(self._choose, pick)),
            *([fixed("tab", menu.tab_verb, tab)] if menu.tab_verb else []),
            *([Hint("↑↓", "Move")] if menu.choices or menu.source else []),
            fixed("escape", "Cancel", self.leave),
        ]

    def intercept(self, key: str) -> bool:
        if key in _MOVES:
            self._list.move(_MOVES[key])
        return key in _MOVES or super().intercept(key)

    def _tick(self) -> None:
        if (current := self._current) and (ticked := self._menu.ticked) is not None:
            ticked ^= {current.label}
            self._list.show(self._lines())
            if self._field.value:
                self._field.fill("")
                self._filter()

    async def edit(self, typed: Typed) -> None:
        before = self._field.value
        await super().edit(typed)
        if self._field.value != before:
            self._filter()

    def _choose(self, work: Task | None) -> None:
        app, menu, text = self.app, self._menu, self._field.value

        def attempt(work: Task) -> None:
            try:
                work()
            except ShepError as error:  # A refusal brings the picker back, with what was typed.
                menu.open(app, text, str(error))

        if work:
            self.answer(partial(attempt, work))

    def click_line(self, click: Pane.Clicked) -> None:
        self._list.point_at(click.value)
        self.intercept("enter" if self._menu.ticked is None else "tab")

    def wheel(self, pane: Pane, rows: int) -> None:
        self._list.move(rows)


def closeness(typed: str, label: str, also: str) -> tuple[int, int] | None:
    """How well typed text matches a choice, lower being closer, or None if it does not.

    The order is the whole name, its start, a word's start, any part, then letters in order.
    """
    label, also = fold(label[:300]), fold(also)
    if typed in (label, also):
        return 0, 0
    for rank, text in ((1, label), (2, also), (3, label.rpartition("/")[2])):
        if text.startswith(typed):
            return rank, len(label)
    whole = f"{label} {also}"
    if all(word in whole for word in typed.split()):
        return 4 if f" {typed}" in whole.replace("/", " ") else 5, len(label)
    letters = iter(label)
    return (6, len(label)) if all(letter in letters for letter in typed.replace(" ", "")) else None


def ask(app: ShepApp, title: str, verb: str, then: Then[str], text: str = "", example: str = "") -> None:
    """Asks for a line of text."""
    menu = Menu(title, verb=verb, invent=lambda typed: Choice(f"{verb} {typed}", partial(then, typed)), hint=example)
    menu.open(app, text)


def ask_which(app: ShepApp, title: str, names: Sequence[str], then: Then[str]) -> None:
    """Asks which of these is meant, unless there is just one."""
    if len(names) == 1:
        then(names[0])
    else:
        Menu(title, [Choice(name, partial(then, name)) for name in names]).open(app)


def ask_when(app: ShepApp, title: str, then: Then[float], usual: Sequence[str] = (), note: str = "") -> None:
    """Asks for a time to come, and shows how it is understood."""

    def choice(text: str) -> Choice:
        moment = parse_when(text)
        return Choice(text.capitalize(), partial(then, moment), long_date(moment))

    def invent(text: str) -> Choice | None:
        return None if any(each.startswith(text.lower()) for each in usual) else choice(text)

    choices = [choice(each) for each in sorted(usual, key=parse_when)]
    hint = "fri 9am, in 2 hours, 14 March…"
    Menu(title, choices, invent=invent, invented_first=True, hint=hint, when_empty=note).open(app)


def ask_template(app: ShepApp, name: str, then: Then[str]) -> None:
    """Asks which template is meant, unless `name` is one."""
    known = app.store.config.templates
    if name in known:
        then(name)
        return
    choices = [Choice(each, partial(then, each), detail=text[:300]) for each, text in known.items()]
    Menu("Template", choices, "Use", when_empty="" if known else "The config has no [templates] yet.").open(app, name)
