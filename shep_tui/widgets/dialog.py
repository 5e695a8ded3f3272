"""Dialogs: a box over the dimmed screen beneath. `Question` is the plainest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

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
from shep_tui.keys.keymap import label
from shep_tui.keys.router import Task
from shep_tui.widgets.cells import Row, fit, lines_of, safe, target, wrap
from shep_tui.widgets.key_bar import Hint, KeyBar
from shep_tui.widgets.pane import Text
from shep_tui.widgets.screen import KeyScreen

BOX_ROWS = 6  # What the box's border and padding and the two last lines take of the screen's height.


class Dialog(KeyScreen, ModalScreen[None]):
    """`open` shows it. The rest of a sequence of commands waits for its answer, and is dropped if it gets none."""

    def __init__(self, title: str = "", width: int = 68) -> None:
        super().__init__()
        self.box = Vertical(id="box")
        self.box.styles.width = width
        self.retitle(title)
        self._beneath: KeyScreen | None = None
        self._rest: list[Task] = []

    @classmethod
    def kept(cls, app: Host) -> Self:
        """The instance that stays mounted between uses, since mounting a screen takes longer than a key may."""
        if not app.is_screen_installed(cls.__name__):
            app.install_screen(cls(), cls.__name__)
        dialog = app.get_screen(cls.__name__, cls)
        return cls() if dialog in app.screen_stack else dialog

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
        return [Hint.of_keys(["escape"], "Close")]

    def intercept(self, key: str) -> bool:
        if key == "escape":
            self.leave()
        return key == "escape" or super().intercept(key)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.interact(lambda: self.intercept("escape"))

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


class Answer(NamedTuple):
    keys: Sequence[str]
    text: str
    work: Task | None = None  # With none, it declines.


class Question(Dialog):
    """A text above a button for each answer. `ask` shows it."""

    def __init__(self) -> None:
        super().__init__()
        self._text: Sequence[Row] = ()
        self._answers: Sequence[Answer] = ()

    @classmethod
    def ask(cls, app: Host, title: str, text: str | Sequence[Row], *answers: Answer, danger: bool = False) -> None:
        """Esc goes back, unless an answer has that key."""
        question, back = cls.kept(app), not any("escape" in answer.keys for answer in answers)
        question._text = lines_of(text) if isinstance(text, str) else text
        question._answers = [*answers, Answer(["escape"], "Back")] if back else answers
        question.retitle(title)
        question.box.set_class(danger, "danger")
        question.open(app)

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    def _rows(self, width: int) -> list[Row]:
        buttons: Row = ()
        for hint in self.hints()[:2]:
            style = "panel" if buttons else "button danger" if self.box.has_class("danger") else "button"
            buttons = target(""), (" ", ""), hint.target, (f"  {label((hint.fixed,))}  {hint.text}  ", style), *buttons
        text = [row for line in self._text for row in wrap(line, width)]
        return [*text[: max(self.app.size.height - BOX_ROWS - 2, 1)], (), fit((), width, "", buttons)]

    def hints(self) -> list[Hint]:
        return [Hint.of_keys(answer.keys, answer.text) for answer in self._answers if answer.keys]

    def intercept(self, key: str) -> bool:
        for answer in self._answers:
            if key in answer.keys:
                self.answer(answer.work) if answer.work else self.leave()
                return True
        return False


def confirm(app: Host, title: str, text: str, yes: str, then: Task, no: str = "Back") -> None:
    """Asks a question that `y` and `n` answer. Enter does neither, so a stray one destroys nothing."""
    Question.ask(app, title, text, Answer(["y"], yes, then), Answer(["n", "escape"], no))
