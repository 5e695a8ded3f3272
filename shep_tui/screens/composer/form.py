"""The fields of a letter, with their completion."""

from functools import partial

from msgspec.structs import replace
from textual import getters
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import TextArea

from shep_tui.host import Host
from shep_tui.screens.composer.attachments import Attachments
from shep_tui.screens.composer.completion import (
    Completions,
    Offer,
    Recipients,
    senders,
    suggest_paths,
    suggest_recipients,
)
from shep_tui.widgets.cells import lines_of, rule
from shep_tui.widgets.fields import Editable, Field, FormRow
from shep_tui.widgets.pane import Text
from store.accounts.settings import Account
from store.mail.compose.letter import Letter
from store.mail.compose.start import new_letter
from store.mail.text import clean

LABELS = {"sender": "From", "to": "To", "cc": "Cc", "bcc": "Bcc", "subject": "Subject"}


class Body(TextArea, Editable):
    """The letter's text."""

    def __init__(self) -> None:
        super().__init__(id="body", soft_wrap=True, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def enter(self, text: str) -> None:
        self.replace(clean(text), *self.selection, maintain_selection_offset=False)

    def swap_signature(self, old: Account, new: Account) -> None:
        """Gives the text another account's signature. One that was edited or removed is left alone."""
        before, after, cursor = new_letter(old).body, new_letter(new).body, self.cursor_location
        if before:
            head, found, tail = self.text.rpartition(before.lstrip("\n"))
            self.text = head + after.lstrip("\n") + tail if found else self.text
        elif after:
            self.text = self.text.rstrip("\n") + after
        self.move_cursor(cursor)


class LetterForm(Vertical):
    app = getters.app(Host)

    def __init__(self) -> None:
        super().__init__(id="page")
        self.fields = {name: (Recipients if name in ("to", "cc", "bcc") else Field)(id=name) for name in LABELS}
        self.body, self.files, self.completions = Body(), Attachments(), Completions()
        self.path = Field("Tab completes a path, Enter attaches it", id="path")
        self.problem = ""  # Shown below the text.
        self._attached, self._attaching = FormRow("Files", self.files), FormRow("Attach", self.path)
        self._attached.display = self._attaching.display = False
        self._given = Letter()

    def compose(self) -> ComposeResult:
        for name, label in LABELS.items():
            yield FormRow(label, self.fields[name])
        yield self._attached
        yield self._attaching
        yield Text(lambda width: [rule(width)])
        yield self.body
        yield Text(lambda width: lines_of(self.problem, "error bold"), id="problem")

    def fill(self, letter: Letter) -> None:
        self._given = letter
        for name, field in self.fields.items():
            field.fill(getattr(letter, name))
        self.body.load_text(clean(letter.body))
        self.files.fill(letter.enclosures)
        self.show_files()

    def letter(self) -> Letter:
        typed = {name: field.value for name, field in self.fields.items()}
        return replace(self._given, **typed, body=self.body.text, enclosures=self.files.enclosures)

    def toggle_markdown(self) -> None:
        self._given = replace(self._given, markdown=not self._given.markdown)

    def show_files(self) -> None:
        """Shows the row of files while there are any."""
        if self.screen.focused is self.files and not self.files.enclosures:
            self.screen.set_focus(self.body)
        self._attached.display = bool(self.files.enclosures)

    def ask_for_path(self, asking: bool) -> None:
        self.path.value = ""
        self._attaching.display = asking
        self.screen.set_focus(self.path if asking else self.body)
        self.completions.close(self.path)

    def suggest(self) -> None:
        """Looks for completions of the field in focus."""
        field = self.screen.focused
        if isinstance(field, Recipients) and not (field.value and field.cursor_at_end):
            self.completions.close(field)
        elif isinstance(field, Recipients):
            self.completions.look_up(field, partial(suggest_recipients, self.app.store))
        elif field is self.path:
            self.completions.look_up(self.path, suggest_paths)

    def suggest_senders(self) -> None:
        if len(known := senders(self.app.store.config)) > 1:
            self.completions.offer(self.fields["sender"], Offer(known, False))
