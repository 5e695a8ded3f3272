"""The palette, the help, sync, accounts and looks."""

from functools import partial
from typing import TYPE_CHECKING

from shep_tui.dialogs.help import Help
from shep_tui.dialogs.picker import Choice, Picker
from shep_tui.registry import command
from store.errors import LoginRefused

if TYPE_CHECKING:
    from shep_tui.session import Session


@command("palette", "Find a command", ":", "ctrl+p")
def palette(session: "Session") -> None:
    keymap, run = session.keymap, session.keyboard.run_next

    def with_argument(text: str) -> Choice | None:
        found, argument = keymap.parse(text)
        typed_out = (
            found
            and found.argument
            and argument
            and not any(each.label.lower().startswith(text.lower()) for each in choices)
        )
        return Choice(text, partial(run, text), "run") if typed_out else None

    choices = [
        Choice(each.title, partial(run, each.name), " ".join(keymap.keys_for(each.name)[:1]), each.name)
        for each in sorted(keymap.commands.values(), key=lambda each: each.group in ("moving", "finding", "selecting"))
        if "mail" in each.places and each.name != "palette"
    ]
    choices += [Choice(", ".join(steps), partial(run, *steps), key) for key, steps in keymap.macros()]
    session.dialog = Picker(
        session, "Commands", choices, invent=with_argument, invented_first=True, verbs=[("Enter", "Run")]
    )


@command("help", "Show the keys", "?", "f1")
def help_(session: "Session") -> None:
    session.dialog = Help(session)


@command("activity", "Activity, history and errors", "A")
def activity(session: "Session") -> None:
    from shep_tui.activity.screen import ActivityScreen

    session.unseen_errors = 0
    session.app.hand_over(lambda: session.app.push_screen(ActivityScreen()))


@command("sync", "Sync now", "$")
def sync(session: "Session") -> None:
    session.app.background.sync_now()
    session.tell("Syncing…", seconds=1.5)


@command("reconnect", "Sign in again", "ctrl+l")
def reconnect(session: "Session") -> None:
    def sign_in(name: str) -> None:
        from shep_tui.setup.reconnect import reconnect

        session.app.hand_over(lambda: reconnect(session.app, name))

    refused = [each.name for each in session.status.accounts if each.problem_code == LoginRefused.exit_code]
    names = refused or list(session.store.config.accounts)
    if len(names) == 1:
        sign_in(names[0])
    else:
        session.dialog = Picker(session, "Sign in to", [Choice(name, partial(sign_in, name)) for name in names])


@command("add-account", "Add an account")
def add_account(session: "Session") -> None:
    session.app.set_up()


@command("theme", "Choose a theme", argument="NAME")
def theme(session: "Session", name: str = "") -> None:
    from shep_tui.draw.themes import NAMES, check_theme

    def choose(name: str) -> None:
        from store.accounts.editing import patch

        session.app.use_theme(check_theme(name))
        session.app.read(lambda: patch(session.store.config.path, {"app.theme": name}), lambda _: None)

    if name:
        return choose(name)
    choices = [Choice(each, partial(choose, each), "in use" * (each == session.app.theme)) for each in NAMES]
    session.dialog = Picker(session, "Theme", choices)


@command("sidebar", "Show or hide the folders", "b")
def sidebar(session: "Session") -> None:
    session.sidebar_shown = not session.sidebar_shown


@command("preview", "Show or hide the preview, if wide", "P")
def preview(session: "Session") -> None:
    session.preview_shown = not session.preview_shown


@command("suspend", "Suspend to the shell", "ctrl+z")
def suspend(session: "Session") -> None:
    session.app.action_suspend_process()


@command("quit", "Quit", "Q", "ctrl+c", "ctrl+q")
def quit_(session: "Session") -> None:
    session.app.exit()
