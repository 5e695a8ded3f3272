"""`shep` with no command, and `shep demo`."""

import shlex
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

from shep_cli import output, session
from store.errors import UsageError


def open_app(mailto: Annotated[str | None, Argument(metavar="[mailto:...]")] = None) -> None:
    """Open the app."""
    _need_terminal("`shep --help` lists the commands for scripts.")
    from shep_tui.launch import run

    run(session.current.config_path, mailto)


def demo(
    no_app: Annotated[bool, Option("--no-app", help="Only serve the sample mail, until interrupted.")] = False,
) -> None:
    """Try Shep on sample mail, served from this machine. Your own mail and settings are left alone."""
    from shep_cli.commands.sync import sync_once
    from shep_cli.demo.session import running_demo

    if not no_app:
        _need_terminal("`shep demo --no-app` serves the sample mail without it.")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # So that the servers stop and the files go.
    output.status("Starting the demo's mail servers")
    path = session.current.config_path = session.current.opened.enter_context(running_demo())
    store = session.open_store()
    for report in sync_once(store, None):
        if report.error:
            raise typer.Exit(report.exit_code)
    notice = f"To use the demo from a second terminal: export SHEP_CONFIG={shlex.quote(str(path))}"
    with suppress(*([KeyboardInterrupt] if no_app else [])):  # From the moment that a caller can know the path.
        output.result({"config": str(path)}, notice)
        output.flush()
        if no_app:
            output.note("Serving until Ctrl-C.")
        while no_app:
            signal.pause()
    if not no_app:
        from shep_tui.launch import run

        run(path, notice=notice)


def _need_terminal(advice: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(f"The app needs a terminal. {advice}")
