"""The half of the app that screens and commands call on. It is apart from `app.py`, which imports the screens."""

import os
import signal
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, cast

from textual import events
from textual.app import App, SuspendNotSupported
from textual.screen import Screen

from shep_tui import themes
from shep_tui.keys.registry import SCREENS
from shep_tui.keys.router import KeyTarget, Router, Task, Typed
from shep_tui.model.lanes import Failed
from shep_tui.model.session import Session
from store.errors import ShepError

T = TypeVar("T")


class Host(App[None], inherit_bindings=False):  # Textual's key for quitting would overtake the keys that are waiting.
    """Takes keys and the results of background jobs one at a time, and redraws the screen in front after them."""

    def __init__(self, session: Session, notice: str) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)  # Or Textual paints black on black.
        self.toasts, self.tell = session.toasts, session.toasts.tell
        self.use_session(session)
        self.notice = notice  # Shown at the start, and in the help.
        self.router = Router(self._front, lambda: self.browser.reconcile(), self.toasts.fail)
        self._woken = self._quitting = False
        for theme in themes.OWN:
            self.register_theme(theme)
        self.use_theme(self.store.config.app.theme)

    def use_session(self, session: Session) -> None:
        self.session, self.store, self.keymap, self.browser = session, session.store, session.keymap, session.browser

    def use_theme(self, name: str) -> None:
        self.theme = "terminal" if self.no_color else themes.check_theme(name)
        self.palette = themes.Palette(self.current_theme, self.no_color)

    def open(self, name: str, *arguments: object) -> None:
        """Opens one of the registry's screens, importing it if this is its first use."""
        module, _, kind = SCREENS[name].source.partition(":")
        self.show(getattr(import_module(f"shep_tui.screens.{module}"), kind)(*arguments))

    def show(self, screen: Screen[Any]) -> None:
        """Puts a screen or a dialog in front. The keys that follow go to it, once it is mounted."""
        self.push_screen(screen)
        self.wake()

    def set_up(self) -> None:
        """Opens the screen that adds an account."""
        raise NotImplementedError

    def run_next(self, *lines: str) -> None:
        """Runs these commands on the screen in front, ahead of any key that is waiting."""
        self.router.run_next(partial(cast(KeyTarget, self.screen).run_command, line) for line in lines)

    def fetch(self, job: Callable[[], T], then: Callable[[T], object], failed: Failed | None = None) -> None:
        """Reads what a command needs, off the UI thread. Later keys wait for it."""
        self.session.lanes.run("commands", job, *self.router.expect(then, failed))

    def interact(self, task: Task) -> None:
        """Runs what the mouse asks for, unless keys are waiting: by their end, what was clicked may have moved."""
        if not self.router.waiting:
            self.router.run_next([task])
        self.wake()

    def on_terminal(self, job: Callable[[], T]) -> T:
        """Lends the terminal, and Ctrl-C with it, to the program that the job runs."""
        # A handler, since an ignored signal would stay ignored in the child.
        previous = signal.signal(signal.SIGINT, lambda *_: None)
        failure: Exception | None = None
        try:
            with self.suspend():
                try:
                    result = job()
                except Exception as error:  # One that left the block would leave the app suspended.
                    failure = error
        except SuspendNotSupported:
            raise ShepError("Shep cannot hand this terminal to another program.") from None
        finally:
            signal.signal(signal.SIGINT, previous)
        if failure:
            raise failure
        return result

    def quit(self) -> None:
        """Exits. No key or result is acted on after this."""
        self._quitting = True
        self.exit()

    def wake(self) -> None:
        """Asks for a turn of `_settle`, from any thread."""
        if not self._woken:
            self._woken = True
            self.call_later(self._settle)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            self.app_focus = True  # As Textual does, for a terminal that does not say when it has the focus again.
            self.router.typed.append(_typed(event))
            await self._settle()
        else:
            await super().on_event(event)

    def _front(self) -> KeyTarget | None:
        ready = not self._quitting and self.screen_stack and self.screen.is_mounted
        return cast(KeyTarget, self.screen) if ready else None

    async def _settle(self) -> None:
        self._woken = False
        if self.is_running and not self._quitting:
            self.session.lanes.deliver()
            await self.router.run()
            if screen := self._front():
                screen.redraw()


def _typed(event: events.Key | events.Paste) -> Typed:
    if isinstance(event, events.Paste):
        return Typed("", event.text.replace("\r\n", "\n").replace("\r", "\n"))
    text = event.character
    if text and text.isprintable() and not event.key.startswith(("ctrl+", "alt+", "super+", "meta+")):
        return Typed("space" if text == " " else text, text)
    return Typed(event.key)
