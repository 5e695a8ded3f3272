"""What every dialog has: a box, hints, and the keys while it is open."""

from typing import TYPE_CHECKING

from shep_tui.draw.cells import Row, fit, width_of

if TYPE_CHECKING:
    from shep_tui.session import Session

MARGIN = 6  # The border and padding across a box.


class Dialog:
    width = 68
    tone = "border"

    def __init__(self, session: "Session", title: str) -> None:
        self.session, self.title = session, title

    def content(self, width: int, height: int) -> list[Row]:
        """Rows of exactly this width."""
        return []

    def hints(self) -> list[tuple[str, str]]:
        return [("Esc", "Close")]

    def press(self, key: str, text: str) -> None:
        if key == "escape":
            self.session.dismiss()

    def click(self, choice: int) -> None:
        pass

    def scroll(self, rows: int) -> None:
        pass

    def box(self, width: int, height: int) -> list[Row]:
        outer = max(min(self.width, width - 2), MARGIN + 4)
        rows = self.content(outer - MARGIN, max(height - 5, 3))
        if not rows:
            return []
        edge = f"surface {self.tone}"
        title: Row = ((f" {self.title} ", "bold"),)
        title = fit(title, min(width_of(title), outer - 4), "surface")
        blank = fit((), outer - MARGIN, "surface")
        return [
            (("╭─", edge), *title, ("─" * (outer - 3 - width_of(title)) + "╮", edge)),
            *((("│  ", edge), *row, ("", "@dialog"), ("  │", edge)) for row in (blank, *rows, blank)),
            (("╰" + "─" * (outer - 2) + "╯", edge),),
        ]


def plain(row: Row, width: int) -> Row:
    return fit(row, width, "surface")
