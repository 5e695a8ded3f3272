"""The one list of commands behind the keys, the palette, the help and the table in the docs."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., None])

GROUPS = {
    "moving": "Moving around",
    "selecting": "Selecting",
    "acting": "Acting on mail",
    "reading": "Reading",
    "writing": "Writing",
    "folders": "Folders",
    "general": "General",
    "reviewing": "In a review",
}
"""The modules of `shep_tui.commands`, and their headings."""


class Command(NamedTuple):
    name: str
    title: str
    keys: tuple[str, ...]
    argument: str  # What may follow the name in a binding. Without it the command asks.
    group: str
    run: Callable[..., None]

    @property
    def in_review(self) -> bool:
        return self.group == "reviewing"


_commands: dict[str, Command] = {}


def command(name: str, title: str, *keys: str, argument: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _commands[name] = Command(name, title, keys, argument, handler.__module__.rpartition(".")[2], handler)
        return handler

    return register


def commands() -> dict[str, Command]:
    for group in GROUPS:
        import_module(f"shep_tui.commands.{group}")
    order = list(GROUPS)
    return dict(sorted(_commands.items(), key=lambda item: order.index(item[1].group)))
