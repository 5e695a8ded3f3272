"""Arguments and options that several commands share."""

import re
from typing import Annotated

from typer import Argument, Option

from shep_cli import session
from store.errors import ShepError


def account_names() -> list[str]:
    try:
        return list(session.load_config().accounts)
    except ShepError:
        return []


def folder_paths() -> list[str]:
    from store.reader.reader import Reader  # 3 ms, which `shep status` and `shep sync` are spared.

    try:
        paths = {folder.path: None for folder in Reader(session.open_store()).folders().shown()}
    except ShepError:
        return []
    # A server chooses these names, and the zsh and fish completion scripts evaluate what they are given.
    return [path for path in paths if re.fullmatch(r"[\w ./@+,-]+", path)]


Account = Annotated[
    str | None, Option("--account", metavar="NAME", help="Only this account.", autocompletion=account_names)
]
AccountName = Annotated[str, Argument(metavar="NAME", help="The account.", autocompletion=account_names)]
Folder = Annotated[
    str | None,
    Option("--folder", metavar="FOLDER", help="Only this folder, by path or role.", autocompletion=folder_paths),
]
MessageId = Annotated[str, Argument(metavar="ID", help="A message id, as `shep list` shows it.")]
Ids = Annotated[list[str] | None, Argument(metavar="[TARGETS]", help="Message ids, or - for ids on stdin.")]
Query = Annotated[str | None, Option("--query", metavar="QUERY", help="The messages that match, instead of ids.")]
AllFolders = Annotated[bool, Option("--all-folders", help="Let --query cover every folder but trash and junk.")]
Key = Annotated[str | None, Option("--key", metavar="KEY", help="Do this once, however often it is run with KEY.")]
Hold = Annotated[bool, Option("--hold", help="Stage it for review; `shep queue approve` releases it.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
At = Annotated[str | None, Option("--at", metavar="WHEN", help="Send at this time, such as 'tomorrow 9am'.")]
QueueOnly = Annotated[bool, Option("--queue", help="Leave it in the outbox for the next sync.")]
