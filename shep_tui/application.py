"""The Textual app: it feeds keys to the session, paints it, and hosts the other screens."""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.screen import Screen
from textual.signal import Signal

from shep_tui.draw import themes
from shep_tui.draw.canvas import Canvas
from shep_tui.keyboard import Typed, key_name
from shep_tui.keymap import Keymap
from shep_tui.model.decisions import WRITER
from shep_tui.model.lanes import Failed
from shep_tui.session import Session, Toast
from store.accounts.settings import Config
from store.disk.store import Store
from store.errors import ShepError
from store.owner.background import Background

if TYPE_CHECKING:
    from store.producer.history import Reversal

T = TypeVar("T")
POLL_SECONDS = 0.2
NOTICE_SECONDS = 45
HANDOVER_SECONDS = 3  # The longest that keys wait for another screen to open.


class MailScreen(Screen[None]):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__(id="_default")
        self._canvas = canvas

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_screen_resume(self) -> None:
        self.app.clear_notifications()  # The toast line shows the newest of them.


class ShepApp(App[None], inherit_bindings=False):
    """Textual's own key for quitting would overtake keys that are waiting their turn."""

    TITLE = "Shep"
    ENABLE_COMMAND_PALETTE = False
    CSS = "Toast { width: auto; max-width: 80%; padding: 0 1; margin-top: 0; } ToastRack { margin-bottom: 2; }"

    def __init__(
        self, session: Session, mailto: str | None = None, notice: str | None = None, sync: bool = True
    ) -> None:
        """Without `sync` no background process is started, and the store is shown as it is."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)  # Or Textual paints black on black.
        self.changed: Signal[int] = Signal(self, "changed")
        self.canvas = Canvas(self)
        self.errors = session.errors
        self.lanes = session.lanes
        self.notice = notice
        self._mailto, self._sync = mailto, sync
        self._stopped = threading.Event()
        self._woken = False
        self._handed_over: list[Callable[[], None]] = []
        self._mirrored: Toast | None = None
        self._adopt(session)
        for theme in themes.OWN:
            self.register_theme(theme)
        self.theme = "terminal" if self.no_color else themes.check_theme(self.store.config.app.theme)

    def _adopt(self, session: Session) -> None:
        self.session, self.store, self.keymap = session, session.store, session.keymap
        self.background = Background(session.store.config)
        session.app, session.errors, session.announce = self, self.errors, self.changed.publish

    def get_default_screen(self) -> Screen[None]:
        return MailScreen(self.canvas)

    def on_mount(self) -> None:
        self.lanes.wake = self._wake
        self.lanes.deliver(patience=0.3 if self.store.accounts else 0)  # The first rows are in the first paint.
        if self.notice:
            self.session.tell(self.notice, seconds=NOTICE_SECONDS)
        self.canvas.redraw()
        self.call_after_refresh(self._painted)

    def _painted(self) -> None:
        if self.store.accounts:
            self._start()
        else:
            self.set_up()
        threading.Thread(target=self._poll, name="poll", daemon=True).start()
        if not self.is_headless:
            gc.freeze()
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self._wake()

    def _start(self) -> None:
        if self._sync:
            self.background.start()
        self.lanes.run("start", _warm_up, None, self.session.fail)
        folder = self.store.config.state_dir / "editing"
        self.lanes.run("start", lambda: list(folder.glob("*.note")), self._recover, self.session.fail)
        if url := self._mailto:
            self._mailto = None
            self.compose_with(lambda start: start.mailto(self, url))

    def _recover(self, notes: list[Path]) -> None:
        if notes:
            from shep_tui.compose.editor import recover

            recover(self, notes)

    def _stop_syncing(self) -> None:
        if self._sync and self.store.accounts:
            self.background.close()

    def _poll(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            session = self.session
            with suppress(ShepError), session.store.db.explained():
                if (revision := session.reader.revision()) > session.revision:
                    self.lanes.post(lambda: self.session.catch_up(revision))

    def finish(self, slow: Callable[[], None] = lambda: None) -> list[str]:
        """After the screen has closed: waits for every decision to be on disk. Returns what could not be saved."""
        self._stopped.set()
        try:
            if not self.lanes.finish(WRITER, 1):
                slow()
                self.lanes.finish(WRITER)
        finally:
            self._stop_syncing()
        return [str(error) for error in self.lanes.undelivered_failures(WRITER)]

    # Keys and results meet here, one at a time, in the app's own message queue.

    def _wake(self) -> None:
        if not self._woken:
            self._woken = True
            self.call_later(self._settle)

    def _in_front(self) -> bool:
        return len(self.screen_stack) == 1 and not self._exit

    async def on_event(self, event: events.Event) -> None:
        keyboard = self.session.keyboard
        if (
            isinstance(event, events.Key | events.Paste)
            and not event.is_forwarded
            and (self._in_front() or keyboard.waiting)
        ):
            keyboard.typed.append(_typed(event))
            await self._settle()
        else:
            await super().on_event(event)

    async def _settle(self) -> None:
        self._woken = False
        if self._exit:
            return
        self.lanes.deliver()
        session, keyboard = self.session, self.session.keyboard
        while self._handed_over and (len(self.screen_stack) > 1 or not self.lanes.outstanding("reader")):
            # A screen's fields get the focus only once it has been drawn.
            self.screen.call_after_refresh(self.lanes.post, self._handed_over.pop())
        keyboard.pump(self._in_front)
        while keyboard.typed and not keyboard.holds and len(self.screen_stack) > 1:
            event = keyboard.typed.popleft().event
            assert isinstance(event, events.Event)
            await super().on_event(event)
        self.canvas.redraw()
        if (toast := session.toast) is not self._mirrored:
            self._mirrored = toast
            if toast and len(self.screen_stack) > 1:
                text = f"{toast.text} ({self.key_for('undo')} in the list undoes it)" if toast.undoable else toast.text
                self.notify(text, severity="error" if toast.error else "information", markup=False)

    def interact(self, work: Callable[[Session], None]) -> None:
        """For the mouse. What was clicked may have moved by the time waiting keys have run, so it is then ignored."""
        if not self.session.keyboard.waiting:
            self.session.keyboard.attempt(lambda: work(self.session))
            self.canvas.redraw()
        self._wake()

    def hand_over(self, open_screen: Callable[[], object]) -> None:
        """Keys typed while a screen is opening are meant for it, and must not run as commands here."""
        keyboard = self.session.keyboard
        held = [True]

        def release() -> None:
            if held:
                held.clear()
                keyboard.holds -= 1

        open_screen()
        keyboard.holds += 1
        self._handed_over.append(release)
        self.lanes.after(HANDOVER_SECONDS, release)
        self._wake()

    def compose_with(self, begin: Callable[[ModuleType], object]) -> None:
        from shep_tui.compose import start

        self.session.open_drafts = lambda: start.open_drafts(self)
        self.hand_over(lambda: begin(start))

    def set_up(self) -> None:
        from shep_tui.setup.screen import SetupScreen

        def reopened(session: Session) -> None:
            self._stop_syncing()
            self._adopt(session)
            self._start()

        def done(config: Config | None) -> None:
            if config:
                self.read(lambda: Store(config), lambda store: reopened(Session(store, Keymap(config), self.lanes)))
            elif not self.store.accounts:
                self.exit()

        self.hand_over(lambda: self.push_screen(SetupScreen(self.store.config.path), done))

    def use_theme(self, name: str) -> None:
        self.theme = "terminal" if self.no_color else name
        self.canvas.restyle()

    # What `Host` promises.

    def read(self, job: Callable[[], T], then: Callable[[T], None], failed: Failed | None = None) -> None:
        self.lanes.run("reader", job, then, failed or self.session.fail)

    def write(
        self, job: Callable[[], T], then: Callable[[T], None] | None = None, failed: Failed | None = None
    ) -> None:
        self.session.decisions.forget()  # The job may add to the history, as a send does.
        self.session.decisions.write(job, then, failed or self.session.fail)

    def tell(self, text: str, *, error: bool = False, seconds: float = 0) -> None:
        self.session.tell(text, error=error, seconds=seconds)
        self._wake()

    def offer_undo(self, text: str) -> None:
        self.session.tell(text, undoable=True)
        self._wake()

    def announce_reversal(self, reversal: "Reversal") -> None:
        self.session.reversed(reversal)
        self._wake()

    def run_command(self, name: str) -> None:
        self.session.keyboard.steps.append(name)
        self._wake()

    def key_for(self, name: str) -> str:
        return self.session.keymap.key_for(name)


def _typed(event: events.Key | events.Paste) -> Typed:
    if isinstance(event, events.Paste):
        return Typed("", event.text, event)
    key = key_name(event.key, event.character)
    return Typed(key, " " if key == "space" else key if len(key) == 1 else "", event)


def _warm_up() -> None:
    """Loads what the first action and the first search need, so that they do not wait for it."""
    import store.producer.history
    import store.producer.messages
    import store.query.parser  # noqa: F401
