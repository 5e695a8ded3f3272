"""The last two lines of a screen: the toast, and the keys that apply just now."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shep_tui.keys.keymap import label
from shep_tui.keys.router import Task
from shep_tui.widgets.cells import Piece, Row, fit, paragraph, target, width_of
from shep_tui.widgets.pane import Pane

MAX_TOAST_ROWS = 5


class Hint(NamedTuple):
    """A key and what it does. `KeyScreen.hint` makes one for a command, and `fixed` for any other key."""

    label: str
    text: str
    click: Piece = target("")
    keys: Sequence[str] = ()
    work: Task | None = None


def fixed(keys: str, text: str, work: Task | None = None) -> Hint:
    """A hint for keys that cannot be rebound, separated by spaces. While it is on offer, they do this work."""
    each = keys.split()
    return Hint("/".join(label((key,)) for key in each), text, target("key", "".join(each[:1])), each, work)


class KeyBar(Pane):
    """As many hints as fit, and the one for the help at the right."""

    def __init__(self, hints: Callable[[], list[Hint]], help: Callable[[], Hint | None] = lambda: None) -> None:
        super().__init__(base="surface")
        self._hints, self._help = hints, help

    def draw(self, width: int, height: int) -> list[Row]:
        right = (*_pieces(last), (" ", "")) if (last := self._help()) else ()
        room = width - width_of(right)
        pieces: list[Piece] = []
        for hint in self._hints():
            if (room := room - len(hint.label) - len(hint.text) - 3) < -1:
                break
            pieces += *_pieces(hint), (" " * (room >= 0), "")
        return [fit((*pieces, target("")), width, "surface", right)]


def _pieces(hint: Hint) -> Row:
    return hint.click, (f" {hint.label}", "key"), (f" {hint.text}", "soft")


class ToastLine(Pane):
    """The toast, if there is one. A long one grows upwards, over the screen."""

    UNDOES = False  # Whether this screen's undo key reverses what the toast tells of.

    def draw(self, width: int, height: int) -> list[Row]:
        toast = self.app.toasts.current
        if toast is None:
            return [self.draw_quiet(width)]
        undo: Row = ()
        if toast.undoable:
            key = self.app.keymap.key_for("undo")
            clickable = (target("command", "undo"), (f" {key}", "key"), (" Undo ", ""))
            undo = clickable if self.UNDOES else ((f"({key} in the list undoes it)", "muted"),) * (width >= 60)
        lines = paragraph(toast.text, width - 4 - width_of(undo), "error" if toast.error else "")[:MAX_TOAST_ROWS]
        bar = ("▎ ", "error" if toast.error else "success" if toast.undoable else "accent")
        return [
            fit((target("toast"), bar, *line, ("  ", ""), *(undo if number == len(lines) else ())), width, "panel")
            for number, line in enumerate(lines, 1)
        ]

    def draw_quiet(self, width: int) -> Row:
        """The line while there is no toast."""
        return fit((), width)
