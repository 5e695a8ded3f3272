"""The dialog that draws a message's pictures. Import it only after `graphics.find_graphics` has run."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from textual.containers import Container
from textual.widget import Widget
from textual_image.widget import HalfcellImage, SixelImage, TGPImage, UnicodeImage

from shep_tui.graphics import Graphics, fitted
from shep_tui.widgets.cells import paragraph
from shep_tui.widgets.file_dialog import FileDialog
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.pane import Text
from store.mail.parse import Attachment
from store.viewers.pictures import Picture, read_picture

Drawing = HalfcellImage | SixelImage | TGPImage | UnicodeImage

_DRAWINGS: dict[Graphics, type[Drawing]] = {"sixel": SixelImage, "kitty": TGPImage, "blocks": HalfcellImage}
_STEPS = {"down": 1, "page-down": 1, "next-message": 1, "up": -1, "page-up": -1, "previous-message": -1}
_FRAME = (2, 4)  # The columns and rows that the border and the two last lines take.


class PicturesDialog(FileDialog):
    def __init__(
        self, pictures: Sequence[Attachment], first: int, graphics: Graphics, save: Callable[[Attachment], None]
    ) -> None:
        super().__init__("")
        self._pictures, self._index, self._save = pictures, first, save
        self._best = self._graphics = graphics
        self._picture: Picture | None = None
        self._drawing: Drawing | None = None
        self._note = "", ""  # Shown in place of a picture: the text and its style.
        self._notice = Text(lambda width: paragraph(self._note[0], width, self._note[1]), base="surface")
        self._canvas = Container()
        self._canvas.styles.align = ("center", "middle")

    def contents(self) -> Iterable[Widget]:
        yield from (self._notice, self._canvas)

    def on_mount(self) -> None:
        self._go_to(self._index)

    def on_resize(self) -> None:
        self._draw()

    def on_screen_suspend(self) -> None:
        self._erase()

    def on_screen_resume(self) -> None:
        self._draw()

    def hints(self) -> list[Hint]:
        steps = [fixed("right n", "Next", partial(self._step, 1)), fixed("left p", "Previous", partial(self._step, -1))]
        other = "Blocks" if self._graphics == self._best else "Full detail"
        return [
            *(steps if len(self._pictures) > 1 else []),
            fixed("s", "Save", partial(self._save, self._pictures[self._index])),
            *([fixed("b", other, self._switch_graphics)] if self._best != "blocks" else []),
            fixed("escape", "Close", self.leave),
        ]

    def move(self, command: str) -> None:
        if command in _STEPS:
            self._step(_STEPS[command])
        elif command in ("first", "last"):
            self._go_to(0 if command == "first" else len(self._pictures) - 1)

    def _step(self, step: int) -> None:
        if len(self._pictures) > 1:
            self._go_to((self._index + step) % len(self._pictures))

    def _switch_graphics(self) -> None:
        """A terminal may claim graphics that it cannot draw, as tmux and kitty before 0.28 do."""
        self._graphics = "blocks" if self._graphics == self._best else self._best
        self._draw()

    def _go_to(self, index: int) -> None:
        self._index = index
        self._show(index, None, "Loading…", "muted")
        self.app.session.lanes.run_newest(
            "pictures",
            partial(read_picture, self._pictures[index]),
            partial(self._show, index),
            lambda error: self._show(index, None, str(error), "error"),
        )

    def _show(self, index: int, picture: Picture | None, note: str = "", style: str = "") -> None:
        if index != self._index or self.left:
            return
        self._picture, self._note = picture, (note, style)
        place = f"{index + 1} of {len(self._pictures)}" if len(self._pictures) > 1 else ""
        size = f"{picture.width}×{picture.height}" if picture else ""
        self.retitle(" · ".join(filter(None, [place, self._pictures[index].name, size])))
        self._draw()

    def _draw(self) -> None:
        self._erase()
        if self._picture and self.is_active:
            image, (columns, rows) = self._picture.image, self.app.size
            in_grey = self.app.no_color and self._graphics == "blocks"
            self._drawing = drawing = (UnicodeImage if in_grey else _DRAWINGS[self._graphics])(image)
            room = columns - _FRAME[0], rows - _FRAME[1]
            drawing.styles.width, drawing.styles.height = fitted(image.size, room, self._graphics)
            self._canvas.mount(drawing)

    def _erase(self) -> None:
        if drawing := self._drawing:
            drawing.image = None  # Has kitty let go of it.
            drawing.remove()
        self._drawing = None
