"""The base of the dialogs that fill the screen to show a file, and the one for the text that a viewer printed."""

from collections.abc import Iterable

from textual.widget import Widget

from shep_tui.widgets.cells import Row, fit, lines_of, wrap
from shep_tui.widgets.dialog import Dialog
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.pane import Pane


class FileDialog(Dialog):
    """It follows the mail screen's keys for moving and for going back."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        styles = self.box.styles
        styles.width, styles.height, styles.padding = "100%", "1fr", 0

    def move(self, command: str) -> None:
        """Acts on a command such as "down" or "last"."""
        raise NotImplementedError

    def intercept(self, key: str) -> bool:
        command = self.app.keymap.mail_command(key)
        if super().intercept("escape" if command == "back" else key):
            return True
        self.move(command)
        return False


class OutputDialog(FileDialog):
    def __init__(self, title: str, text: str) -> None:
        super().__init__(title)
        self._name_shown, self._text = title, _ScrolledText(text)

    def contents(self) -> Iterable[Widget]:
        yield self._text

    def hints(self) -> list[Hint]:
        return [Hint("↑↓", "Scroll"), Hint("Space", "Next page"), fixed("escape", "Close", self.leave)]

    def move(self, command: str) -> None:
        page = max(self._text.size.height - 1, 1)
        rows = {"down": 1, "up": -1, "page-down": page, "page-up": -page}
        if command in rows:
            self._text.move(rows[command])
        elif command in ("first", "last"):
            self._text.jump(to_end=command == "last")

    def wheel(self, pane: Pane, rows: int) -> None:
        self._text.move(rows)

    def redraw(self) -> None:
        super().redraw()
        percent = self._text.percent_seen
        self.retitle(self._name_shown if percent == 100 else f"{self._name_shown} · {percent}%")


class _ScrolledText(Pane):
    """Wraps only the lines on screen, so a long text opens at once."""

    def __init__(self, text: str) -> None:
        super().__init__(base="surface")
        self._lines = text.split("\n")
        self._line = self._row = 0  # At the top: a line, and which of the rows that it wraps to.
        self.percent_seen = 100

    def _wrapped(self, line: int) -> tuple[Row, ...]:
        (whole,) = lines_of(self._lines[line].expandtabs() or " ")
        return wrap(whole, self.size.width - 1) or ((),)

    def move(self, rows: int) -> None:
        self._row += rows
        while self._row < 0 and self._line:
            self._line -= 1
            self._row += len(self._wrapped(self._line))
        while self._line < len(self._lines) - 1 and self._row >= (count := len(self._wrapped(self._line))):
            self._line, self._row = self._line + 1, self._row - count
        self._row = max(self._row, 0)

    def jump(self, to_end: bool) -> None:
        self._line = len(self._lines) - 1 if to_end else 0
        self._row = len(self._wrapped(self._line)) if to_end else 0

    def _from_top(self, height: int) -> list[Row]:
        rows: list[Row] = []
        line = self._line
        while line < len(self._lines) and len(rows) < self._row + height:
            rows += self._wrapped(line)
            line += 1
        self.percent_seen = line * 100 // len(self._lines)
        return rows[self._row : self._row + height]

    def draw(self, width: int, height: int) -> list[Row]:
        self.move(len(self._from_top(height)) - height)  # Back from beyond the end, until the last page is full.
        return [fit(((" ", ""), *row), width, self.base) for row in self._from_top(height)]
