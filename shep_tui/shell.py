"""Runs a person's own shell commands. Mail reaches them on standard input only, never in the command line."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from store.errors import ShepError
from store.mail.export import mbox_entry
from store.mail.text import clean_line
from store.reader.reader import Reader

if TYPE_CHECKING:
    from shep_tui.session import Session


def pipe(session: "Session", ids: list[int], line: str) -> None:
    """On the terminal, so that pagers and prompts work: one message as it is, several as an mbox."""
    failure = None
    with session.app.suspend():
        # Ctrl-C is meant for the command. A handler, unlike ignoring the signal, is not inherited.
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            status = _feed(session, ids, line)
            outcome = "Done" if status == 0 else f"The command ended with status {status}"
            print(f"\n{outcome}. Press Enter to return to Shep.", end="", file=sys.__stdout__, flush=True)
            os.read(0, 4096)
        except (OSError, ShepError) as error:
            failure = error  # Raised here, it would leave the app suspended.
        finally:
            signal.signal(signal.SIGINT, interrupt)
    if failure:
        raise ShepError(f"Could not pipe to {line}: {failure}")


def _feed(session: "Session", ids: list[int], line: str) -> int:
    with subprocess.Popen(line, shell=True, stdin=subprocess.PIPE, env=_environment(session)) as process:
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.writelines(_mail(session.reader, ids))
    return process.returncode


def _mail(reader: Reader, ids: list[int]) -> Iterator[bytes]:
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
