"""Dialogs: a box over the dimmed screen beneath. `Question` is the plainest."""

from collections.abc import Iterable, Mapping, Sequence

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from shep_tui.host import Host
from shep_tui.keys.router import Task
from shep_tui.widgets.cells import Row, fit, lines_of, safe, target, width_of, wrap
from shep_tui.widgets.key_bar import Hint, KeyBar
from shep_tui.widgets.pane import Text
from shep_tui.widgets.screen import KeyScreen

BOX_ROWS = 6  # What the box's border and padding and the two last lines take of the screen's height.


class Dialog(KeyScreen, ModalScreen[None]):
    """`open` shows it. The rest of a sequence of commands waits for its answer, and is dropped if it gets none."""

    def __init__(self, title: str, width: int = 68) -> None:
        super().__init__()
        self.box = Vertical(id="box")
        self.box.styles.width = width
        self.retitle(title)
        self._beneath: KeyScreen | None = None
        self._rest: list[Task] = []

    def contents(self) -> Iterable[Widget]:
        """What goes into the box."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.contents()
        yield KeyBar(self.bar_hints)

    def retitle(self, title: str) -> None:
        if title != self.title:
            self.title, self.box.border_title = title, Content(safe(title))

    def open(self, app: Host) -> None:
        assert isinstance(app.screen, KeyScreen)
        self.left, self._beneath, self._rest = False, app.screen, app.router.take_tasks()
        app.show(self)

    def answer(self, work: Task) -> None:
        """Closes the dialog and does what was chosen."""
        self.app.router.run_next(self._rest)
        self.leave()
        work()

    def hints(self) -> list[Hint]:
        return [Hint.of_key("escape", "Close")]

    def intercept(self, key: str) -> bool:
        if key == "escape":
            self.leave()
        return key == "escape" or super().intercept(key)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.interact(self.click_outside)

    def click_outside(self) -> None:
        self.intercept("escape")

    def redraw(self) -> None:
        if self._beneath:
            self._beneath.redraw()
        super().redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        """The screen beneath in one faint colour, but for its toast. Textual's blending would double a key's time."""
        # Textual has no public way to read a screen's lines. The snapshots in test_looks.py cover this.
        beneath = self._beneath._compositor.render_strips() if self._beneath else []
        faint, (width, height) = self.app.palette["faint"], self.outer_size
        strips = []
        for y in crop.line_range:
            strip = beneath[y] if y < len(beneath) else Strip.blank(width)
            strip = strip if y == height - 2 else Strip([Segment(strip.text, faint)], strip.cell_length)
            strips.append(strip.crop_extend(crop.x, crop.right, faint))
        return strips


def buttons(hints: Sequence[Hint], width: int, last_style: str = "button") -> list[Row]:
    """The hints as buttons on the right: in one row, or one to a row if they do not fit."""
    styles = ["panel"] * (len(hints) - 1) + [last_style]
    each: list[Row] = [
        (target(""), ("  ", ""), hint.target, (f"  {hint.keys}  {hint.text}  ", style))
        for hint, style in zip(hints, styles, strict=False)
    ]
    together = sum(each, ())
    return [fit((), width, "", row) for row in ([together] if width_of(together) <= width else each)]


class Question(Dialog):
    """A text, and answers that each have a key. Enter is none of them, so a stray one destroys nothing."""

    def __init__(self, title: str, text: str, answers: Mapping[str, tuple[str, Task | None]], escape: str = "") -> None:
        """`answers` has each key's label and work; with no work it declines. `escape` is the answer to closing it."""
        super().__init__(title)
        self._text, self._answers, self._escape = text, answers, escape

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    def _rows(self, width: int) -> list[Row]:
        choices = buttons(self.hints()[: len(self._answers) or 1][::-1], width)
        text = [row for line in lines_of(self._text) for row in wrap(line, width)]
        return [*text[: max(self.app.size.height - BOX_ROWS - len(choices) - 1, 1)], (), *choices]

    def hints(self) -> list[Hint]:
        hints = [Hint.of_key(key, text) for key, (text, _) in self._answers.items()]
        return hints if "n" in self._answers else [*hints, Hint.of_key("escape", "Back")]

    def intercept(self, key: str) -> bool:
        key = self._escape or key if key == "escape" else key
        if key not in self._answers:
            return super().intercept(key)
        work = self._answers[key][1]
        self.answer(work) if work else self.leave()
        return True


def confirm(app: Host, title: str, text: str, yes: str, then: Task, no: str = "Back") -> None:
    """Asks a question that `y` and `n` answer."""
    Question(title, text, {"y": (yes, then), "n": (no, None)}).open(app)
