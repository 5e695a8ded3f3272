"""Running a viewer: in the background, on the terminal, or for the text that it prints."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import IO, NamedTuple

from store.errors import ShepError
from store.files import failing_as
from store.mail.charsets import decode_text
from store.mail.limits import MAX_SHOWN_BYTES
from store.mail.text import clean, clean_line
from store.private import PrivateFolder

START_SECONDS = 0.3  # How long a viewer in the background is watched, to tell of one that fails at once.
OUTPUT_SECONDS = 30
# How long a decrypted file outlasts a viewer in the background, which may only have handed its name to another program.
GRACE_SECONDS = 3
OPENER_GRACE_SECONDS = 30
_OVERSTRUCK = re.compile(".\b")  # How nroff prints bold and underlined letters.


class Mode(Enum):
    BACKGROUND = auto()
    TERMINAL = auto()
    OUTPUT = auto()


class Viewer(NamedTuple):
    """A program that is ready to show one file or link. Its `mode` says which of its methods runs it."""

    name: str
    arguments: Sequence[str]
    mode: Mode
    target: str  # The file's path, or the link.
    reads_stdin: bool = False
    folder: PrivateFolder | None = None  # Holds the file, if that is decrypted. It goes when the viewer has ended.

    def start(self) -> None:
        """Leaves it running, with no terminal. It may outlive Shep."""
        grace = OPENER_GRACE_SECONDS if self.name in ("open", "xdg-open") else GRACE_SECONDS
        with self._lending(grace), tempfile.TemporaryFile() as errors:
            process = self._spawn(subprocess.DEVNULL, errors)
            try:
                self._check(process.wait(START_SECONDS), errors)
            except subprocess.TimeoutExpired:
                threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie while the app runs.

    def run_on_terminal(self) -> None:
        """Waits for it to end. Call it on the main thread."""
        previous = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the viewer's to act on.
        try:
            with self._lending(), failing_as(ShepError, f"Cannot run {self.name}"), self._input() as given:
                status = subprocess.call(self.arguments, stdin=given if self.reads_stdin else None)
        finally:
            signal.signal(signal.SIGINT, previous)
        self._check(0 if status == -signal.SIGINT else status)

    def output(self) -> str:
        """What it prints, made safe for a terminal."""
        with self._lending(), tempfile.TemporaryFile() as errors, self._spawn(subprocess.PIPE, errors) as process:
            assert process.stdout
            timer = threading.Timer(OUTPUT_SECONDS, _stop, [process])
            timer.start()
            try:
                printed = process.stdout.read(MAX_SHOWN_BYTES)
                if len(printed) == MAX_SHOWN_BYTES:
                    printed += f"\n[Only the first {MAX_SHOWN_BYTES // 10**6} MB is shown.]".encode()
                elif process.wait() == -signal.SIGKILL:
                    raise ShepError(f"{self.name} was stopped, since it took more than {OUTPUT_SECONDS} seconds.")
                elif not printed.strip():  # Many converters print the text, and then fail over a detail.
                    self._check(process.returncode, errors)
            finally:
                timer.cancel()
                if process.returncode is None:
                    _stop(process)
        return clean(_OVERSTRUCK.sub("", decode_text(printed))).rstrip()

    @contextmanager
    def _lending(self, grace_seconds: int = 0) -> Iterator[None]:
        try:
            yield
        finally:
            if self.folder:
                self.folder.leave(grace_seconds) if grace_seconds else self.folder.remove()

    def _input(self) -> IO[bytes]:
        return Path(self.target if self.reads_stdin else os.devnull).open("rb")

    def _spawn(self, stdout: int, stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        with failing_as(ShepError, f"Cannot run {self.name}"), self._input() as given:
            # In a session of its own it has no terminal, and so cannot draw over the app.
            held = [self.folder.handle.fileno()] if self.folder else []
            return subprocess.Popen(
                self.arguments, stdin=given, stdout=stdout, stderr=stderr, start_new_session=True, pass_fds=held
            )

    def _check(self, status: int, errors: IO[bytes] | None = None) -> None:
        if status:
            said = os.pread(errors.fileno(), 4000, 0).decode(errors="replace") if errors else ""
            last_line = clean_line(said.strip().rpartition("\n")[2])[:300]
            raise ShepError(f"{self.name} ended with status {status}. {last_line}".strip())


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Ends it and the rest of its pipeline."""
    with suppress(ProcessLookupError, PermissionError):  # It has ended already. macOS raises the second.
        os.killpg(process.pid, signal.SIGKILL)
