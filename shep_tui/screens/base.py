"""What the full screens have in common: the last two lines, the palette, the help, and a few commands."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult

from shep_tui.keys.registry import COMMANDS, SECTIONS, parse
from shep_tui.widgets.key_bar import Hint, KeyBar, ToastLine
from shep_tui.widgets.picker import Choice, Menu, ask_which
from shep_tui.widgets.screen import KeyScreen

_LISTED_LAST = {each.name for name in ("Moving around", "Finding mail", "Selecting") for each in SECTIONS[name]}


class FullScreen(KeyScreen):
    TITLES: ClassVar[dict[str, str]] = {}  # What borrowed commands do here, where that differs.

    def footer(self, toast_line: ToastLine | None = None) -> ComposeResult:
        yield KeyBar(self.bar_hints, self.help_hint)
        yield toast_line or ToastLine()

    def help_hint(self) -> Hint | None:
        return self.hint("help", "Help")

    def do_palette(self) -> None:
        self._list_commands("Commands", everything=False)

    def do_help(self) -> None:
        self._list_commands("Keys", everything=True)

    def _list_commands(self, title: str, everything: bool) -> None:
        app, keymap = self.app, self.app.keymap

        def run(name: str) -> None:
            app.run_next(name) if self.offers(name) else app.tell("That does not apply just now.")

        def with_argument(text: str) -> Choice | None:
            found, argument = parse(text)
            if not (found and found.argument and argument and self.KEYS in found.screens):
                return None
            is_title = any(each.label.lower().startswith(text.lower()) for each in choices)
            return None if is_title else Choice(text, partial(app.run_next, text), "run")

        own = [each for each in COMMANDS.values() if self.KEYS in each.screens and each.name != "palette"]
        choices = [
            Choice(
                self.TITLES.get(each.name, each.title),
                partial(run, each.name),
                " ".join(keymap.keys_for(each.name, self.KEYS)[: 1 + everything]),
                each.name,
            )
            for each in sorted(own, key=lambda each: (self.KEYS not in each.on, each.name in _LISTED_LAST))
            if everything or self.offers(each.name)
        ]
        choices += [Choice(", ".join(run), partial(app.run_next, *run), key) for key, run in keymap.macros(self.KEYS)]
        Menu(title, choices, "Run", invent=with_argument, invented_first=True).open(app)

    def do_sync(self) -> None:
        self.app.session.background.sync_now()
        self.app.tell("Syncing…", seconds=1.5)

    def do_suspend(self) -> None:
        self.app.action_suspend_process()

    def do_reconnect(self) -> None:
        from shep_tui.screens.setup.reconnect import reconnect  # It loads the protocols, which would slow the launch.

        accounts = self.app.session.status.accounts
        stuck = [each.name for each in accounts if each.enabled and each.health.needs_a_person]
        ask_which(self.app, "Sign in to", stuck or list(self.app.store.config.accounts), partial(reconnect, self.app))
