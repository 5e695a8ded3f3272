"""`shep` with no command."""

from typing import Annotated

from typer import Argument

from shep_cli import session, terminal


def open_app(mailto: Annotated[str | None, Argument(metavar="[mailto:...]")] = None) -> None:
    """Open the app."""
    terminal.need_terminal("`shep --help` lists the commands for scripts.")
    from shep_tui.launch import run  # Other commands must not wait for the app to load.

    run(session.current.config_path, mailto)
