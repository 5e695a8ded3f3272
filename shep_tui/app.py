"""The app. It imports no screen: the registry names them, and they call on it."""

import asyncio
import gc
import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, cast

from textual import events
from textual.app import App, SuspendNotSupported
from textual.screen import Screen

from shep_tui import themes
from shep_tui.keys.registry import SCREENS
from shep_tui.keys.router import KeyTarget, Router, Task, Typed
from shep_tui.lanes import Failed, T
from shep_tui.model import reminders
from shep_tui.model.session import Session, Start
from shep_tui.model.settings import Settings
from shep_tui.model.staging import WRITER
from store.accounts.following import ConfigFollower
from store.accounts.settings import Config
from store.errors import Locked, ShepError

POLL_SECONDS = 0.2
NOTICE_SECONDS = 45
FIRST_REMINDER_SECONDS = 2  # The first keys come first.


class ShepApp(App[None], inherit_bindings=False):  # Textual's key for quitting would overtake keys that are waiting.
    """Takes keys and the results of background jobs one at a time, and redraws the screen in front after them."""

    TITLE = "Shep"
    CSS_PATH = "shep.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, session: Session, mailto: str | None = None, notice: str = "", sync: bool = True) -> None:
        """`notice` shows at the start and in the help. Without `sync` no background process is started."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)  # Or Textual paints black on black.
        self.toasts, self.tell, self.notice = session.toasts, session.toasts.tell, notice
        self.router = Router(self._front, lambda: self.browser.reconcile(), self.toasts.fail)
        self._mailto, self._sync = mailto, sync
        self._woken = False
        self._next_settings: Settings | None = None
        self._settings_problem = ""
        self._stopped = threading.Event()
        self.use_session(session)
        self.use_theme(self.store.config.app.theme)

    def get_default_screen(self) -> Screen[None]:
        return _screen_class("mail")()

    def on_mount(self) -> None:
        lanes = self.session.lanes
        lanes.wake = self.wake
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())  # The terminal is blank by then.
        lanes.deliver(patience=0.3 if self.store.accounts else 0)  # The first rows are in the first paint.
        if self.notice:
            self.tell(self.notice, seconds=NOTICE_SECONDS)
        # Keys typed before then are meant for the composer or set-up, if one is about to open.
        painted, _ = self.router.expect(lambda _: self._painted())
        self.call_after_refresh(lanes.post, partial(painted, None))
        self.wake()

    def _painted(self) -> None:
        self._start() if self.store.accounts else self.set_up()
        threading.Thread(target=self._poll, name="poll", daemon=True).start()
        if not self.is_headless:
            gc.freeze()
            gc.enable()
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self.quit)

    def _start(self) -> None:
        session = self.session
        if self._sync:
            session.background.start()
        session.staging.draft_returned = lambda draft: self.open("composer", Start("draft", draft))
        session.recover_editor_files()
        if self._mailto:
            self.open("composer", Start("mailto", url=self._mailto))
            self._mailto = None

    def set_up(self) -> None:
        """Opens the screen that adds an account, and then the store with that account."""

        def done(config: Config | None) -> None:
            if config:
                self.fetch(partial(Settings.of, config), self._offer_settings)
            elif not self.store.accounts:
                self.quit()

        self.open("set-up", self.store.config.path, done)

    def _poll(self) -> None:
        """Notices what a sync, the command line, an editor or a second app has changed."""
        follower, reminders_due = ConfigFollower(self.store.config), time.monotonic() + FIRST_REMINDER_SECONDS
        while not self._stopped.wait(POLL_SECONDS):
            session = self.session
            try:
                if config := follower.changed():
                    session.lanes.post(partial(self._offer_settings, Settings.of(config)))
            except ShepError as error:
                session.lanes.post(partial(self._refuse_settings, str(error)))
            self._look_for_changes(session)
            if time.monotonic() >= reminders_due:
                reminders_due = time.monotonic() + reminders.LOOK_SECONDS
                session.lanes.post(session.reminders.look)

    def _look_for_changes(self, session: Session) -> None:
        with suppress(ShepError), session.store.db.explained():
            if (revision := session.reader.revision()) > session.browser.revision:
                session.lanes.post(partial(session.browser.catch_up, revision))

    def _refuse_settings(self, problem: str) -> None:
        if problem != self._settings_problem:
            self.tell(f"The old settings stay in force. {problem}", error=True, seconds=NOTICE_SECONDS)
        self._settings_problem = problem

    def _offer_settings(self, settings: Settings) -> None:
        if self._settings_problem:
            self.tell("The config file is in order again.")
        self._next_settings, self._settings_problem = settings, ""
        self._take_settings()

    def _take_settings(self) -> None:
        """Puts changed settings in force. Those that replace the session wait until no screen depends on it."""
        settings, old, before = self._next_settings, self.session, self.store.config.app
        if settings is None or (settings.start_afresh(old.store) and old.store.accounts and self.screen_stack[1:]):
            return
        self._next_settings = None
        if settings.start_afresh(old.store):
            self._stop_syncing()
            self.use_session(Session(settings.store, settings.keymap, old.lanes, self.toasts))
            self.session.aside = old.aside
            if self.store.accounts:
                self._start()
            elif old.store.accounts:
                self.set_up()
        else:
            old.follow_settings(settings.store, settings.keymap)
            self.use_session(old)
            if self._sync and self.store.accounts:
                old.background.start()  # If it was started while the file was broken, it has stopped.
        now = self.store.config.app
        if (now.theme, now.colours) != (before.theme, before.colours):
            self.use_theme(now.theme)

    def _stop_syncing(self) -> None:
        if self._sync and self.store.accounts:
            self.session.background.close()

    def finish(self) -> list[str]:
        """Waits, after the screen has closed, for every change to be on disk. Returns what could not be saved."""
        lanes = self.session.lanes
        self._stopped.set()
        try:
            if not lanes.finish(WRITER, 1):
                with suppress(OSError):  # The terminal may be gone.
                    os.write(2, "Saving your last changes…\n".encode())
                lanes.finish(WRITER)
        finally:
            self._stop_syncing()
        return [str(error) for error in lanes.undelivered_failures(WRITER)]

    # What screens and commands ask of the app

    def use_session(self, session: Session) -> None:
        self.session, self.store, self.keymap, self.browser = session, session.store, session.keymap, session.browser

    def use_theme(self, name: str) -> None:
        """Draws in this theme, with the config's colours laid over it."""
        colours = self.store.config.app.colours
        theme = themes.tinted("terminal" if self.no_color else name, colours)
        self.register_theme(theme)
        self.set_reactive(App.theme, theme.name)
        self.mutate_reactive(App.theme)  # Its colours may have changed under the same name.
        self.palette = themes.Palette(theme, self.no_color, colours)

    def allows(self, command: str) -> bool:
        """Whether the command is worth offering."""
        return True

    def instead_of(self, command: str) -> Callable[[], None] | None:
        """What runs in place of the screen's own command, if anything does."""
        return None

    def open(self, name: str, *arguments: object) -> None:
        """Opens one of the registry's screens, importing it if this is its first use."""
        self.show(_screen_class(name)(*arguments))

    def show(self, screen: Screen[Any]) -> None:
        """Puts a screen or a dialog in front. The keys that follow go to it, once it is mounted."""
        self.push_screen(screen)
        self.wake()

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

    def unlocking(self, job: Callable[[], T], then: Callable[[T], object], failed: Failed | None = None) -> None:
        """Like `fetch`, for a job that may need a secret key. If that is locked, gpg gets the terminal to ask on."""
        fail = failed or self.toasts.fail

        def ask(error: Exception) -> None:
            if not isinstance(error, Locked):
                return fail(error)
            self._with_passphrase(job, then, fail)

        self.fetch(job, then, ask)

    def _with_passphrase(self, job: Callable[[], T], then: Callable[[T], object], failed: Failed) -> None:
        """Runs the job with the app suspended. No key that was typed meanwhile runs as a command."""
        from store.crypto.engine import asking  # Not at launch.

        def run() -> T:
            os.write(2, b"Waiting for gpg to unlock your key.\n")
            try:
                return asking(job)
            finally:
                with suppress(termios.error):  # The rest of a passphrase that was cut short, or typed once too often.
                    termios.tcflush(0, termios.TCIFLUSH)

        self.router.typed.clear()
        try:
            result = self.on_terminal(run)
        except Exception as error:
            return failed(error)
        self.browser.conversation.rendering.follow_keys()
        then(result)

    def quit(self) -> None:
        """Exits. No key or result is acted on after this."""
        self._stopped.set()
        self.exit()

    # Keys and results meet here, one at a time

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
        ready = not self._stopped.is_set() and self.screen_stack and self.screen.is_mounted
        return cast(KeyTarget, self.screen) if ready else None

    async def _settle(self) -> None:
        self._woken = False
        if self.is_running and not self._stopped.is_set():
            self.session.lanes.deliver()
            await self.router.run()
            self._take_settings()
            if screen := self._front():
                screen.redraw()


def _screen_class(name: str) -> Callable[..., Screen[None]]:
    module, _, kind = SCREENS[name].source.partition(":")
    return cast(Callable[..., Screen[None]], getattr(import_module(f"shep_tui.screens.{module}"), kind))


def _typed(event: events.Key | events.Paste) -> Typed:
    if isinstance(event, events.Paste):
        return Typed("", event.text.replace("\r\n", "\n").replace("\r", "\n"))
    text = event.character
    if text and text.isprintable() and not event.key.startswith(("ctrl+", "alt+", "super+", "meta+")):
        return Typed("space" if text == " " else text, text)
    return Typed(event.key)


def open_browser(url: str) -> bool:
    """Returns whether there was a browser to try. A text browser would fight the app for the terminal."""
    from store.viewers.choosing import for_link  # It would slow the launch.

    if viewer := for_link(url, has_terminal=False):
        quiet = subprocess.DEVNULL
        subprocess.Popen(viewer.arguments, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return viewer is not None
