"""`shep demo`."""

import shlex
import signal
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from shep_cli import output, session, terminal
from shep_cli.commands.sync import sync_once
from shep_cli.demo.session import running_demo


def demo(
    no_app: Annotated[bool, Option("--no-app", help="Only serve the sample mail, until interrupted.")] = False,
) -> None:
    """Try Shep on sample mail, served from this machine. Your own mail and settings are left alone."""
    if not no_app:
        terminal.need_terminal("`shep demo --no-app` serves the sample mail without it.")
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
        from shep_tui.launch import run  # Other commands must not wait for the app to load.

        run(path, notice=notice)
