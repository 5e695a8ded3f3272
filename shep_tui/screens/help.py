"""The help: a screen's commands with the keys that they have now, in as many columns as fit."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import zip_longest

from textual.widget import Widget

from shep_tui.keys.keymap import Keymap
from shep_tui.keys.registry import COMMANDS, SECTIONS
from shep_tui.widgets.cells import Row, fit, paragraph
from shep_tui.widgets.dialog import BOX_ROWS, Dialog
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Pane, Text

COLUMN = 58
BASICS = "down up open back archive trash undo select move search go compose reply reply-all activity palette"
LEGEND = [
    ("●", "Unread"),
    ("★  ↩  ⊕", "Flagged, answered, has an attachment"),
    ("↑", "Changed here, and not yet on the server"),
    ("≠", "Kept on this device only"),
    ("?", "Result unknown: see Activity"),
]


class Help(Dialog):
    def __init__(self, screen: str, titles: Mapping[str, str]) -> None:
        """`titles` has what each command does on that screen."""
        super().__init__("Keys", (3 if screen == "mail" else 1) * COLUMN + 6)
        self._columns = cache(partial(_columns, self.app.keymap, screen, titles))
        self._top = 0

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    @property
    def _room(self) -> int:
        return max(self.app.size.height - BOX_ROWS, 1)

    def _rows(self, width: int) -> list[Row]:
        notice = paragraph(self.app.notice, width, "accent")
        rows = [*notice, *[()] * bool(notice), *self._columns(width)]
        self._top = max(0, min(self._top, len(rows) - self._room))
        seen = (self._top + self._room) * 100 // len(rows)
        self.retitle("Keys" if len(rows) <= self._room else f"Keys · {seen}%")
        return rows[self._top : self._top + self._room]

    def hints(self) -> list[Hint]:
        return [Hint("↑↓", "Scroll"), Hint.of_keys(["space"], "Next page"), *super().hints()]

    def intercept(self, key: str) -> bool:
        moves = {"down": 1, "up": -1, "page-down": self._room, "page-up": -self._room, "first": -999, "last": 999}
        name = self.app.keymap.bindings["mail"].get((key,), ("",))[0]
        if name in moves:
            self._top = max(self._top + moves[name], 0)
            return True
        return super().intercept("escape" if key == "enter" or name in ("back", "help") else key)

    def wheel(self, pane: Pane, rows: int) -> None:
        self._top += rows


def _columns(keymap: Keymap, screen: str, titles: Mapping[str, str], width: int) -> list[Row]:
    def line(name: str) -> tuple[str, str]:
        home = screen if screen in COMMANDS[name].screens else ""
        return " ".join(keymap.keys_for(name, home)[:2]) or keymap.key_for(name, home), titles[name]

    count, is_mail = max(1, width // COLUMN), screen == "mail"
    sections = {"The basics": [line(name) for name in BASICS.split()]} if is_mail and count < 3 else {}
    for heading, commands in sorted(SECTIONS.items(), key=lambda section: screen not in section[1][0].on):
        sections[heading] = [line(each.name) for each in commands if is_mail or screen in each.screens]
    sections["Sequences"] = [(key, ", ".join(lines)) for key, lines in keymap.macros(screen)]
    sections["Marks"] = LEGEND if is_mail else []
    columns: list[list[Row]] = [[] for _ in range(count)]
    for heading, lines in sections.items():
        if lines:
            column = min(columns, key=len)
            column += [*[()] * bool(column), ((heading, "flag bold"),)]
            column += [((f"{keys:<17} ", "key"), (title, "")) for keys, title in lines]
    return [sum((fit(part or (), width // count) for part in parts), ()) for parts in zip_longest(*columns)]
