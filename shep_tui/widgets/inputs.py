"""Text fields and lists. They leave their keys to the screen, which applies them in order."""

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input, OptionList, TextArea

from store.mail.text import clean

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
