"""The mail screen's help: every command, with the keys that it has now."""

from collections.abc import Iterable
from functools import lru_cache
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
    def __init__(self) -> None:
        super().__init__("Keys", 3 * COLUMN + 6)
        self._top = 0

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    @property
    def _room(self) -> int:
        return max(self.app.size.height - BOX_ROWS, 1)

    def _rows(self, width: int) -> list[Row]:
        notice = paragraph(self.app.notice or "", width, "accent")
        rows = [*notice, *[()] * bool(notice), *_columns(self.app.keymap, width)]
        self._top = max(0, min(self._top, len(rows) - self._room))
        seen = (self._top + self._room) * 100 // len(rows)
        self.retitle("Keys" if len(rows) <= self._room else f"Keys · {seen}%")
        return rows[self._top : self._top + self._room]

    def hints(self) -> list[Hint]:
        return [Hint("↑↓", "Scroll"), Hint.of_key("space", "Next page"), *super().hints()]

    def intercept(self, key: str) -> bool:
        moves = {"down": 1, "up": -1, "page-down": self._room, "page-up": -self._room, "first": -999, "last": 999}
        name = self.app.keymap.bindings["mail"].get((key,), ("",))[0]
        if name in moves:
            self._top = max(self._top + moves[name], 0)
            return True
        return super().intercept("escape" if key == "enter" or name in ("back", "help") else key)

    def wheel(self, pane: Pane, rows: int) -> None:
        self._top += rows


@lru_cache(maxsize=4)
def _columns(keymap: Keymap, width: int) -> list[Row]:
    def line(name: str) -> tuple[str, str]:
        return " ".join(keymap.keys_for(name)[:2]) or keymap.key_for(name), COMMANDS[name].title

    count = max(1, width // COLUMN)
    sections = {"The basics": [line(name) for name in BASICS.split()]} if count < 3 else {}
    sections |= {heading: [line(each.name) for each in commands] for heading, commands in SECTIONS.items()}
    sections |= {"Sequences": [(key, ", ".join(lines)) for key, lines in keymap.macros()], "Marks": LEGEND}
    columns: list[list[Row]] = [[] for _ in range(count)]
    for heading, lines in sections.items():
        if lines:
            column = min(columns, key=len)
            column += [*[()] * bool(column), ((heading, "flag bold"),)]
            column += [((f"{keys:<17} ", "key"), (title, "")) for keys, title in lines]
    return [sum((fit(part or (), width // count) for part in parts), ()) for parts in zip_longest(*columns)]
