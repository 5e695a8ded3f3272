"""Lends the terminal to another program: an editor, or a command that prompts. Also opens a browser."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from textual.app import App, SuspendNotSupported

from store.errors import ShepError

T = TypeVar("T")


class Edited(NamedTuple):
    text: str
    file: Path  # Delete it once the text is stored.
    problem: str | None
    intact: bool  # False if the text is not all that the file holds.


def on_terminal(app: App[object], job: Callable[[], T]) -> T:
    """Ctrl-C is left to the program that the job runs."""
    # A handler, since an ignored signal would stay ignored in the child.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    failure: Exception | None = None
    try:
        with app.suspend():
            try:
                return_value = job()
            except Exception as error:  # One that left the block would leave the app suspended.
                failure = error
    except SuspendNotSupported:
        raise ShepError("Shep cannot hand this terminal to another program.") from None
    finally:
        signal.signal(signal.SIGINT, previous)
    if failure:
        raise failure
    return return_value


def edit(app: App[object], text: str, folder: Path) -> Edited:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"

    def run() -> Edited:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix="draft-", suffix=".eml", delete=False) as stream:
            stream.write(text.encode())
        file = Path(stream.name)
        status = subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], check=False).returncode
        problem = f"The editor ({editor}) ended with status {status}. Check $VISUAL and $EDITOR." if status else None
        data = file.read_bytes()
        try:
            return Edited(data.decode(), file, problem, True)
        except UnicodeDecodeError:
            return Edited(data.decode(errors="replace"), file, f"The text is not UTF-8. It is kept in {file}.", False)

    try:
        return on_terminal(app, run)
    except OSError as error:
        raise ShepError(f"Cannot edit {error.filename or folder}: {error.strerror}.") from None


def open_browser(url: str) -> bool:
    """Whether there is a browser to try. A text browser would fight the app for the terminal, so it gets none."""
    if sys.platform != "darwin" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return False
    command = [sys.executable, "-P", "-m", "webbrowser", "--", url]
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return True
