"""The least that a key can cost in Textual: a Line API list with nothing behind it."""

from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

PLAIN, CURSOR = Style(), Style(reverse=True)


class Rows(ScrollView, can_focus=True):
    BINDINGS: ClassVar = [("j", "move(1)"), ("k", "move(-1)")]
    cursor = 0

    def on_mount(self):
        self.virtual_size = Size(0, 100_000)

    def render_line(self, y):
        row = self.scroll_offset.y + y
        mark, style = (">", CURSOR) if row == self.cursor else (" ", PLAIN)
        return Strip([Segment(f"{mark}Row {row:06}  Someone  A subject".ljust(self.size.width), style)])

    def action_move(self, step):
        self.cursor += step
        self.refresh_lines(min(self.cursor, self.cursor - step), 2)


class Bare(App):
    def compose(self):
        yield Rows()


if __name__ == "__main__":
    Bare().run()
