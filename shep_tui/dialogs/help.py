"""Every command with the keys that it has now."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from shep_tui.dialogs.dialog import Dialog, plain
from shep_tui.draw.cells import Row, fit
from shep_tui.registry import GROUPS

if TYPE_CHECKING:
    from shep_tui.session import Session

COLUMN = 58
LEGEND = (
    ("●", "Unread"),
    ("★  ↩  ⊕", "Flagged, answered, has an attachment"),
    ("↑", "Changed here, and not yet on the server"),
    ("≠", "Kept on this device only"),
    ("?", "The server's result is unknown: see Activity"),
)


class Help(Dialog):
    width = 3 * COLUMN + 6

    def __init__(self, session: "Session") -> None:
        super().__init__(session, "Keys")
        self._top = 0
        self._height = 10
        keymap = session.keymap
        self._sections = {
            heading: [
                (" ".join(keymap.keys_for(each.name)[:2]) or keymap.key_for(each.name), each.title)
                for each in keymap.commands.values()
                if each.group == group
            ]
            for group, heading in GROUPS.items()
        }
        self._sections["Sequences"] = [(key, ", ".join(steps)) for key, steps in keymap.macros()]
        self._sections["Marks"] = list(LEGEND)

    def hints(self) -> list[tuple[str, str]]:
        return [("↑↓", "Scroll"), ("Space", "Next page"), ("Esc", "Close")]

    def press(self, key: str, text: str) -> None:
        moves = {"down": 1, "up": -1, "page-down": self._height, "page-up": -self._height, "first": -999, "last": 999}
        name = self.session.keymap.mail.get((key,), ("",))[0]
        if name in moves:
            self.scroll(moves[name])
        elif key in ("escape", "enter") or name in ("back", "help"):
            self.session.dismiss()

    def scroll(self, rows: int) -> None:
        self._top += rows

    def content(self, width: int, height: int) -> list[Row]:
        count = max(1, width // COLUMN)
        size = width // count
        columns: list[list[Row]] = [[] for _ in range(count)]
        for heading, lines in self._sections.items():
            if lines:
                column = min(columns, key=len)
                column += [plain((), size)] * bool(column) + [plain(((heading, "flag bold"),), size)]
                column += [plain(((f"{keys:<17} ", "key"), (title, "")), size) for keys, title in lines]
        rest = fit((), width - size * count, "surface")
        rows = [sum(parts, ()) + rest for parts in zip_longest(*columns, fillvalue=plain((), size))]
        self._height, self._top = height, max(0, min(self._top, len(rows) - height))
        self.title = "Keys" if len(rows) <= height else f"Keys · {min(100, (self._top + height) * 100 // len(rows))}%"
        return rows[self._top : self._top + height]
