"""Starts the app. The first page is read while Textual is still being imported."""

import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import Any

from shep_tui.keys.keymap import Keymap
from shep_tui.lanes import Lanes
from shep_tui.model.session import Session
from shep_tui.model.status import Toasts
from store.accounts.config import load
from store.disk.store import Store
from store.errors import ShepError
from store.log import start_log


class _Terminal(io.FileIO):
    """Drops output once the terminal has closed. An error would end Textual's writer, and the app would wait on it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def open_session(config_path: Path | None) -> Session:
    config = load(config_path, missing_ok=True)
    keymap = Keymap(config)
    start_log(config)
    lanes = Lanes()
    return Session(Store(config), keymap, lanes, Toasts(lanes))


def run(config_path: Path | None, mailto: str | None = None, notice: str = "") -> None:
    """Runs the app. Raises BadConfig before it opens, and ShepError afterwards if a change was not saved."""
    os.environ.setdefault("TEXTUAL_FPS", "1000")  # Bounds how long a repaint waits after the one before it.
    os.environ.setdefault("ESCDELAY", "30")
    gc.disable()  # Starting makes many objects and no garbage. The app turns it on after its first paint.
    session = open_session(config_path)
    from shep_tui.app import ShepApp  # Textual takes a while to load, and the first page is read meanwhile.

    drawn_on = io.BufferedWriter(_Terminal(2, "w", closefd=False))
    sys.__stderr__ = io.TextIOWrapper(drawn_on, sys.stderr.encoding, "backslashreplace")  # type: ignore[misc]
    app = ShepApp(session, mailto, notice)
    sys.setswitchinterval(0.0005)  # The UI thread waits this long for the GIL after each system call.
    try:
        app.run()
    finally:
        for number in (signal.SIGHUP, signal.SIGTERM):  # A closing terminal may send more than one.
            signal.signal(number, lambda *_: None)
        unsaved = app.finish()
    if unsaved:
        raise ShepError(f"Not all changes were saved. {' '.join(dict.fromkeys(unsaved))}")
    if app.return_code:
        raise SystemExit(app.return_code)
