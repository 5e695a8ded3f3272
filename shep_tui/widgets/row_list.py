"""A list in columns, with a cursor that stays on its line when the list is refilled."""

from collections.abc import Sequence
from typing import NamedTuple

from shep_tui.widgets.cells import Row, fit, target
from shep_tui.widgets.pane import Pane


class Cell(NamedTuple):
    text: str
    width: int = 0  # 0 shares what is left.
    style: str = ""
    right: bool = False
    target: str = "line"  # What a click on it is called. Its value is the line's id.


class Line(NamedTuple):
    id: str | None  # None for a heading or a remark, which the cursor skips.
    cells: Sequence[Cell]


def remark(text: str, style: str = "muted") -> Line:
    return Line(None, [Cell(text, 0, style)])


class RowList(Pane):
    EDGE = " "  # At the left of each line but the cursor's.

    def __init__(self, *, base: str = "", id: str | None = None) -> None:
        super().__init__(base=base, id=id)
        self.lines: Sequence[Line] = []
        self.index: int | None = None
        self.cursor_style = "cursor"  # "resting" while the keys go elsewhere, or "" to hide the cursor.
        self.top = 0

    @property
    def current(self) -> str | None:
        """The id of the line under the cursor."""
        return None if self.index is None else self.lines[self.index].id

    def show(self, lines: Sequence[Line], *, afresh: bool = False) -> None:
        """The cursor keeps its id, or else its position. With `afresh` it goes to the top."""
        current, index = (None, 0) if afresh else (self.current, self.index or 0)
        self.lines = lines
        self._go_near(index, 1)
        if current:
            self.point_at(current)

    def point_at(self, line: str) -> None:
        self.index = next((index for index, each in enumerate(self.lines) if each.id == line), self.index)

    def move(self, rows: int) -> None:
        self._go_near((self.index or 0) + rows, rows)

    def _go_near(self, index: int, direction: int) -> None:
        """To the line at `index` or the next in this direction, else to the last before it."""
        stops = [number for number, line in enumerate(self.lines) if line.id][:: 1 if direction > 0 else -1]
        ahead = (number for number in stops if (number - index) * direction >= 0)
        self.index = next(ahead, stops[-1]) if stops else None

    def draw(self, width: int, height: int) -> list[Row]:
        index = self.index or 0
        self.top = max(0, min(max(self.top, index + 1 - height), index - 1 + (height < 3), len(self.lines) - height))
        return [self._row(number, width) for number in range(self.top, min(self.top + height, len(self.lines)))]

    def _row(self, number: int, width: int) -> Row:
        line, marked = self.lines[number], number == self.index and self.cursor_style
        base = self.cursor_style if marked else self.base
        free = width - sum(cell.width + 2 for cell in line.cells)
        share = max(free // max(sum(not cell.width for cell in line.cells), 1), 6)
        row: Row = ()
        for cell in line.cells:
            text: Row = ((cell.text[:400], cell.style),)
            lead = ("▎", "accent") if marked and not row else (" ", "") if row else (self.EDGE, "rule")
            fitted = fit((), cell.width or share, "", text) if cell.right else fit(text, cell.width or share)
            row += target(cell.target if line.id else "", line.id), lead, *fitted, (" ", "")
        return fit(row, width, base)
