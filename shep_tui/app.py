"""The app: what it does as it starts and ends. What screens ask of it meanwhile is in `host.py`."""

import asyncio
import gc
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from textual.screen import Screen

from shep_tui.host import Host
from shep_tui.keys.keymap import Keymap
from shep_tui.model.drafts import Start
from shep_tui.model.session import Session
from shep_tui.model.staging import WRITER
from shep_tui.screens.mail.screen import MailScreen
from shep_tui.widgets.dialog import Question
from shep_tui.widgets.picker import Picker
from store.accounts.settings import Config
from store.disk.store import Store
from store.errors import ShepError

POLL_SECONDS = 0.2
NOTICE_SECONDS = 45


class ShepApp(Host):
    TITLE = "Shep"
    CSS_PATH = "shep.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, session: Session, mailto: str | None = None, notice: str = "", sync: bool = True) -> None:
        """Without `sync` no background process is started, and the store is shown as it is."""
        super().__init__(session, notice)
        self._mailto, self._sync = mailto, sync
        self._stopped = threading.Event()

    def get_default_screen(self) -> Screen[None]:
        return MailScreen()

    def on_mount(self) -> None:
        lanes = self.session.lanes
        lanes.wake = self.wake
        lanes.deliver(patience=0.3 if self.store.accounts else 0)  # The first rows are in the first paint.
        if self.notice:
            self.tell(self.notice, seconds=NOTICE_SECONDS)
        # Keys typed before then are meant for the composer or set-up, if one is about to open.
        painted, _ = self.router.expect(lambda _: self._painted())
        self.call_after_refresh(lanes.post, partial(painted, None))
        self.wake()

    def _painted(self) -> None:
        for dialog in (Question.kept(self), Picker.kept(self)):  # Mounts them, ahead of the first key that needs one.
            self.push_screen(dialog)
            self.pop_screen()
        if self.store.accounts:
            self._start()
        else:
            self.set_up()
        threading.Thread(target=self._poll, name="poll", daemon=True).start()
        if not self.is_headless:
            gc.freeze()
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
        def adopt(store: Store) -> None:
            self._stop_syncing()
            session = Session(store, Keymap(store.config), self.session.lanes, self.toasts)
            session.aside = self.session.aside
            self.use_session(session)
            self._start()

        def done(config: Config | None) -> None:
            if config:
                self.fetch(lambda: Store(config), adopt)
            elif not self.store.accounts:
                self.quit()

        self.open("set-up", self.store.config.path, done)

    def _poll(self) -> None:
        """Notices what a sync, the command line or a second app has changed."""
        while not self._stopped.wait(POLL_SECONDS):
            session = self.session
            with suppress(ShepError), session.store.db.explained():
                if (revision := session.reader.revision()) > session.browser.revision:
                    session.lanes.post(partial(session.browser.catch_up, revision))

    def _stop_syncing(self) -> None:
        if self._sync and self.store.accounts:
            self.session.background.close()

    def finish(self, slow: Callable[[], None] = lambda: None) -> list[str]:
        """Waits, after the screen has closed, for every change to be on disk. Returns what could not be saved."""
        lanes = self.session.lanes
        self._stopped.set()
        try:
            if not lanes.finish(WRITER, 1):
                slow()
                lanes.finish(WRITER)
        finally:
            self._stop_syncing()
        return [str(error) for error in lanes.undelivered_failures(WRITER)]
