"""Waits for an OAuth2 sign-in, showing where to go."""

from threading import Event

from textual.app import ComposeResult
from textual.content import Content
from textual.style import Style
from textual.widgets import Static

from shep_tui.screens.dialogs import Dialog
from shep_tui.shell import open_browser
from shep_tui.widgets.keybar import Hint, KeyBar
from store.accounts.secrets import Tokens
from store.accounts.settings import OAuth
from store.mail.text import clean_line


class SignIn(Dialog[Tokens | Exception]):
    """Its result is None if the person gave up."""

    DEFAULT_CSS = """
    SignIn > Vertical { width: 100%; max-width: 100; }
    """

    def __init__(self, settings: OAuth, address: str, on_device: bool) -> None:
        super().__init__()
        self._settings, self._address, self._on_device = settings, address, on_device
        self._given_up = Event()
        self._directions = Static("Asking the provider…")
        self.url = ""

    def compose(self) -> ComposeResult:
        with self.box(f"Sign in as {self._address}"):
            yield self._directions
            yield KeyBar([Hint("c", "Copy the address", "copy"), Hint("Esc", "Give up", "back")])

    def on_mount(self) -> None:
        self.in_thread(self._authorize, self.leave, self.leave)

    def on_unmount(self) -> None:
        self._given_up.set()

    def intercept(self, key: str) -> bool:
        if key == "c":
            self.action_copy()
        return key == "c"

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.url)

    def _authorize(self) -> Tokens:
        from store.accounts.oauth import authorize_in_browser, authorize_on_device

        def show_code(url: str, code: str) -> None:
            self.call_later(self._direct, f"On any device, open this address and enter the code {code}", url)

        def show_url(url: str) -> None:
            opened = "Your browser is opening. If it does not, open" if open_browser(url) else "Open"
            self.call_later(self._direct, f"{opened} this address in a browser on this machine.", url)

        if self._on_device:
            return authorize_on_device(self._settings, show_code, cancel=self._given_up)
        return authorize_in_browser(self._settings, show_url, login_hint=self._address, cancel=self._given_up)

    def _direct(self, text: str, url: str) -> None:
        self.url = clean_line(url)
        link = Content.styled(self.url, "$primary").stylize(Style(link=self.url))
        self._directions.update(Content.assemble((clean_line(text), "bold"), "\n\n", link))
