"""Dialogs: a box over the dimmed screen beneath. `Question` is the plainest."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from shep_tui.app import ShepApp
from shep_tui.keys.keymap import label
from shep_tui.keys.router import Task
from shep_tui.widgets.cells import Row, fit, lines_of, safe, target, wrap
from shep_tui.widgets.key_bar import Hint, KeyBar, fixed
from shep_tui.widgets.pane import Text
from shep_tui.widgets.screen import KeyScreen

BOX_COLUMNS = 6  # What the box's border and padding take of its width.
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
    def kept(cls, app: ShepApp) -> Self:
        """The instance that stays mounted between uses, since mounting a screen takes longer than a key may."""
        if not app.is_screen_installed(cls.__name__):
            app.install_screen(cls(), cls.__name__)
        dialog = app.get_screen(cls.__name__, cls)
        return cls() if dialog in app.screen_stack else dialog

    @classmethod
    def mount_ahead(cls, app: ShepApp) -> None:
        app.push_screen(cls.kept(app))
        app.pop_screen()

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

    def open(self, app: ShepApp) -> None:
        assert isinstance(app.screen, KeyScreen)
        self.left, self._beneath, self._rest = False, app.screen, app.router.take_tasks()
        app.show(self.refresh(layout=True))  # Or one that is kept would be painted once at its last size.

    def answer(self, work: Task | None) -> None:
        """Closes the dialog. Unless it was declined, the work is done next, and then the rest of the sequence."""
        self.app.router.run_next([work, *self._rest] if work else [])
        self.leave()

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


Answer = tuple[str, str, Task | None]
"""Keys, a label, and the work to do. With none, it declines."""


class Question(Dialog):
    """A text above a button for each answer. `ask` shows it."""

    def __init__(self) -> None:
        super().__init__()
        self._text: Sequence[Row] = ()
        self._hints: list[Hint] = []
        self._buttons = 2

    @classmethod
    def ask(
        cls,
        app: ShepApp,
        title: str,
        text: str | Sequence[Row],
        *answers: Answer,
        danger: bool = False,
        buttons: int = 2,
    ) -> None:
        """Esc goes back, unless an answer has that key. The first answers have buttons."""
        if not any("escape" in keys for keys, _, _ in answers):
            answers += (("escape", "Back", None),)
        question = cls.kept(app)
        question._text = lines_of(text) if isinstance(text, str) else text
        question._hints = [fixed(keys, words, partial(question.answer, work)) for keys, words, work in answers]
        question._buttons = buttons
        question.retitle(title)
        question.box.set_class(danger, "danger")
        question.open(app)

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    def _rows(self, width: int) -> list[Row]:
        buttons: Row = ()
        for hint in self._hints[: self._buttons]:
            style = "panel" if buttons else "button danger" if self.box.has_class("danger") else "button"
            text = f"  {label(tuple(hint.keys[:1]))}  {hint.text}  "
            buttons = target(""), ("  ", ""), hint.click, (text, style), *buttons
        rows = [row for line in self._text for row in wrap(line, width)]
        return [*rows[: max(self.app.size.height - BOX_ROWS - 2, 1)], (), fit((), width, "", buttons)]

    def hints(self) -> list[Hint]:
        return self._hints


def confirm(app: ShepApp, title: str, text: str, yes: str, then: Task, no: str = "Back", danger: bool = False) -> None:
    """Asks a question that `y` and `n` answer. Enter does neither, so a stray one destroys nothing."""
    Question.ask(app, title, text, ("y", yes, then), ("n escape", no, None), danger=danger)
