"""Small questions over another screen."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from shep_tui.draw.cells import long_date
from shep_tui.screens.ordered import OrderedScreen, R
from shep_tui.widgets.inputs import Field
from shep_tui.widgets.keybar import Hint, KeyBar
from store.errors import UsageError
from store.mail.text import clean, clean_line


class Dialog(OrderedScreen[R]):
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 60%;
        &:ansi { background: transparent; }
        & > Vertical {
            width: 70; max-width: 100%; height: auto; max-height: 100%; padding: 1 2 0 2; overflow-y: auto;
            background: $surface; border: round $primary; border-title-color: $foreground; border-title-style: bold;
        }
        & Field { background: $foreground 10%; margin-top: 1; }
        & Field:ansi { text-style: underline; }
        & KeyBar { margin-top: 1; padding: 0; background: transparent; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back")]

    def box(self, title: str) -> Vertical:
        box = Vertical()
        box.border_title = Content(clean_line(title))
        return box

    def action_back(self) -> None:
        self.leave(None)


class Choice(Dialog[str]):
    """Its result is the key that was chosen. Enter chooses nothing, so a stray one destroys nothing."""

    def __init__(self, title: str, text: str, choices: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._question, self._text, self._choices = title, text, dict(choices)

    def compose(self) -> ComposeResult:
        with self.box(self._question):
            yield Static(Content(clean(self._text)))
            hints = [Hint(key, clean_line(label), f"choose({key!r})") for key, label in self._choices.items()]
            yield KeyBar(hints if "n" in self._choices else [*hints, Hint("Esc", "Back", "back")])

    def intercept(self, key: str) -> bool:
        if key in self._choices:
            self.leave(key)
        return key in self._choices

    def action_choose(self, key: str) -> None:
        self.leave(key)


def confirm(app: App[object], title: str, text: str, yes: str, then: Callable[[], object], no: str = "Back") -> None:
    def answered(key: str | None) -> None:
        if key == "y":
            then()

    app.push_screen(Choice(title, text, [("y", yes), ("n", no)]), answered)


def pick(app: App[object], title: str, accounts: Sequence[str], then: Callable[[str], object]) -> None:
    """Asks which account is meant, unless there is just one."""
    if len(accounts) == 1:
        then(accounts[0])
        return
    choices = dict(zip("123456789abcdefghijklm", accounts, strict=False))

    def answered(key: str | None) -> None:
        if key:
            then(choices[key])

    app.push_screen(Choice(title, "Which account?", list(choices.items())), answered)


class When(Dialog[float]):
    """Asks for a time to come, and shows how it is understood."""

    AUTO_FOCUS = "Field"

    def __init__(self) -> None:
        super().__init__()
        self._field = Field(placeholder="tomorrow 9am, fri, in 2 hours, 3 March 14:00", id="when")
        self._reading = Static(" ")

    def compose(self) -> ComposeResult:
        with self.box("Send later"):
            yield Static("It leaves with the first sync after this time, so Shep must be running by then.")
            yield self._field
            yield self._reading
            yield KeyBar([Hint("Enter", "Schedule", "accept"), Hint("Esc", "Back", "back")])

    def on_mount(self) -> None:
        self.set_focus(self._field)

    def intercept(self, key: str) -> bool:
        if key == "enter":
            self.action_accept()
        return key == "enter"

    def on_input_changed(self) -> None:
        self._read(complain=False)

    def action_accept(self) -> None:
        if moment := self._read(complain=True):
            self.leave(moment)

    def _read(self, complain: bool) -> float | None:
        from store.query.dates import parse_when

        try:
            moment = parse_when(self._field.value)
        except UsageError as error:
            self._reading.update(Content.styled(clean_line(str(error)) if complain else " ", "$error"))
            return None
        self._reading.update(Content.styled(long_date(moment), "$success"))
        return moment
