"""Choosing from a list by typing a part of a name, and typing an answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from shep_tui.dialogs.dialog import Dialog, plain
from shep_tui.dialogs.field import Field
from shep_tui.draw.cells import Row, fit, paragraph, target
from store.errors import ShepError
from store.query.folding import fold

if TYPE_CHECKING:
    from shep_tui.session import Session

MAX_ROWS = 14


class Choice(NamedTuple):
    label: str
    pick: Callable[[], object]
    note: str = ""
    also: str = ""  # Other words that find it.
    others: Mapping[str, Callable[[], object]] = {}  # What further keys do with it.
    tick: Callable[[], str] | None = None
    detail: str = ""  # Shown whole, below the list.


def closeness(typed: str, label: str, also: str) -> tuple[int, int] | None:
    """Lower is closer: the whole name, its start, a word's start, any part, then letters in order."""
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


class Picker(Dialog):
    def __init__(
        self,
        session: "Session",
        title: str,
        choices: Sequence[Choice],
        *,
        invent: Callable[[str], Choice | None] = lambda text: None,
        invented_first: bool = False,
        verbs: Sequence[tuple[str, str]] = (("Enter", "Choose"),),
        placeholder: str = "Type to filter",
        text: str = "",
        when_empty: str = "",
    ) -> None:
        """`invent` makes a further choice out of the typed text, such as a folder to create."""
        super().__init__(session, title)
        self.choices = list(choices)
        self.field = Field(text, placeholder)
        self.index = 0
        self._invent, self._invented_first, self._verbs = invent, invented_first, verbs
        self._when_empty, self._problem = when_empty, ""
        self._top = 0
        self.shown: list[Choice] = []
        self.filter()

    def filter(self) -> None:
        text = self.field.text.strip()
        typed = fold(text)
        ranked = [(closeness(typed, each.label, each.also) if typed else (0, 0), each) for each in self.choices]
        self.shown = [choice for _, choice in sorted((each for each in ranked if each[0]), key=lambda e: e[0] or ())]
        self.index, self._problem = 0, ""
        try:
            if text and (invented := self._invent(text)):
                self.shown.insert(0 if self._invented_first else len(self.shown), invented)
        except ShepError as error:
            self._problem = str(error)

    def hints(self) -> list[tuple[str, str]]:
        return [*self._verbs, *([("↑↓", "Move")] if self.choices else []), ("Esc", "Cancel")]

    def press(self, key: str, text: str) -> None:
        moves = {"down": 1, "ctrl+n": 1, "up": -1, "ctrl+p": -1, "pagedown": MAX_ROWS, "pageup": -MAX_ROWS}
        current = self.shown[self.index] if self.shown else None
        if key == "escape":
            self.session.dismiss()
        elif current and key in current.others:
            self._do(current.others[key])
        elif key == "enter":
            if current:
                self._do(current.pick)
        elif key in moves:
            self.scroll(moves[key])
        elif self.field.press(key, text):
            self.filter()

    def _do(self, work: Callable[[], object]) -> None:
        """A refusal leaves the picker open, with what was typed."""
        self.session.dialog = None
        try:
            work()
        except ShepError as error:
            self.session.dialog, self._problem = self, str(error)

    def click(self, choice: int) -> None:
        self.index = choice
        self.press("tab" if self.shown[choice].tick else "enter", "")

    def scroll(self, rows: int) -> None:
        self.index = max(0, min(self.index + rows, len(self.shown) - 1))

    def content(self, width: int, height: int) -> list[Row]:
        current = self.shown[self.index] if self.shown else None
        notes = paragraph(self._problem, width, "error") if self._problem else []
        if current and current.detail and not notes:
            notes = paragraph(current.detail, width, "accent")
        notes = [plain(row, width) for row in ((), *notes[: height // 2])] if notes else []
        room = max(1, min(MAX_ROWS, height - 2 - len(notes), len(self.choices) + (len(self.shown) > len(self.choices))))
        self._top = max(0, min(max(self._top, self.index + 1 - room), self.index, len(self.shown) - room))
        rows = []
        for index, choice in enumerate(self.shown[self._top : self._top + room], self._top):
            tick = (f"[{choice.tick()}] " if choice.tick else "", "accent")
            left = (target("choice", index), (" ", ""), tick, (choice.label[:300], ""))
            rows.append(
                fit(left, width, "cursor" if index == self.index else "surface", ((f" {choice.note} ", "muted"),))
            )
        if not rows and self.choices and not self._problem:
            rows.append(plain(((" Nothing matches", "muted"),), width))
        elif not rows and not self._problem and self._when_empty:
            rows.append(plain(((f" {self._when_empty}", "muted"),), width))
        more = len(self.shown) - self._top - room
        return [
            fit((("› ", "accent"), *self.field.pieces(width - 2)), width, "surface"),
            fit(
                (("─" * (width - 10 * (more > 0)), "rule"),),
                width,
                "surface",
                ((f"↓ {more:,} more" if more > 0 else "", "muted"),),
            ),
            *rows,
            *[plain((), width)] * (room - len(rows)),
            *notes,
        ]


def ask(
    session: "Session", title: str, verb: str, answer: Callable[[str], object], text: str = "", example: str = ""
) -> None:
    def invent(typed: str) -> Choice:
        return Choice(f"{verb} {typed}", lambda: answer(typed))

    session.dialog = Picker(session, title, [], invent=invent, verbs=[("Enter", verb)], placeholder=example, text=text)
