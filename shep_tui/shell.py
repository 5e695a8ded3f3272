"""Runs other programs. Mail reaches them on standard input only, never in the command line."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from textual.app import App, SuspendNotSupported

from store.errors import ShepError
from store.mail.text import clean_line
from store.reader.reader import Reader

if TYPE_CHECKING:
    from shep_tui.session import Session

T = TypeVar("T")


def on_terminal(app: App[None] | App[object], job: Callable[[], T]) -> T:
    """Lends the terminal, and Ctrl-C with it, to the program that the job runs."""
    # A handler, since an ignored signal would stay ignored in the child.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    failure: Exception | None = None
    try:
        with app.suspend():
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


def open_browser(url: str) -> bool:
    """Whether there is a browser to try. A text browser would fight the app for the terminal, so it gets none."""
    if sys.platform != "darwin" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return False
    command = [sys.executable, "-P", "-m", "webbrowser", "--", url]
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return True


def pipe(session: "Session", ids: list[int], line: str) -> None:
    """On the terminal, so that pagers and prompts work: one message as it is, several as an mbox."""

    def run() -> None:
        status = _feed(session, ids, line)
        outcome = "Done" if status == 0 else f"The command ended with status {status}"
        print(f"\n{outcome}. Press Enter to return to Shep.", end="", file=sys.__stdout__, flush=True)
        os.read(0, 4096)

    try:
        on_terminal(session.app, run)
    except (OSError, ShepError) as error:
        raise ShepError(f"Could not pipe to {line}: {error}") from None


def _feed(session: "Session", ids: list[int], line: str) -> int:
    with subprocess.Popen(line, shell=True, stdin=subprocess.PIPE, env=_environment(session)) as process:
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.writelines(_mail(session.reader, ids))
    return process.returncode


def _mail(reader: Reader, ids: list[int]) -> Iterator[bytes]:
    from store.mail.export import mbox_entry

    for message in ids:
        raw = reader.raw(message)
        yield raw if len(ids) == 1 else mbox_entry(raw, reader.arrived(message))


def run_quietly(session: "Session", ids: list[int], line: str) -> None:
    def run() -> str:
        done = subprocess.run(
            line,
            shell=True,
            input="".join(f"{message}\n" for message in ids).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_environment(session),
            start_new_session=True,  # Without a terminal it cannot draw over the app.
        )
        said = clean_line(done.stdout[-2000:].decode(errors="replace").strip().rpartition("\n")[2])
        if done.returncode:
            raise ShepError(f"{line} ended with status {done.returncode}. {said}".strip())
        return said or f"Ran {line}"

    session.lanes.run("shell", run, session.tell, session.fail)


def _environment(session: "Session") -> dict[str, str]:
    return {**os.environ, "SHEP_CONFIG": str(session.store.config.path)}
