"""The one list of commands behind the keys, the palette, the help and the table in the docs."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., None])

GROUPS = {
    "moving": "Moving around",
    "finding": "Finding mail",
    "selecting": "Selecting",
    "acting": "Acting on mail",
    "reading": "Reading",
    "writing": "Writing",
    "folders": "Folders",
    "general": "General",
    "reviewing": "In a review",
    "composing": "In the composer",
    "recovering": "In Activity and the Outbox",
    "setting-up": "In set-up",
}
"""Each group's heading. Up to the review's, they are named for their modules in `shep_tui.commands`."""
_MODULES = (*list(GROUPS)[: list(GROUPS).index("reviewing") + 1], "screens")

_LISTS = "down up page-down page-up first last open back cancel undo sync reconnect help palette suspend quit"
BORROWED = {
    "mail": "",
    "review": "",
    "composer": "help palette quit",
    "outbox": f"{_LISTS} trash compose",
    "activity": f"{_LISTS} redo",
    "set-up": "help palette quit",
    "question": "quit",
}
"""Each place that has keys, and the mail screen's commands that work there too."""
TYPING = ("composer", "set-up", "question")
"""Where a letter is text, and never a command."""


class Command(NamedTuple):
    name: str
    title: str
    keys: tuple[str, ...]
    argument: str  # What may follow the name in a binding. Without it the command asks.
    group: str
    places: tuple[str, ...]
    run: Callable[..., None] | None = None  # On the mail screen.


_commands: dict[str, Command] = {}


def command(name: str, title: str, *keys: str, argument: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        group = handler.__module__.rpartition(".")[2]
        home = "review" if group == "reviewing" else "mail"
        places = (home, *(place for place, names in BORROWED.items() if name in names.split()))
        _commands[name] = Command(name, title, keys, argument, group, places, handler)
        return handler

    return register


def declare(group: str, places: tuple[str, ...], name: str, title: str, *keys: str) -> None:
    _commands[name] = Command(name, title, keys, "", group, places)


def commands() -> dict[str, Command]:
    for module in _MODULES:
        import_module(f"shep_tui.commands.{module}")
    order = list(GROUPS)
    return dict(sorted(_commands.items(), key=lambda item: order.index(item[1].group)))
