"""Runs the commands that change events. Their modules load icalendar, so they are imported off the UI thread."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from shep_tui.app import ShepApp

_MODULES = ("changing", "answering")


def _find(name: str) -> Callable[..., object] | None:
    modules = [import_module(f"shep_tui.screens.calendar.{each}") for each in _MODULES]
    return next(filter(None, (getattr(each, f"do_{name.replace('-', '_')}", None) for each in modules)), None)


def load_ahead(app: ShepApp) -> None:
    app.session.lanes.run("loading", partial(_find, ""), None, app.toasts.fail)


def run_loaded(app: ShepApp, name: str, *arguments: object) -> None:
    """Calls the function `do_<name>` of one of those modules. Later keys wait for it."""
    app.fetch(partial(_find, name), lambda run: run and run(app, *arguments))
