"""Fields to type in, and the rows of a form. Their screen gives them their keys, in the router's order."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Protocol, runtime_checkable

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input

from shep_tui.widgets.cells import Row, fit, target
from shep_tui.widgets.pane import Pane
from store.mail.text import clean


@runtime_checkable
class Editable(Protocol):
    """A widget that takes typed or pasted text at its cursor, and leaves out the control characters."""

    @property
    def selected_text(self) -> str: ...
    def enter(self, text: str) -> None: ...


class Field(Input):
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

    def __init__(
        self, label: str, *widgets: Widget, classes: str = "", base: str = "", note: Callable[[], str] = str
    ) -> None:
        """`note` gives a few characters to show after the label."""
        super().__init__(FormLabel(label, widgets, base, note), *widgets, classes=classes)


class FormLabel(Pane):
    """It stands out while one of its widgets has the focus, and a click on it gives them the focus."""

    def __init__(self, text: str, widgets: tuple[Widget, ...], base: str, note: Callable[[], str]) -> None:
        super().__init__(base=base)
        self._text, self._named, self._note = text if base else f" {text}", widgets, note

    def draw(self, width: int, height: int) -> list[Row]:
        label = (self._text, "title" if self.screen.focused in self._named else "muted")
        note: Row = ((f"{text} ", "accent"),) if (text := self._note()) else ()
        return [fit((label,), width, self.base, note)]

    def on_click(self, event: events.Click) -> None:
        self.screen.set_focus(self._named[0])


class Radio(Pane, can_focus=True):
    """One of a few choices, side by side."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,space", "turn(1)"), Binding("left", "turn(-1)")]

    def __init__(self, labels: Mapping[str, str], changed: Callable[[], None], *, id: str) -> None:
        super().__init__(id=id)
        self.value = next(iter(labels))
        self._labels, self._changed = labels, changed
        self.styles.width = len("  ○ ".join(labels.values())) + 2

    def choose(self, value: str) -> None:
        self.value = value
        self._changed()

    def action_turn(self, direction: int) -> None:
        values = list(self._labels)
        self.choose(values[(values.index(self.value) + direction) % len(values)])

    def on_pane_clicked(self, click: Pane.Clicked) -> None:
        click.stop()
        self.app.interact(lambda: self.choose(click.value))

    def draw(self, width: int, height: int) -> list[Row]:
        chosen = "cursor bold" if self.screen.focused is self else "bold"
        pieces: Row = ()
        for value, label in self._labels.items():
            text = (f"● {label}", chosen) if value == self.value else (f"○ {label}", "muted")
            pieces += ("  " * bool(pieces), ""), target("choice", value), text
        return [fit(pieces, width)]
