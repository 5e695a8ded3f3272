"""The fields of a letter, with their completion."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Label, Static

from shep_tui.compose.attachments import Attachments
from shep_tui.compose.completion import Completions, Offer, Recipients, senders, suggest_paths, suggest_recipients
from shep_tui.host import Host
from shep_tui.widgets.inputs import Body, Field
from store.mail.compose.letter import Letter
from store.mail.text import clean

LABELS = {"sender": "From", "to": "To", "cc": "Cc", "bcc": "Bcc", "subject": "Subject"}


class LetterForm(Vertical):
    DEFAULT_CSS = """
    LetterForm {
        width: 100%; max-width: 104; height: 1fr; padding: 0 1; background: $background;
        border: round $primary; border-title-color: $foreground; border-title-style: bold;
        border-subtitle-color: $text-muted;
        & Horizontal { height: auto; }
        & Label { width: 9; color: $text-muted; }
        & Field { background: transparent; }
        & .current > Label { color: $accent; text-style: bold; }
        & #subject { text-style: bold; }
        & #head { height: auto; border-bottom: solid $foreground 20%; }
        & Body, & Body:focus { height: 1fr; padding: 0; background: $background; scrollbar-size-vertical: 1; }
        & #attached, & #attaching { display: none; }
        & #problem { display: none; height: auto; max-height: 4; color: $error; text-style: bold; }
    }
    """

    def __init__(self, host: Host, settled: Callable[[], None]) -> None:
        super().__init__()
        self._host = host
        self.fields = {name: (Recipients if name in ("to", "cc", "bcc") else Field)(id=name) for name in LABELS}
        self.body, self.files = Body(), Attachments()
        self.path = Field(placeholder="Tab completes a path, Enter attaches it", id="path")
        self.problem = Static(id="problem", markup=False)
        self.completions = Completions(host, settled)
        self._attached = Horizontal(Label("Files"), self.files, id="attached", classes="row")
        self._attaching = Horizontal(Label("Attach"), self.path, id="attaching", classes="row")
        self._given = Letter()

    def compose(self) -> ComposeResult:
        with Vertical(id="head"):
            for name, label in LABELS.items():
                yield Horizontal(Label(label), self.fields[name], classes="row")
            yield self._attached
            yield self._attaching
        yield self.body
        yield self.problem

    def fill(self, letter: Letter) -> None:
        self._given = letter
        for name, field in self.fields.items():
            field.fill(getattr(letter, name))
        self.body.load_text(clean(letter.body))
        self.files.show(letter.enclosures)
        self.show_files()

    def letter(self) -> Letter:
        typed = {name: field.value for name, field in self.fields.items()}
        return replace(self._given, **typed, body=self.body.text, enclosures=self.files.enclosures)

    def set_markdown(self, markdown: bool) -> None:
        self._given = replace(self._given, markdown=markdown)

    def complain(self, text: str = "") -> None:
        self.problem.update(text)
        self.problem.display = bool(text)

    def show_files(self) -> None:
        if self.screen.focused is self.files and not self.files.enclosures:
            self.screen.set_focus(self.body)
        self._attached.display = bool(self.files.enclosures)

    def ask_for_path(self, asking: bool) -> None:
        self.path.value = ""
        self._attaching.display = asking
        self.screen.set_focus(self.path if asking else self.body)
        self.completions.close(self.path)

    def suggest(self) -> None:
        """For the text of the focused field, unless that was done already."""
        field = self.screen.focused
        if isinstance(field, Recipients) and not (field.value and field.cursor_at_end):
            self.completions.close(field)
        elif isinstance(field, Recipients):
            self.completions.look_up(field, partial(suggest_recipients, self._host.store))
        elif field is self.path:
            self.completions.look_up(self.path, suggest_paths)

    def suggest_senders(self) -> None:
        if len(known := senders(self._host.store.config)) > 1:
            self.completions.offer(self.fields["sender"], Offer(known, False))

    def on_click(self, event: events.Click) -> None:
        row = event.widget.parent if isinstance(event.widget, Label) else None
        if row:
            self.screen.set_focus(row.children[1])
