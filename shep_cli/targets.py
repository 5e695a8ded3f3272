"""Turns TARGETS, as typed, into what the store acts on."""

from typing import Annotated

from typer import Argument, Option

from shep_cli import terminal
from shep_cli.options import Account, Bundle, Folder, Message
from store.disk.messages import NoSuchMessage
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.producer.producer import Target, Targets
from store.query.scope import Scope
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import FolderId

Ids = Annotated[list[str] | None, Argument(metavar="[TARGETS]", help="Message ids, or - for ids on stdin.")]
Query = Annotated[str | None, Option("--query", metavar="QUERY", help="The messages that match, instead of ids.")]


class Anywhere(Bundle):
    """TARGETS, for a command that knows their folder."""

    ids: Ids = None
    query: Query = None
    account: Account = None


class Named(Anywhere):
    folder: Folder = None


class Filed(Named):
    """TARGETS, where a query that names no folder keeps to the inbox."""

    all_folders: Annotated[bool, Option("--all-folders", help="Let --query cover every folder but trash and junk.")] = (
        False
    )


class One(Bundle):
    message: Message
    account: Account = None
    folder: Folder = None


def choose(store: Store, named: Named, *, inbox_only: bool = False, repeatable: bool = False) -> Targets:
    """`repeatable` is for a run under a key, whose first run may have taken the messages out of the folder."""
    ids, query, account, folder = named.ids, named.query, named.account, named.folder
    reader = Reader(store)
    if query is not None:
        if ids:
            raise UsageError("Give message ids or --query, not both. Put a query of several words in quotes.")
        return _scope(reader, query, account, folder, inbox_only)
    if not ids:
        raise UsageError("Name the messages: their ids, - for ids on stdin, or --query.")
    words = [word for typed in ids for word in (terminal.read_text(None).split() if typed == "-" else [typed])]
    numbers = list({reader.resolve(word): None for word in words})
    if account is None and folder is None:
        return [Target(number) for number in numbers]
    owners = {each.id for each in store.named(account)}
    folders = {} if folder is None else {each.account_id: each.id for each in reader.folders().find(folder, account)}
    chosen = {number: next(iter(folders.values()), None) for number in numbers}
    for entry in reader.messages(numbers):
        if entry.folder.account_id not in owners:
            raise ShepError(f"Message {entry.id} is in the account {entry.folder.account}, not in {account}.")
        if folder is not None:
            chosen[entry.id] = folders.get(entry.folder.account_id, FolderId(0))
            if not repeatable and chosen[entry.id] not in entry.members[0].placements:
                raise ShepError(f"Message {entry.id} is not in {folder}. It is in {entry.folder.path}.")
    return [Target(*pair) for pair in chosen.items()]


def _scope(reader: Reader, query: str, account: str | None, folder: str | None, inbox_only: bool) -> Scope:
    if not query.strip():
        raise UsageError("The query is empty. To name all of a folder, write it as `--query folder:NAME`.")
    if inbox_only and folder is None and not reader.names_folders(query, account):
        return Scope(query, reader.inboxes(account), account)
    return reader.scope(query, folder, account)


def entries(store: Store, targets: Targets) -> list[Entry]:
    reader = Reader(store)
    with reader.snapshot():
        ids = reader.ids(targets) if isinstance(targets, Scope) else [target.message for target in targets]
        found = reader.messages(ids)
    if missing := set(ids) - {entry.id for entry in found}:
        raise NoSuchMessage(min(missing))
    return found


def one(store: Store, named: One) -> Entry:
    found = entries(store, choose(store, Named([named.message], None, named.account, named.folder)))
    if len(found) != 1:
        raise UsageError(f"This command takes one message, and was given {len(found)}.")
    return found[0]
