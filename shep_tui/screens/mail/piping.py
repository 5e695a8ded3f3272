"""Commands that run a shell command on mail. Mail reaches it on standard input only, never in the command line."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT

from shep_tui.app import ShepApp
from shep_tui.screens.mail.staging import meant
from shep_tui.widgets.picker import ask
from store.errors import ShepError
from store.mail.text import clean, clean_line
from store.raw import pieces
from store.reader.listing import once
from store.reader.reader import Reader
from store.terms import MessageId


def messages_meant(app: ShepApp) -> list[MessageId]:
    """Those that an action would apply to, oldest first."""
    about = meant(app)
    return about.oldest_first() if about else []


def do_pipe(app: ShepApp, line: str = "") -> None:
    reader, about = app.session.reader, meant(app)
    if about:
        ids = about.oldest_first()

        def different() -> list[MessageId]:
            app.session.originals.download(ids)
            return [entry.id for entry in once(reader.messages(ids))]

        def run(command: str) -> None:
            app.fetch(different, lambda found: pipe_on_terminal(app, _mail(reader, found), command))

        run(line) if line else ask(app, f"Pipe {about.amount} to", "Run", run, example="less, wc -l…")


def do_shell(app: ShepApp, line: str = "") -> None:
    run = partial(_run_quietly, app, messages_meant(app))
    run(line) if line else ask(app, "Run, with the ids on its input", "Run", run)


def pipe_on_terminal(
    app: ShepApp, mail: Iterable[bytes], line: str, folder: Path | None = None, note: str = ""
) -> None:
    """Runs the line on the terminal, so that pagers and prompts work. `note` is printed after its output."""

    def run() -> None:
        with subprocess.Popen(line, shell=True, stdin=PIPE, cwd=folder, env=_environment(app)) as process:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.writelines(mail)
        outcome = f"The command ended with status {process.returncode}" if process.returncode else "Done"
        wait_for_enter(f"{clean(note)}\n{outcome}. ".lstrip())

    try:
        app.on_terminal(run)
    except (OSError, ShepError) as error:
        raise ShepError(f"Could not pipe to {line}: {error}") from None


def wait_for_enter(outcome: str) -> None:
    """Keeps what a program printed on the terminal until it has been read."""
    print(f"\n{outcome}Press Enter to return to Shep.", end="", file=sys.__stdout__, flush=True)
    os.read(0, 4096)


def _mail(reader: Reader, ids: list[MessageId]) -> Iterator[bytes]:
    """One message as it is, or several as an mbox."""
    from store.mail.export import mbox_entry  # It loads the mail parser, which would slow the launch.

    for message in ids:
        raw = reader.raw(message)
        yield from pieces(raw) if len(ids) == 1 else mbox_entry(raw, reader.arrived(message))


def _run_quietly(app: ShepApp, ids: list[MessageId], line: str) -> None:
    def run() -> str:
        given, environment = "".join(f"{message}\n" for message in ids).encode(), _environment(app)
        # In a session of its own it has no terminal, and so cannot draw over the app.
        done = subprocess.run(
            line, shell=True, input=given, stdout=PIPE, stderr=STDOUT, env=environment, start_new_session=True
        )
        said = clean_line(done.stdout[-2000:].decode(errors="replace").strip().rpartition("\n")[2])
        if done.returncode:
            raise ShepError(f"{line} ended with status {done.returncode}. {said}".strip())
        return said or f"Ran {line}"

    app.session.lanes.run("shell", run, app.tell, app.toasts.fail)


def _environment(app: ShepApp) -> dict[str, str]:
    return {**os.environ, "SHEP_CONFIG": str(app.store.config.path)}
