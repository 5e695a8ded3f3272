"""Fields to type in, and the rows of a form. Their screen gives them their keys, in the router's order."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Input

from shep_tui.widgets.cells import Row, fit, target, width_of
from shep_tui.widgets.pane import Pane
from store.mail.text import clean


class Editable:
    """A widget that takes typed text."""

    @property
    def selected_text(self) -> str:
        raise NotImplementedError

    def enter(self, text: str) -> None:
        """Puts typed or pasted text at the cursor, without its control characters."""
        raise NotImplementedError


class Field(Input, Editable):
    """One line of text."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+b", "cursor_left"), Binding("ctrl+f", "cursor_right")]

    def __init__(self, hint: str = "", *, id: str | None = None, classes: str = "", most: int = 0) -> None:
        """`hint` shows while it is empty. `most` limits its length. With the id "password" it is masked."""
        super().__init__("", hint, id=id, classes=classes, compact=True, select_on_focus=False)
        self.cursor_blink, self.password = False, id == "password"
        self._most = most

    def fill(self, text: str) -> None:
        self.value = clean(text).replace("\n", " ").replace("\t", " ")
        self.cursor_position = len(self.value)

    def enter(self, text: str) -> None:
        text = self.one_line(clean(text).strip("\n")).replace("\t", " ")
        if text := text[: max(self._most - len(self.value), 0)] if self._most else text:
            self.replace(text, *self.selection)

    def one_line(self, text: str) -> str:
        return text.replace("\n", " ")


class FormRow(Horizontal):
    """A label and the widgets that it names."""

    def __init__(self, label: str, *widgets: Widget, classes: str = "", base: str = "") -> None:
        super().__init__(FormLabel(label, widgets, base), *widgets, classes=classes)


class FormLabel(Pane):
    """It stands out while one of its widgets has the focus, and a click on it gives them the focus."""

    def __init__(self, text: str, widgets: tuple[Widget, ...], base: str) -> None:
        super().__init__(base=base)
        self._text, self._named = text if base else f" {text}", widgets

    def draw(self, width: int, height: int) -> list[Row]:
        return [fit(((self._text, "title" if self.screen.focused in self._named else "muted"),), width, self.base)]

    def on_click(self, event: events.Click) -> None:
        self.screen.set_focus(self._named[0])


class Radio(Pane, can_focus=True):
    """One of a few choices, side by side."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,space", "turn(1)"), Binding("left", "turn(-1)")]

    def __init__(self, labels: Mapping[str, str], changed: Callable[[], None], *, id: str) -> None:
        super().__init__(id=id)
        self.value = next(iter(labels))
        self._labels, self._changed = labels, changed

    def choose(self, value: str) -> None:
        self.value = value
        self._changed()

    def action_turn(self, direction: int) -> None:
        values = list(self._labels)
        self.choose(values[(values.index(self.value) + direction) % len(values)])

    def on_pane_clicked(self, click: Pane.Clicked) -> None:
        click.stop()
        self.app.interact(lambda: self.choose(click.value))

    def _pieces(self) -> Row:
        chosen = "cursor bold" if self.screen.focused is self else "bold"
        pieces: Row = ()
        for value, label in self._labels.items():
            text = (f"● {label}", chosen) if value == self.value else (f"○ {label}", "muted")
            pieces += ("  " * bool(pieces), ""), target("choice", value), text
        return pieces

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return width_of(self._pieces())

    def draw(self, width: int, height: int) -> list[Row]:
        return [fit(self._pieces(), width)]
