"""A short list in columns, which can be refilled without moving its cursor."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from textual.content import Content
from textual.widgets.option_list import Option

from shep_tui.widgets.inputs import LineList
from store.mail.text import clean_line

STATES = {
    "needs-review": ("? Needs review", "$warning"),
    "failed": ("✗ Failed", "$error"),
    "held": ("■ Held", "$warning"),
    "paused": ("‖ Paused", "$warning"),
    "queued": ("· Waiting", "$primary"),
    "waiting": ("· Waiting", "$primary"),
    "running": ("▸ Running", "$primary"),
    "acknowledged": ("▸ Running", "$primary"),
    "kept": ("◆ Kept here", "$accent"),
    "complete": ("✓ Done", "$success"),
    "cancelled": ("– Cancelled", "dim"),
    "undone": ("← Undone", "dim"),
}


class Cell(NamedTuple):
    text: str
    width: int = 0  # 0 shares what is left.
    style: str = ""
    right: bool = False


class Line(NamedTuple):
    id: str | None  # None for a heading or a remark, which the cursor skips.
    cells: Sequence[Cell]


def state_cell(state: str) -> Cell:
    label, style = STATES[state]
    return Cell(label, 14, style)


def remark(text: str, style: str = "dim") -> Line:
    return Line(None, [Cell(text, 0, style)])


def span(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: float, now: float) -> str:
    if now - moment >= 7 * 86400:
        return f"{datetime.fromtimestamp(moment):%Y-%m-%d}"
    return f"{span(now - moment)} ago" if now - moment >= 60 else "just now"


class Rows(LineList):
    DEFAULT_CSS = """
    Rows, Rows:focus {
        border: round $primary; padding: 0; background: $background;
        border-title-color: $foreground; border-title-style: bold; border-subtitle-color: $text-muted;
        text-overflow: clip;
    }
    """

    def __init__(self, id: str) -> None:
        super().__init__(id=id, markup=False)
        self.lines: list[Line] = []

    @property
    def current(self) -> str | None:
        return None if self.highlighted is None else self.lines[self.highlighted].id

    def show(self, lines: list[Line], *, afresh: bool = False) -> None:
        if lines != self.lines or afresh:
            self._fill(lines, afresh)

    def on_resize(self) -> None:
        self._fill(self.lines, False)

    def _fill(self, lines: list[Line], afresh: bool) -> None:
        current, index, scroll = (None, 0, 0.0) if afresh else (self.current, self.highlighted or 0, self.scroll_y)
        self.lines = lines
        self.set_options(Option(self._lay_out(line.cells), line.id, line.id is None) for line in lines)
        choices = {line.id: number for number, line in enumerate(lines) if line.id}
        nearest = min(choices.values(), key=lambda number: abs(number - index), default=None)
        self.scroll_to(y=scroll, animate=False, immediate=True)
        self.highlighted = choices.get(current or "", nearest)

    def _lay_out(self, cells: Sequence[Cell]) -> Content:
        left = self.size.width - 1 - sum(cell.width + 2 for cell in cells)
        share = max(left // max(sum(not cell.width for cell in cells), 1), 6)
        parts: list[str | Content] = []
        for cell in cells:
            width = cell.width or share
            text = Content.styled(clean_line(cell.text), cell.style).truncate(width, ellipsis=True)
            gap = " " * (width - text.cell_length)
            parts += [" ", gap, text, " "] if cell.right else [" ", text, gap, " "]
        return Content.assemble(*parts)
