"""The tree of commands. A command's module is imported only when it is run, or listed by help or completion."""

import gc
import importlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from shep_cli import output, session

COMPLETION_VARIABLE = "_SHEP_COMPLETE"


class Noun(NamedTuple):
    help: str
    verbs: "dict[str, str | Noun]"  # Name to "module.function" in shep_cli.commands.


def _verbs(module: str, *names: str) -> "dict[str, str | Noun]":
    return {name: f"{module}.{name}" for name in names}


TREE = Noun(
    "Mail that never waits for the network. With no command, or with a mailto: link, opens the app.",
    {
        "demo": "app.demo",
        "sync": "sync.sync",
        "status": "status.status",
        "list": "listing.list_messages",
        "count": "listing.count",
        **_verbs("show", "show", "links"),
        "attachment": Noun(
            "List, save and open a message's attachments.",
            {"list": "attachment.list_attachments", "save": "attachment.save", "open": "attachment.open_one"},
        ),
        **_verbs("export", "export", "pipe"),
        **_verbs("flags", "mark", "tag"),
        **_verbs("filing", "move", "copy", "place", "archive", "trash", "junk", "purge", "restore"),
        **_verbs("snooze", "snooze", "unsnooze"),
        "save": "save.save",
        **_verbs("compose", "compose", "reply", "forward", "unsubscribe"),
        **_verbs("send", "send", "sendmail"),
        "draft": Noun(
            "Work with drafts.", {"list": "draft.list_drafts", **_verbs("draft", "show", "edit", "send", "discard")}
        ),
        "outbox": "queue.outbox",
        **_verbs("history", "undo", "redo", "history"),
        "queue": Noun(
            "See and steer the changes that have not reached the server.",
            {
                "list": "queue.list_rows",
                **_verbs("recovery", "cancel", "retry", "approve", "keep", "pause", "resume", "resolve"),
            },
        ),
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
        from typer.completion import completion_init, shell_complete  # type: ignore[attr-defined]

        completion_init()
        raise typer.Exit(shell_complete(root, {}, "shep", COMPLETION_VARIABLE, instruction))
    with root.make_context("shep", list(arguments), help_option_names=["--help", "-h"]) as context:
        root.invoke(context)


def root_group() -> "LazyGroup":
    root = LazyGroup("shep", TREE)
    root.params.append(_option("--version", "Print the version.", _print_version, is_flag=True))
    return root


class LazyGroup(TyperGroup):
    def __init__(self, name: str, noun: Noun) -> None:
        super().__init__(name=name, help=noun.help, params=_common_options(), rich_markup_mode=None)
        self._verbs = noun.verbs
        self.commands = dict.fromkeys(noun.verbs)  # type: ignore[assignment]  # The names serve typo suggestions.

    def get_command(self, ctx: Any, cmd_name: str) -> "TyperCommand | LazyGroup | None":
        found = self._verbs.get(cmd_name)
        if isinstance(found, Noun):
            return LazyGroup(cmd_name, found)
        return None if found is None else _load(cmd_name, found)

    def invoke(self, ctx: Any) -> None:
        words = [*ctx._protected_args, *ctx.args]
        if ctx.parent is None and (not words or words[0].lower().startswith("mailto:")):
            command = _load("shep", "app.open_app")
            with command.make_context("shep", words) as context:
                command.invoke(context)
        elif not words:
            ctx.fail(f"Name a command: {', '.join(self._verbs)}.")
        else:
            super().invoke(ctx)


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> None:
        gc.freeze()
        gc.set_threshold(100_000)  # Bulk work makes many small objects and hardly any cycles.
        gc.enable()
        super().invoke(ctx)


class QueryCommand(Command):
    """Takes `-is:read` as a word of the query, and still refuses a mistyped option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = {name: option for option in self.get_params(ctx) for name in option.opts if name.startswith("-")}
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                words += rest
            elif word.startswith("--") or (word.startswith("-") and len(word) == 2):
                options.append(word)
                if word in known and not getattr(known[word], "is_flag", False):
                    options += _next_word(rest)
            else:
                words.append(word)
        return super().parse_args(ctx, [*options, "--", *words] if words else options)


class SendmailCommand(Command):
    """Leaves all but Shep's own long options to the parser of sendmail's command line."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                words += [word, *rest]
            elif word in ("--config", "--key"):
                options += [word, *_next_word(rest)]
            elif word.partition("=")[0] in ("--config", "--key", "--json", "--queue", "--help"):
                options.append(word)
            else:
                words.append(word)
        return super().parse_args(ctx, [*options, "--", *words])


_CLASSES = {"listing": QueryCommand, "send.sendmail": SendmailCommand}


def _next_word(words: Iterator[str]) -> list[str]:
    word = next(words, None)
    return [] if word is None else [word]


def _load(name: str, location: str) -> TyperCommand:
    module, function = location.split(".")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_CLASSES.get(location) or _CLASSES.get(module, Command))(
        getattr(importlib.import_module(f"shep_cli.commands.{module}"), function)
    )
    command = typer.main.get_command(app)
    assert isinstance(command, TyperCommand)
    command.params += _common_options()
    return command


def _common_options() -> list[Any]:
    return [
        _option("--config", "The config file, in place of $SHEP_CONFIG or the default.", _use_config, metavar="FILE"),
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
    from importlib.metadata import version

    output.line(f"shep {version('shep-mail')}")
    raise typer.Exit
