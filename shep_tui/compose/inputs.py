"""Text fields, and a screen that applies keys in the order they were typed.

Textual hands a key to the widget that has the focus when it arrives, and runs bindings only once the key has bubbled
up. In a burst, letters would overtake Tab, Backspace and Send. So keys here all go through one queue.
"""

from collections import deque
from collections.abc import Callable
from threading import Thread
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, OptionList, TextArea

from store.errors import ShepError
from store.mail.text import clean, clean_line

R = TypeVar("R")
T = TypeVar("T")
Typed = events.Key | events.Paste
_REVERSE = Style(reverse=True)


class Field(Input):
    DEFAULT_CSS = """
    Field { width: 1fr; }
    Field:nocolor > .input--cursor, Field:nocolor > .input--selection { text-style: reverse; }
    """

    def __init__(self, value: str = "", placeholder: str = "", *, id: str, password: bool = False) -> None:
        super().__init__(value, placeholder, password=password, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def post_message(self, message: Message) -> bool:
        return self.screen.post_message(message) if isinstance(message, Typed) else super().post_message(message)

    def fill(self, text: str) -> None:
        self.value = clean(text).replace("\n", " ").replace("\t", " ")
        self.cursor_position = len(self.value)

    def enter(self, text: str) -> None:
        self.replace(self.one_line(clean(text).strip("\n")), *self.selection)

    def one_line(self, text: str) -> str:
        return text.replace("\n", " ")


class Body(TextArea):
    def __init__(self) -> None:
        super().__init__(id="body", soft_wrap=True, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def post_message(self, message: Message) -> bool:
        return self.screen.post_message(message) if isinstance(message, Typed) else super().post_message(message)

    def enter(self, text: str) -> None:
        self.replace(clean(text), *self.selection, maintain_selection_offset=False)


class LineList(OptionList):
    """One line to an option. Where colour cannot mark the cursor, reverse video does, which CSS cannot ask of it."""

    DEFAULT_CSS = """
    LineList, LineList:focus {
        text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1; background-tint: transparent;
        & > .option-list--option-highlighted { color: $foreground; background: $primary 30%; text-style: bold; }
        &:ansi > .option-list--option-highlighted { background: transparent; }
        & > .option-list--option-disabled { color: $foreground; }
    }
    """

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        colourless = self.app.no_color or self.app.current_theme.ansi
        if colourless and self.scroll_offset.y + y == self.highlighted and (self.has_focus or not self.can_focus):
            return Strip([Segment(part.text, (part.style or Style()).without_color + _REVERSE) for part in strip])
        return strip


class OrderedScreen(ModalScreen[R], Generic[R]):
    """No key reaches the screens beneath, until this one has closed."""

    DEFAULT_CSS = """
    OrderedScreen, OrderedScreen:ansi { background: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "step(1)"), Binding("shift+tab", "step(-1)")]

    def __init__(self) -> None:
        super().__init__()
        self._typed: deque[Typed] = deque()
        self.left = False
        self._leave_with: tuple[R | None] | None = None

    def post_message(self, message: Message) -> bool:
        if not isinstance(message, Typed):
            return super().post_message(message)
        self._typed.append(message)
        self.go_on()
        return True

    def go_on(self) -> None:
        """Call it when `must_wait` may have changed."""
        self.call_later(self._apply_typed)

    def must_wait(self, event: Typed) -> bool:
        return False

    def intercept(self, key: str) -> bool:
        """Whether the key was used up, before any field or binding sees it."""
        return False

    def action_for(self, key: str, character: str | None) -> str | None:
        """An action of the screen that comes before any binding."""
        return None

    def has_typed(self, key: str) -> bool:
        return any(isinstance(event, events.Key) and event.key == key for event in self._typed)

    def drop_typed(self) -> None:
        self._typed.clear()

    def leave(self, result: R | None = None) -> None:
        """Closes this screen once. If another has opened over it, that one goes first."""
        if self.left:
            return
        self.left = True
        if self.is_active:
            self._hand_over(result)
        else:
            self._leave_with = (result,)

    def on_screen_resume(self) -> None:
        if self._leave_with and self.is_active:
            (result,), self._leave_with = self._leave_with, None
            self._hand_over(result)

    def _hand_over(self, result: R | None) -> None:
        self.dismiss(result)
        while self._typed:
            self._pass_on(self._typed.popleft())

    def in_thread(self, job: Callable[[], T], then: Callable[[T], None], failed: Callable[[Exception], None]) -> None:
        """For work that waits on a server or a lock. The thread is a daemon, so that it never delays quitting."""

        def run() -> None:
            try:
                self.call_later(then, job())
            except Exception as error:
                self.call_later(failed, error)

        Thread(target=run, daemon=True).start()

    def on_descendant_focus(self) -> None:
        for row in self.query(".row"):
            row.set_class(self.focused in row.children, "current")

    def action_step(self, direction: int) -> None:
        """In document order. Textual's own goes by position, which a field that has just appeared does not have."""
        chain = [
            widget
            for widget in self.walk_children(Widget)
            if widget.focusable and all(node.styles.display != "none" for node in widget.ancestors_with_self)
        ]
        if chain:
            self.set_focus(chain[(chain.index(self.focused) + direction) % len(chain) if self.focused in chain else 0])

    async def _apply_typed(self) -> None:
        while self._typed and not self.must_wait(self._typed[0]):
            event = self._typed.popleft()
            if self.is_active or not self.app.is_running:
                await self._apply(event)
            else:
                self._pass_on(event)

    def _pass_on(self, event: Typed) -> None:
        if isinstance(event, events.Key):
            self.app.post_message(events.Key(event.key, event.character))
        else:
            self.app.post_message(events.Paste(event.text))

    async def _apply(self, event: Typed) -> None:
        field = self.focused if isinstance(self.focused, Field | Body) else None
        if isinstance(event, events.Paste):
            if field:
                field.enter(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        elif self.intercept(event.key):
            return
        elif field and event.character and event.is_printable:
            field.enter(event.character)
        elif isinstance(field, Body) and event.key == "enter":
            field.enter("\n")
        elif action := self.action_for(event.key, event.character):
            await self.app.run_action(action, self)
        elif (active := self.active_bindings.get(event.key)) and active.enabled:
            await self.app.run_action(active.binding.action, active.node)


def explain(error: Exception) -> str:
    """Anything but a ShepError is a fault in Shep, and its type is part of the story."""
    return clean_line(str(error) if isinstance(error, ShepError) else f"{type(error).__name__}: {error}")
