"""The files attached to the letter being written."""

import os
import re
from typing import ClassVar

from textual.binding import Binding, BindingType

from shep_tui.widgets.cells import Row
from shep_tui.widgets.row_list import Cell, Line, RowList
from shep_tui.words import file_size
from store.errors import UsageError
from store.mail.compose.letter import Enclosure, attach_file

MOST_ROWS = 4


def read_file(typed: str) -> Enclosure:
    """The file at a typed path, to attach."""
    path = os.path.expanduser(typed)
    if not os.path.lexists(path):
        # Terminals quote or escape the path of a file that is dropped on them.
        path = os.path.expanduser(re.sub(r"\\(.)", r"\1", typed.strip().strip("'\"")))
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise UsageError(f"cannot attach {path!r}: it is not an ordinary file")  # Reading a pipe might never end.
    return attach_file(path)


class Attachments(RowList, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("delete,backspace", "remove"),
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
    ]

    def __init__(self) -> None:
        super().__init__(id="files")
        self.enclosures: tuple[Enclosure, ...] = ()

    def fill(self, enclosures: tuple[Enclosure, ...]) -> None:
        self.enclosures = enclosures
        cross = Cell("✕", 1, "error", target="remove")
        cells = [[cross, Cell(f"{each.name}  {file_size(len(each.data))}", target="file")] for each in enclosures]
        self.show([Line(str(number), each) for number, each in enumerate(cells)])
        self.styles.height = min(len(enclosures), MOST_ROWS)

    def draw(self, width: int, height: int) -> list[Row]:
        self.cursor_style = "cursor" if self.screen.focused is self else ""
        return super().draw(width, height)

    def action_move(self, rows: int) -> None:
        self.move(rows)

    def action_remove(self) -> None:
        self.fill(tuple(each for number, each in enumerate(self.enclosures) if number != self.index))
