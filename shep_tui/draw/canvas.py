"""The one widget of the mail screen. A key repaints the lines that changed, with no mount and no layout pass."""

from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from shep_tui import mouse
from shep_tui.draw.cells import Row
from shep_tui.draw.frame import draw
from shep_tui.draw.themes import Palette

if TYPE_CHECKING:
    from shep_tui.application import ShepApp


class Canvas(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, app: "ShepApp") -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._shep = app
        self._strips: list[Strip] = []
        self._palette: Palette | None = None

    def restyle(self) -> None:
        self._palette, self.rows = None, []
        self.redraw()

    def redraw(self) -> None:
        width, height = self._shep.size
        if self._palette is None:
            self._palette = Palette(self._shep.current_theme, self._shep.no_color)
        palette, old, self.rows = self._palette, self.rows, draw(self._shep.session, width, height)
        if len(old) != len(self.rows):
            old, self._strips = [()] * len(self.rows), [Strip.blank(width)] * len(self.rows)
        changed = [y for y, row in enumerate(self.rows) if row != old[y]]
        for y in changed:
            self._strips[y] = Strip([Segment(text, palette[style]) for text, style in self.rows[y] if text], width)
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        return [
            self._strips[y].crop(crop.x, crop.right) if y < len(self._strips) else Strip.blank(crop.width)
            for y in crop.line_range
        ]

    def target_at(self, x: int, y: int) -> tuple[str, str]:
        found = ""
        for text, style in self.rows[y] if 0 <= y < len(self.rows) else ():
            if not text:
                found = style[1:]
            elif (x := x - cell_len(text)) < 0:
                break
        name, _, value = found.partition(" ")
        return name, value

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        name, value = self.target_at(event.x, event.y)
        self._shep.interact(lambda session: mouse.click(session, name, value, event.chain, event.ctrl or event.shift))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._shep.interact(lambda session: mouse.wheel(session, event.x, 1))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._shep.interact(lambda session: mouse.wheel(session, event.x, -1))
