"""What the full screens have in common: the last two lines, the palette, the help, and a few commands."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import zip_longest
from typing import ClassVar

from textual.app import ComposeResult
from textual.widget import Widget

from shep_tui.keys.keymap import Keymap
from shep_tui.keys.registry import COMMANDS, SECTIONS, parse
from shep_tui.widgets.cells import Row, fit, paragraph
from shep_tui.widgets.dialog import BOX_ROWS, Dialog
from shep_tui.widgets.key_bar import Hint, KeyBar, ToastLine, fixed
from shep_tui.widgets.pane import Pane, Text
from shep_tui.widgets.picker import Choice, Menu, ask_which
from shep_tui.widgets.screen import KeyScreen

_LISTED_LAST = {each for name in ("Moving around", "Finding mail", "Selecting") for each in SECTIONS[name]}

COLUMN = 58
BASICS = "down up open back archive trash undo select move search go compose reply reply-all activity palette"
LEGEND = [
    ("●", "Unread"),
    ("★  ↩  ⊕", "Flagged, answered, has an attachment"),
    ("↑", "Changed here, and not yet on the server"),
    ("≠", "Kept on this device only"),
    ("?", "Result unknown: see Activity"),
]


class FullScreen(KeyScreen):
    TITLES: ClassVar[dict[str, str]] = {}  # What borrowed commands do here, where that differs.

    def footer(self, toast_line: ToastLine | None = None) -> ComposeResult:
        yield KeyBar(self.bar_hints, self.help_hint)
        yield toast_line or ToastLine()

    def help_hint(self) -> Hint | None:
        return self.hint("help", "Help")

    def _titles(self) -> dict[str, str]:
        back = {} if self.KEYS == "mail" else {"back": "Back", "cancel": "Back"}
        return {name: command.title for name, command in COMMANDS.items()} | back | self.TITLES

    def do_help(self) -> None:
        Help(self.KEYS, self._titles()).open(self.app)

    def do_palette(self) -> None:
        app, keymap, titles = self.app, self.app.keymap, self._titles()

        def with_argument(text: str) -> Choice | None:
            found, argument = parse(text)
            if not (found and found.argument and argument and self.KEYS in found.screens):
                return None
            is_title = any(each.label.lower().startswith(text.lower()) for each in choices)
            return None if is_title else Choice(text, partial(app.run_next, text), "run")

        own = [each for each in COMMANDS.values() if self.KEYS in each.screens and each.name != "palette"]
        names = [each.name for each in sorted(own, key=lambda each: (self.KEYS not in each.on, each in _LISTED_LAST))]
        choices = [
            Choice(titles[name], partial(app.run_next, name), "".join(keymap.keys_for(name, self.KEYS)[:1]), name)
            for name in filter(self.offers, names)
        ]
        choices += [Choice(", ".join(run), partial(app.run_next, *run), key) for key, run in keymap.macros(self.KEYS)]
        Menu("Commands", choices, "Run", invent=with_argument, invented_first=True).open(app)

    def do_sync(self) -> None:
        self.app.session.background.sync_now()
        self.app.tell("Syncing…", seconds=1.5)

    def do_suspend(self) -> None:
        self.app.action_suspend_process()

    def do_reconnect(self) -> None:
        from shep_tui.screens.reconnect import reconnect  # It loads the protocols, which would slow the launch.

        accounts = self.app.session.status.accounts
        stuck = [each.name for each in accounts if each.enabled and each.health.needs_a_person]
        ask_which(self.app, "Sign in to", stuck or list(self.app.store.config.accounts), partial(reconnect, self.app))


class Help(Dialog):
    def __init__(self, screen: str, titles: Mapping[str, str]) -> None:
        """`titles` has what each command does on that screen."""
        super().__init__("Keys", (3 if screen == "mail" else 1) * COLUMN + 6)
        self._columns = cache(partial(_columns, self.app.keymap, screen, titles))
        self._top = 0

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    @property
    def _room(self) -> int:
        return max(self.app.size.height - BOX_ROWS, 1)

    def _rows(self, width: int) -> list[Row]:
        notice = paragraph(self.app.notice, width, "accent")
        rows = [*notice, *[()] * bool(notice), *self._columns(width)]
        self._top = max(0, min(self._top, len(rows) - self._room))
        seen = (self._top + self._room) * 100 // len(rows)
        self.retitle("Keys" if len(rows) <= self._room else f"Keys · {seen}%")
        return rows[self._top : self._top + self._room]

    def hints(self) -> list[Hint]:
        return [Hint("↑↓", "Scroll"), fixed("space", "Next page"), fixed("escape", "Close", self.leave)]

    def intercept(self, key: str) -> bool:
        moves = {"down": 1, "up": -1, "page-down": self._room, "page-up": -self._room, "first": -999, "last": 999}
        name = self.app.keymap.bindings["mail"].get((key,), ("",))[0]
        if name in moves:
            self._top = max(self._top + moves[name], 0)
            return True
        return super().intercept("escape" if key == "enter" or name in ("back", "help") else key)

    def wheel(self, pane: Pane, rows: int) -> None:
        self._top += rows


def _columns(keymap: Keymap, screen: str, titles: Mapping[str, str], width: int) -> list[Row]:
    def line(name: str) -> tuple[str, str]:
        home = "" if screen == "mail" else screen
        return " ".join(keymap.keys_for(name, home)[:2]) or keymap.key_for(name, home), titles[name]

    count = max(1, width // COLUMN)
    if screen == "mail":
        sections = {"The basics": [line(name) for name in BASICS.split()]} if count < 3 else {}
        sections |= {heading: [line(each.name) for each in commands] for heading, commands in SECTIONS.items()}
    else:
        usable = [each for each in COMMANDS.values() if screen in each.screens]
        own = [each.name for each in usable if screen in each.on or titles[each.name] != each.title]
        sections = {"Here": list(map(line, own)), "Also": [line(each.name) for each in usable if each.name not in own]}
    sections["Sequences"] = [(key, ", ".join(lines)) for key, lines in keymap.macros(screen)]
    sections["Marks"] = LEGEND if screen == "mail" else []
    columns: list[list[Row]] = [[] for _ in range(count)]
    for heading, lines in sections.items():
        if lines:
            column = min(columns, key=len)
            column += [*[()] * bool(column), ((heading, "flag bold"),)]
            column += [((f"{keys:<17} ", "key"), (title, "")) for keys, title in lines]
    return [sum((fit(part or (), width // count) for part in parts), ()) for parts in zip_longest(*columns)]
