"""The tree of commands. A command's module is imported only when it is run, or listed by help or completion."""

import gc
import importlib
import os
from collections.abc import Callable
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import typer

# Typer's documented completion needs every command imported first. test_program.py checks these undocumented parts.
from typer.completion import completion_init, shell_complete  # type: ignore[attr-defined]
from typer.core import TyperCommand, TyperGroup, TyperOption

from shep_cli import output, session
from shep_cli.options import spread

COMPLETION_VARIABLE = "_SHEP_COMPLETE"
_APP = "app.open_app"


class Noun(NamedTuple):
    help: str
    verbs: "dict[str, str | Noun]"  # Name to "module.function" in shep_cli.commands.


def _verbs(module: str, *names: str) -> "dict[str, str | Noun]":
    return {name: f"{module}.{name}" for name in names}


TREE = Noun(
    "Mail that never waits for the network. With no command, or with a mailto: link, opens the app.",
    {
        "demo": "demo.demo",
        "sync": "sync.sync",
        "status": "status.status",
        "list": "listing.list_messages",
        "count": "listing.count",
        "tags": "tags.tags",
        "contacts": "contacts.contacts",
        **_verbs("show", "show", "links"),
        "attachment": Noun(
            "List, save and open a message's attachments.",
            {"list": "attachment.list_attachments", "save": "attachment.save", "open": "attachment.open_one"},
        ),
        **_verbs("export", "export", "pipe"),
        **_verbs("flags", "mark", "tag"),
        **_verbs("filing", "move", "copy", "place", "archive", "trash", "junk", "purge", "restore"),
        **_verbs("filing", "snooze", "unsnooze", "mute", "unmute"),
        "save": "save.save",
        "import": "importing.import_mail",
        "open": "app.open_archive",
        **_verbs("compose", "compose", "reply", "forward", "bounce", "unsubscribe"),
        **_verbs("send", "send", "sendmail"),
        "draft": Noun(
            "Work with drafts.", {"list": "draft.list_drafts", **_verbs("draft", "show", "edit", "send", "discard")}
        ),
        "key": Noun(
            "List, find and confirm the keys for signed and encrypted mail.",
            {"list": "key.list_keys", "find": "key.find", "import": "key.import_key", "confirm": "key.confirm"},
        ),
        "agenda": "agenda.agenda",
        "calendar": Noun("List calendars.", {"list": "agenda.list_calendars"}),
        "event": Noun(
            "Add, change and delete events.",
            {
                **_verbs("event", "add", "edit", "delete", "show", "export"),
                "import": "event.import_events",
                "apply": "rsvp.apply",
            },
        ),
        "rsvp": "rsvp.rsvp",
        "outbox": "queue.outbox",
        **_verbs("history", "undo", "redo", "history"),
        "queue": Noun(
            "See and steer the changes that have not reached the server.",
            {
                "list": "queue.list_rows",
                **_verbs("recovery", "cancel", "retry", "approve", "keep", "pause", "resume", "resolve"),
            },
        ),
        "rules": Noun("List the config's rules, and run them.", {"list": "rules.list_rules", "run": "rules.run"}),
        "folder": Noun(
            "List and change folders.",
            {"list": "folder.list_folders", **_verbs("folder", "create", "rename", "delete")},
        ),
        "account": Noun(
            "Add, change and remove accounts.",
            {
                "add": "setup.add",
                "list": "account.list_accounts",
                "set": "account.set_value",
                "login": "setup.login",
                **_verbs("account", "confirm", "enable", "disable", "remove"),
            },
        ),
        "config": Noun(
            "Read and change settings.", {"get": "config.get", "set": "config.set_value", "path": "config.path"}
        ),
        "doctor": "doctor.doctor",
        "completion": "completion.completion",
    },
)


def dispatch(arguments: list[str]) -> None:
    root = root_group()
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        completion_init()
        raise typer.Exit(shell_complete(root, {}, "shep", COMPLETION_VARIABLE, instruction))
    with root.make_context("shep", list(arguments), help_option_names=["--help", "-h"]) as context:
        root.invoke(context)


def root_group() -> "LazyGroup":
    root = LazyGroup("shep", TREE)
    root.params.append(_option("--version", "Print the version.", _print_version, is_flag=True))
    return root


