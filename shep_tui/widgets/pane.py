"""Panes: widgets that draw rows of styled text on Textual's Line API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from textual import events, getters
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from shep_tui.app import ShepApp
from shep_tui.themes import Palette
from shep_tui.widgets.cells import Row, fit, rule, wrap


class Pane(Widget):
    """A subclass implements `draw`. Its screen calls `redraw` after each key, which repaints the lines that differ."""

    ALLOW_SELECT = False
    app = getters.app(ShepApp)

    @dataclass
    class Clicked(Message):
        """A click, with the `cells.target` that it fell on."""

        target: str
        value: str
        event: events.Click

    @dataclass
    class Scrolled(Message):
        pane: "Pane"
        direction: int  # Of the wheel: 1 for down and -1 for up.

    def __init__(self, *, base: str = "", id: str | None = None) -> None:
        """`base` is the style of its background."""
        super().__init__(id=id)
        self.base = base
        self._rows: list[Row] = []
        self._strips: list[Strip] = []
        self._drawn_for: tuple[Size, Palette] | None = None
        self._measured: Size | None = None  # Only if its height is `auto`.

    def draw(self, width: int, height: int) -> Sequence[Row]:
        """Rows of exactly this width. Missing ones are left blank."""
        raise NotImplementedError

    def redraw(self) -> None:
        if not self.display:
            return
        if self._measured is not None and len(self.draw(*self._measured)) != self._measured.height:
            self.refresh(layout=True)
        if changed := self._update_strips():
            self.refresh(*(Region(0, y, self.outer_size.width, 1) for y in changed))

    def _is_outdated(self) -> bool:
        drawn = self._drawn_for
        return drawn is None or drawn[0] != self.outer_size or drawn[1] is not self.app.palette

    def _update_strips(self) -> list[int]:
        """Returns the lines that changed."""
        size, palette = self.outer_size, self.app.palette
        if self._is_outdated():
            self._drawn_for = size, palette
            self._rows, self._strips = [()] * size.height, [Strip.blank(size.width)] * size.height
        if not size:
            return []
        old, rows = self._rows, self.draw(*size)[: size.height]
        self._rows = [*rows, *[fit((), size.width, self.base)] * (size.height - len(rows))]
        changed = [y for y, row in enumerate(self._rows) if row != old[y]]
        for y in changed:
            segments = [Segment(text, palette[style]) for text, style in self._rows[y] if text]
            self._strips[y] = Strip(segments, size.width)
        return changed

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._measured = Size(width, len(self.draw(width, 0)))
        return self._measured.height

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.outer_size.width)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Skips Textual's pass for borders, padding and filters, which no pane has and which would slow each key."""
        if self._is_outdated():
            self._update_strips()
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def on_click(self, event: events.Click) -> None:
        found, x = "", event.x
        for text, style in self._rows[event.y] if 0 <= event.y < len(self._rows) else ():
            if not text:
                found = style[1:]
            elif (x := x - cell_len(text)) < 0:
                break
        target, _, value = found.partition(" ")
        if target:
            event.stop()
            self.post_message(self.Clicked(target, value, event))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Scrolled(self, 1))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Scrolled(self, -1))


class Text(Pane):
    """The rows that a function gives for a width, wrapped. It is as tall as they need."""

    def __init__(
        self, source: Callable[[int], Sequence[Row]], *, base: str = "", id: str | None = None, indent: bool = True
    ) -> None:
        super().__init__(base=base, id=id)
        self._source = source
        self._indent = int(indent and not base)  # A dialog's box has padding of its own.

    def draw(self, width: int, height: int) -> list[Row]:
        room, indent = width - self._indent, (" " * self._indent, "")
        return [fit((indent, *row), width, self.base) for line in self._source(room) for row in wrap(line, room)]


class Heading(Pane):
    """A title and a note on its right, above a rule. A function gives the two."""

    def __init__(self, source: Callable[[], tuple[str | Row, str]]) -> None:
        super().__init__()
        self._source = source

    def draw(self, width: int, height: int) -> list[Row]:
        title, note = self._source()
        left = ((f" {title}", "title"),) if isinstance(title, str) else title
        return [fit(left, width, "", ((f" {note} ", "muted"),)), rule(width)]
