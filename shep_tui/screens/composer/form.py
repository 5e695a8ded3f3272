"""The fields of a letter: its headers, its attachments and its text."""

import os
import re
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

from msgspec.structs import replace
from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from shep_tui.app import ShepApp
from shep_tui.screens.composer import completion
from shep_tui.screens.composer.body import Body
from shep_tui.screens.composer.completion import Completions, Offer
from shep_tui.screens.composer.keys import KeysLine
from shep_tui.screens.composer.recipients import Recipients
from shep_tui.widgets.cells import Row, lines_of, rule
from shep_tui.widgets.fields import Field, FormRow
from shep_tui.widgets.pane import Text
from shep_tui.widgets.row_list import Cell, Line, RowList
from store.errors import UsageError
from store.mail.compose.letter import Enclosure, Letter, attach_file
from store.mail.text import clean, clean_line, file_size

T = TypeVar("T")
MOST_ROWS = 4
OTHER_ROWS = 10  # What the addresses leave for the heading, the other fields, some text and the last two lines.

LABELS = {"sender": "From", "to": "To", "cc": "Cc", "bcc": "Bcc", "subject": "Subject"}


def read_file(typed: str) -> Enclosure:
    """The file at a typed path, to attach."""
    path = os.path.expanduser(typed)
    if not os.path.lexists(path):
        # Terminals quote or escape the path of a file that is dropped on them.
        path = os.path.expanduser(re.sub(r"\\(.)", r"\1", typed.strip().strip("'\"")))
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise UsageError(f"cannot attach {path!r}: it is not an ordinary file")  # Reading a pipe might never end.
    return attach_file(path)


class Removables(RowList, Generic[T], can_focus=True):
    """A short list from which a key or a click removes an item: the files, and the further headers."""

    BINDINGS: ClassVar = [Binding("delete,backspace", "remove"), Binding("down", "move(1)"), Binding("up", "move(-1)")]

    def __init__(self, label: Callable[[T], str], *, id: str) -> None:
        super().__init__(id=id)
        self.items: tuple[T, ...] = ()
        self._label = label

    @property
    def rows_taken(self) -> int:
        return min(len(self.items), MOST_ROWS)

    def fill(self, items: tuple[T, ...]) -> None:
        self.items = items
        cross = Cell("✕", 1, "error", target="remove")
        cells = [[cross, Cell(self._label(each), target="item")] for each in items]
        self.show([Line(str(number), each) for number, each in enumerate(cells)])
        self.styles.height = self.rows_taken

    def draw(self, width: int, height: int) -> list[Row]:
        self.cursor_style = "cursor" if self.screen.focused is self else ""
        return super().draw(width, height)

    action_move = RowList.move

    def action_remove(self) -> None:
        self.fill(tuple(each for number, each in enumerate(self.items) if number != self.index))


class LetterForm(Vertical):
    app = getters.app(ShepApp)

    def __init__(self) -> None:
        super().__init__(id="page")
        self.fields = {name: (Recipients if name in ("to", "cc", "bcc") else Field)(id=name) for name in LABELS}
        self.body, self.completions = Body(), Completions()
        self.files = Removables[Enclosure](lambda each: f"{each.name}  {file_size(len(each.data))}", id="files")
        self.headers = Removables[tuple[str, str]](lambda each: clean_line(": ".join(each)), id="headers")
        self.path = Field("Tab completes a path, Enter attaches it", id="path")
        self.problem = ""  # Shown below the text.
        self._lists: dict[Removables[Any], FormRow] = {
            self.headers: FormRow("Headers", self.headers),
            self.files: FormRow("Files", self.files),
        }
        self._attaching = FormRow("Attach", self.path)
        self.keys = KeysLine(self.app)
        self._protection = FormRow("Secure", Text(self.keys.rows, id="keys", indent=False))
        for row in (*self._lists.values(), self._attaching, self._protection):
            row.display = False
        self.given = Letter()  # It holds what no field shows.
        self._last_focused: object = None

    def compose(self) -> ComposeResult:
        for name, label in LABELS.items():
            field = self.fields[name]
            yield FormRow(label, field, note=field.note if isinstance(field, Recipients) else str)
        yield self._protection
        yield from self._lists.values()
        yield self._attaching
        yield Text(lambda width: [rule(width)], id="rule")
        yield self.body
        yield Text(lambda width: lines_of(self.problem, "error bold"), id="problem")

    def fill(self, letter: Letter) -> None:
        self.body.load_text(clean(letter.body))
        self.update(letter)

    def update(self, letter: Letter) -> None:
        """Like `fill`, for a letter that is being written: the cursor stays, and the text's edits can be undone."""
        self.given = letter
        for name, field in self.fields.items():
            if field.value != getattr(letter, name):
                field.fill(getattr(letter, name))
        self.body.rewrite(clean(letter.body))
        self.headers.fill(letter.headers)
        self.files.fill(letter.enclosures)

    def letter(self) -> Letter:
        typed = {name: field.value for name, field in self.fields.items()}
        return replace(
            self.given, **typed, body=self.body.text, enclosures=self.files.items, headers=self.headers.items
        )

    def follow_focus(self) -> None:
        """Shows each list while it has items, and ends the completion of a field that has lost the focus."""
        for listed, row in self._lists.items():
            row.display = bool(listed.items)
            if self.screen.focused is listed and not listed.items:
                self.screen.set_focus(self.body)
        if (focused := self.screen.focused) is not self._last_focused:
            self._last_focused = focused
            self.completions.close(focused if isinstance(focused, Field) else None)
            if focused is self.fields["sender"] and len(known := completion.senders(self.app.store.config)) > 1:
                self.completions.offer(self.fields["sender"], Offer(known))

    def redraw(self) -> None:
        self.follow_focus()
        self.body.redraw()
        self._protection.display = bool(self.keys.protection)
        height, focused = self.app.size.height, self.screen.focused
        resting = [each for each in self.fields.values() if isinstance(each, Recipients) and each is not focused]
        taken = sum(each.take_room(height // 8) for each in resting) + sum(each.rows_taken for each in self._lists)
        if isinstance(focused, Recipients):
            focused.take_room(height - OTHER_ROWS - taken)

    def ask_for_path(self, asking: bool) -> None:
        self.path.value = ""
        self._attaching.display = asking
        self.screen.set_focus(self.path if asking else self.body)
        self.completions.close(self.path)

    def suggest(self) -> None:
        """Looks for completions of the field in focus."""
        self.follow_focus()
        field = self.screen.focused
        if isinstance(field, Recipients) and not (field.value and field.cursor_at_end):
            self.completions.close(field)
        elif isinstance(field, Recipients):
            self.completions.look_up_people(field)
        elif field is self.path:
            self.completions.look_up(self.path, completion.suggest_paths)
