"""Commands that run other programs. Mail reaches them on standard input only, never in the command line."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from shep_tui.host import Host
from shep_tui.screens.mail.staging import meant
from shep_tui.widgets.picker import ask
from store.errors import ShepError
from store.ids import MessageId
from store.mail.text import clean_line, counted
from store.reader.reader import Reader


def _messages(app: Host) -> list[MessageId]:
    """The open message, or else those that an action would apply to, oldest first."""
    if app.browser.pane == "reader":
        return [entry.id for entry in [app.browser.message()] if entry]
    about = meant(app)
    return [each.message for each in sorted(about.chosen.members.values(), key=lambda m: m.key)] if about else []


def do_pipe(app: Host, line: str = "") -> None:
    if ids := _messages(app):
        run = partial(_pipe, app, ids)
        run(line) if line else ask(app, f"Pipe {counted(len(ids))} to", "Run", run, example="less, git am…")


def do_shell(app: Host, line: str = "") -> None:
    run = partial(_run_quietly, app, _messages(app))
    run(line) if line else ask(app, "Run, with the ids on its input", "Run", run)


def _pipe(app: Host, ids: list[MessageId], line: str) -> None:
    """Runs the line on the terminal, so that pagers and prompts work."""

    def run() -> None:
        with subprocess.Popen(line, shell=True, stdin=subprocess.PIPE, env=_environment(app)) as process:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.writelines(_mail(app.session.reader, ids))
        outcome = f"The command ended with status {process.returncode}" if process.returncode else "Done"
        print(f"\n{outcome}. Press Enter to return to Shep.", end="", file=sys.__stdout__, flush=True)
        os.read(0, 4096)

    try:
        app.on_terminal(run)
    except (OSError, ShepError) as error:
        raise ShepError(f"Could not pipe to {line}: {error}") from None


def _mail(reader: Reader, ids: list[MessageId]) -> Iterator[bytes]:
    """One message as it is, or several as an mbox."""
    from store.mail.export import mbox_entry  # It loads the mail parser, which would slow the launch.

    for message in ids:
        raw = reader.raw(message)
        yield raw if len(ids) == 1 else mbox_entry(raw, reader.arrived(message))


def _run_quietly(app: Host, ids: list[MessageId], line: str) -> None:
    def run() -> str:
        done = subprocess.run(
            line,
            shell=True,
            input="".join(f"{message}\n" for message in ids).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_environment(app),
            start_new_session=True,  # Without a terminal it cannot draw over the app.
        )
        said = clean_line(done.stdout[-2000:].decode(errors="replace").strip().rpartition("\n")[2])
        if done.returncode:
            raise ShepError(f"{line} ended with status {done.returncode}. {said}".strip())
        return said or f"Ran {line}"

    app.session.lanes.run("shell", run, app.tell, app.toasts.fail)


def _environment(app: Host) -> dict[str, str]:
    return {**os.environ, "SHEP_CONFIG": str(app.store.config.path)}
