"""Every command with the keys that it has now."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from shep_tui.dialogs.dialog import Dialog, plain
from shep_tui.draw.cells import Row, fit, paragraph
from shep_tui.registry import GROUPS

if TYPE_CHECKING:
    from shep_tui.session import Session

COLUMN = 58
BASICS = "down up open back archive trash undo select move search go compose reply reply-all activity palette"
LEGEND = (
    ("●", "Unread"),
    ("★  ↩  ⊕", "Flagged, answered, has an attachment"),
    ("↑", "Changed here, and not yet on the server"),
    ("≠", "Kept on this device only"),
    ("?", "Result unknown: see Activity"),
)


class Help(Dialog):
    width = 3 * COLUMN + 6

    def __init__(self, session: "Session") -> None:
        super().__init__(session, "Keys")
        self._top = 0
        self._height = 10
        keymap = session.keymap
        lines = {
            name: (" ".join(keymap.keys_for(name)[:2]) or keymap.key_for(name), each.title)
            for name, each in keymap.commands.items()
        }
        self._basics = {"The basics": [lines[name] for name in BASICS.split()]}
        self._sections = {
            heading: [lines[name] for name, each in keymap.commands.items() if each.group == group]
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
        for heading, lines in (self._basics | self._sections if count < 3 else self._sections).items():
            if lines:
                column = min(columns, key=len)
                column += [plain((), size)] * bool(column) + [plain(((heading, "flag bold"),), size)]
                column += [plain(((f"{keys:<17} ", "key"), (title, "")), size) for keys, title in lines]
        rest = fit((), width - size * count, "surface")
        rows = [sum(parts, ()) + rest for parts in zip_longest(*columns, fillvalue=plain((), size))]
        if notice := self.session.app.notice:
            rows[:0] = [plain(row, width) for row in (*paragraph(notice, width, "accent"), ())]
        self._height, self._top = height, max(0, min(self._top, len(rows) - height))
        self.title = "Keys" if len(rows) <= height else f"Keys · {min(100, (self._top + height) * 100 // len(rows))}%"
        return rows[self._top : self._top + height]