class LazyGroup(TyperGroup):
    """A noun, or `shep` itself. It builds a command only when that is asked for."""

    def __init__(self, name: str, noun: Noun) -> None:
        super().__init__(
            name=name, help=noun.help, params=_common_options(), rich_markup_mode=None, invoke_without_command=True
        )
        self._verbs = noun.verbs
        self.commands = dict.fromkeys(noun.verbs)  # type: ignore[assignment]  # The names serve typo suggestions.

    def get_command(self, ctx: Any, cmd_name: str) -> "TyperCommand | LazyGroup | None":
        found = self._verbs.get(cmd_name)
        if isinstance(found, Noun):
            return LazyGroup(cmd_name, found)
        return None if found is None else _load(cmd_name, found)

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        if ctx.parent is None and args[0].lower().startswith("mailto:"):
            return "", _load("shep", _APP), args
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> None:
        super().invoke(ctx)
        if ctx.invoked_subcommand is None:
            if ctx.parent:
                ctx.fail(f"Name a command: {', '.join(self._verbs)}.")
            app = _load("shep", _APP)
            app.invoke(app.make_context("", [], ctx))


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> None:
        gc.freeze()
        gc.set_threshold(100_000)  # Bulk work makes many small objects and hardly any cycles.
        gc.enable()
        super().invoke(ctx)


class QueryCommand(Command):
    """Takes `-is:read` as a word of the query, and still refuses a mistyped option."""

    passed_on: tuple[str, ...] = ()  # What the command sees of a "--".

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            name for each in self.get_params(ctx) if not getattr(each, "is_flag", True) for name in each.opts
        }
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                words += [*self.passed_on, *rest]
            elif self.is_option(word):
                options += [word, *islice(rest, word in takes_value)]
            else:
                words.append(word)
        return super().parse_args(ctx, [*options, "--", *words] if words else options)

    def is_option(self, word: str) -> bool:
        return word.startswith("--") or (word.startswith("-") and len(word) == 2)


class SendmailCommand(QueryCommand):
    """Leaves all but Shep's own long options to the parser of sendmail's command line."""

    passed_on = ("--",)

    def is_option(self, word: str) -> bool:
        return word.partition("=")[0] in ("--config", "--key", "--json", "--queue", "--help")


class AddCommand(Command):
    """Lets --from-mbsync stand without its file. Typer has no option whose value is optional."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = pairwise([*args, "--"])
        words = [f"{word}=" if word == "--from-mbsync" and after.startswith("-") else word for word, after in pairs]
        return super().parse_args(ctx, words)


_CLASSES = {
    "listing": QueryCommand,
    "contacts": QueryCommand,
    "send.sendmail": SendmailCommand,
    "setup.add": AddCommand,
}


def _load(name: str, location: str) -> TyperCommand:
    module, function = location.split(".")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_CLASSES.get(location) or _CLASSES.get(module, Command))(
        spread(getattr(importlib.import_module(f"shep_cli.commands.{module}"), function))
    )
    command = typer.main.get_command(app)
    assert isinstance(command, TyperCommand)
    command.params += _common_options()
    return command


def _common_options() -> list[Any]:
    return [
        _option("--config", "The config file, instead of $SHEP_CONFIG or the default.", _use_config, metavar="FILE"),
        _option("--json", "Print JSON.", _use_json, is_flag=True),
    ]


def _option(name: str, help_text: str, on_given: Callable[[Any], None], **settings: Any) -> TyperOption:
    def callback(context: Any, _: object, value: object) -> None:
        if value not in (None, False) and not (context.resilient_parsing and name == "--version"):
            on_given(value)

    return TyperOption(
        param_decls=[name], help=help_text, callback=callback, expose_value=False, is_eager=True, **settings
    )


def _use_config(path: str) -> None:
    if not path:
        raise typer.BadParameter("it is empty.")
    session.current.config_path = Path(path)


def _use_json(_: bool) -> None:
    session.current.json = True


def _print_version(_: bool) -> None:
    from importlib.metadata import version  # 15 ms.

    output.line(f"shep {version('shep-mail')}")
    raise typer.Exit
