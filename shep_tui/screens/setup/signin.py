"""The dialog that waits for an OAuth2 sign-in, and shows where to go."""

from collections.abc import Callable, Iterable
from functools import partial
from threading import Event
from typing import Any

from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from shep_tui.model.lanes import Failed
from shep_tui.web import open_browser
from shep_tui.widgets.dialog import Dialog
from shep_tui.widgets.key_bar import Hint
from store.accounts.oauth import authorize_in_browser, authorize_on_device
from store.accounts.secrets import Tokens
from store.accounts.settings import OAuth
from store.mail.text import clean_line


class SignIn(Dialog):
    def __init__(
        self, settings: OAuth, address: str, on_device: bool, then: Callable[[Tokens], object], failed: Failed
    ) -> None:
        """Neither callback is called if the person gives up."""
        super().__init__(f"Sign in as {address}", 100)
        self._settings, self._address, self._on_device = settings, address, on_device
        self._then, self._failed, self._lanes = then, failed, self.app.session.lanes
        self._given_up = Event()
        self._directions = Static("Asking the provider…")  # Unlike a pane, it can hold a link that a terminal opens.
        self._url = ""

    def contents(self) -> Iterable[Widget]:
        yield self._directions

    def on_mount(self) -> None:
        def finish(callback: Callable[[Any], object], outcome: object) -> None:
            if not self.left:
                self.answer(partial(callback, outcome))

        self._lanes.run_apart(self._authorize, partial(finish, self._then), partial(finish, self._failed))

    def on_unmount(self) -> None:
        self._given_up.set()

    def hints(self) -> list[Hint]:
        return [Hint.of_key("c", "Copy the address"), Hint.of_key("escape", "Give up")]

    def intercept(self, key: str) -> bool:
        if key == "c":
            self.app.copy_to_clipboard(self._url)
        return key == "c" or super().intercept(key)

    def click_outside(self) -> None:
        """Does nothing, since the click that brings a person back from the browser may land anywhere."""

    def _authorize(self) -> Tokens:
        def show_code(url: str, code: str) -> None:
            self._lanes.post(partial(self._direct, f"On any device, open this address and enter the code {code}", url))

        def show_url(url: str) -> None:
            opened = "Your browser is opening. If it does not, open" if open_browser(url) else "Open"
            self._lanes.post(partial(self._direct, f"{opened} this address in a browser on this machine.", url))

        if self._on_device:
            return authorize_on_device(self._settings, show_code, cancel=self._given_up)
        return authorize_in_browser(self._settings, show_url, login_hint=self._address, cancel=self._given_up)

    def _direct(self, text: str, url: str) -> None:
        self._url = clean_line(url)
        link = Content.styled(self._url, "$primary").stylize(Style(link=self._url))
        self._directions.update(Content.assemble((clean_line(text), "bold"), "\n\n", link))
