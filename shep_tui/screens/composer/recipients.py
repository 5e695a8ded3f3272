"""The To, Cc and Bcc fields, which wrap a long list of addresses over several rows."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual import events, getters
from textual.geometry import Offset
from textual.strip import Strip
from textual.widgets.input import Selection

from shep_tui.app import ShepApp
from shep_tui.widgets.fields import Field

FINISHED_ENTRY = r'(?:"(?:[^"\\]|\\.)*+"|[^",;])*+[,;]\s*+'  # A comma in a quoted name ends no entry.
_ENTRY = re.compile(f"{FINISHED_ENTRY}|.+")


@lru_cache(maxsize=16)
def wrap_entries(text: str, width: int) -> list[str]:
    """Rows that join to the text again. They break between addresses, and inside one only if it is wider than a row."""
    rows = [""]
    for entry in _ENTRY.findall(text):
        if cell_len(rows[-1] + entry) <= width:
            rows[-1] += entry
        else:
            rows += chop_cells(entry, max(width, 2))
    return [row for row in rows if row] or [""]


class Recipients(Field):
    """A field of addresses. With the focus it opens out and scrolls; without, it says how many are out of sight."""

    app = getters.app(ShepApp)

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._top = 0

    def one_line(self, text: str) -> str:
        return re.sub(r"[,;]?\s*\n\s*", ", ", text)  # Each pasted line is an address.

    @property
    def _rows(self) -> list[str]:
        return wrap_entries(self.value, (self.size.width or 70) - 1)  # The last cell is the cursor's.

    def _cursor(self) -> Offset:
        """The cursor's cell and row in the wrapped text."""
        starts = [0, *accumulate(map(len, self._rows[:-1]))]
        row = bisect_right(starts, self.cursor_position) - 1
        return Offset(cell_len(self.value[starts[row] : self.cursor_position]), row)

    def _position_at(self, cell: int, row: int) -> int:
        rows = self._rows
        row = max(0, min(row, len(rows) - 1))
        text = rows[row] if row == len(rows) - 1 else rows[row][:-1]  # The end of a row is the start of the next.
        return sum(map(len, rows[:row])) + sum(used <= cell for used in accumulate(map(cell_len, text)))

    def move_by_rows(self, rows: int) -> bool:
        """Moves the cursor up or down. Returns False if there is no row that way."""
        cell, row = self._cursor()
        if not (row > 0 if rows < 0 else row < len(self._rows) - 1):
            return False
        self.cursor_position = self._position_at(cell, row + rows)
        return True

    def take_room(self, most: int) -> int:
        """Takes up to `most` rows, and keeps the cursor in sight. Returns how many it took."""
        focused, needed, row = self.screen.focused is self, len(self._rows), self._cursor().y
        height = max(1, min(needed, most))
        top = max(0, min(max(self._top, row + 1 - height), row, needed - height)) if focused else 0
        self.styles.height = height
        if top != self._top:
            self._top = top
            self.refresh()
        return height

    def on_resize(self) -> None:
        self.app.wake()  # A new width needs other rows, and a new height moves the completions.

    def note(self) -> str:
        """How many addresses there are, if they take more than a row, and which way those out of sight are."""
        if len(self._rows) == 1:
            return ""
        above, below = self._top > 0, self._top + self.size.height < len(self._rows)
        return f"{sum(bool(entry.strip(',; ')) for entry in _ENTRY.findall(self.value))}{' ↓↑↕'[below + 2 * above]}"

    @property
    def cursor_screen_offset(self) -> Offset:
        return self.content_region.offset + self._cursor() - Offset(0, self._top)

    def render_line(self, y: int) -> Strip:
        rows, row, width = self._rows, self._top + y, self.size.width
        if row >= len(rows):
            return Strip.blank(width, self.rich_style)
        text, start = Text(f"{rows[row]} ", end=""), sum(map(len, rows[:row]))
        if self.has_focus:
            low, high = (max(0, min(end - start, len(rows[row]))) for end in sorted(self.selection))
            text.stylize(self.get_component_rich_style("input--selection"), low, high)
            if self._cursor().y == row:
                at = self.cursor_position - start
                text.stylize(self.get_component_rich_style("input--cursor"), at, at + 1)
        return Strip(text.render(self.app.console)).adjust_cell_length(width).apply_style(self.rich_style)

    def _pointed_at(self, event: events.MouseEvent) -> int:
        cell, y = event.get_content_offset_capture(self)
        event.prevent_default()  # Input's own handlers know of one row only.
        return self._position_at(cell, self._top + y)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.selection = Selection.cursor(self._pointed_at(event))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button and self.has_focus:
            self.selection = Selection(self.selection.start, self._pointed_at(event))
