"""The files attached to the letter being written."""

import os
import re
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.style import Style

from shep_tui.draw.cells import file_size
from shep_tui.widgets.inputs import LineList
from store.errors import UsageError
from store.mail.compose.letter import Enclosure, attach_file
from store.mail.text import clean_line


def read_file(typed: str) -> Enclosure:
    path = os.path.expanduser(typed)
    if not os.path.lexists(path):
        # Terminals quote or escape the path of a file that is dropped on them.
        path = os.path.expanduser(re.sub(r"\\(.)", r"\1", typed.strip().strip("'\"")))
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise UsageError(f"cannot attach {path!r}: it is not an ordinary file")  # Reading a pipe might never end.
    return attach_file(path)


class Attachments(LineList):
    DEFAULT_CSS = """
    Attachments, Attachments:focus { width: 1fr; max-height: 4; background: transparent; }
    Attachments:blur > .option-list--option-highlighted { background: transparent; text-style: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("delete,backspace", "remove")]

    class Removed(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="files", compact=True, markup=False)
        self.enclosures: tuple[Enclosure, ...] = ()

    def show(self, enclosures: tuple[Enclosure, ...]) -> None:
        self.enclosures, highlighted = enclosures, self.highlighted or 0
        self.set_options(
            Content.assemble(
                Content.styled("✕ ", "$error").stylize(Style.from_meta({"remove": index})),
                clean_line(each.name),
                (f"  {file_size(len(each.data))}", "dim"),
            )
            for index, each in enumerate(enclosures)
        )
        self.styles.height = len(enclosures)
        self.highlighted = min(highlighted, len(enclosures) - 1) if enclosures else None

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("remove")) is not None:
            event.prevent_default()
            self.action_remove(index)

    def action_remove(self, index: int | None = None) -> None:
        index = self.highlighted if index is None else index
        if index is not None:
            self.show(self.enclosures[:index] + self.enclosures[index + 1 :])
            self.post_message(self.Removed())
