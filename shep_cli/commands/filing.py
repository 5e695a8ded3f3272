"""The commands that change which folders a message is in."""

from collections.abc import Callable
from typing import Annotated

from typer import Option

from shep_cli import output, session, targets, terminal, views
from shep_cli.options import (
    Account,
    AllFolders,
    DryRun,
    Folder,
    Hold,
    Ids,
    Key,
    Query,
    Yes,
    account_names,
    folder_paths,
)
from shep_cli.staging import stage
from store.actions.intents.filing import CopyTo, Destination, MoveTo, Purge, RestoreGone, SetFolders
from store.actions.roles import Role
from store.disk.store import Store
from store.errors import UsageError
from store.producer.producer import Producer, Target, Targets
from store.producer.staging import Options
from store.query.scope import Scope
from store.reader.reader import Reader

To = Annotated[
    str, Option("--to", metavar="FOLDER", help="The destination, by path or role.", autocompletion=folder_paths)
]
ToAccount = Annotated[
    str | None,
    Option(metavar="NAME", help="The destination's account, if it is another.", autocompletion=account_names),
]


def _transfer(verb: str, summary: str) -> Callable[..., None]:
    def command(
        to: To,
        ids: Ids = None,
        to_account: ToAccount = None,
        query: Query = None,
        account: Account = None,
        folder: Folder = None,
        all_folders: AllFolders = False,
        key: Key = None,
        hold: Hold = False,
        dry_run: DryRun = False,
    ) -> None:
        store, options = session.open_store(), Options(key, hold, dry_run)
        inbox_only = verb == "move" and not all_folders
        chosen = targets.choose(store, ids, query, account, folder, inbox_only=inbox_only, repeatable=key is not None)
        destination: Destination = to if to_account is None else Reader(store).folders().one(to, to_account).id
        stage(store, (MoveTo if verb == "move" else CopyTo)(destination), chosen, options)

    command.__doc__ = summary
    return command


def _file_as(role: Role) -> Callable[..., None]:
    def command(
        ids: Ids = None,
        query: Query = None,
        account: Account = None,
        folder: Folder = None,
        all_folders: AllFolders = False,
        key: Key = None,
        hold: Hold = False,
        dry_run: DryRun = False,
    ) -> None:
        store, options = session.open_store(), Options(key, hold, dry_run)
        chosen = targets.choose(
            store, ids, query, account, folder, inbox_only=not all_folders, repeatable=key is not None
        )
        stage(store, MoveTo(role), chosen, options)

    command.__doc__ = f"Move messages to the {role} folder."
    return command


move = _transfer("move", "Move messages to a folder.")
copy = _transfer("copy", "Copy messages to a folder.")
archive, trash, junk = map(_file_as, (Role.ARCHIVE, Role.TRASH, Role.JUNK))


def place(
    wanted: Annotated[
        list[str],
        Option("--in", metavar="FOLDER", help="A folder to be in; may be repeated.", autocompletion=folder_paths),
    ],
    ids: Ids = None,
    query: Query = None,
    account: Account = None,
    folder: Folder = None,
    all_folders: AllFolders = False,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Leave messages in exactly these folders, in one group."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, folder, inbox_only=not all_folders, repeatable=key is not None)
    stage(store, SetFolders(tuple(wanted)), chosen, options)


def purge(
    ids: Ids = None,
    query: Query = None,
    account: Account = None,
    folder: Folder = None,
    all_folders: AllFolders = False,
    yes: Yes = False,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Delete messages for good."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, folder, inbox_only=not all_folders, repeatable=key is not None)
    if not (yes or dry_run):
        rehearsed = Producer(store, terminal.origin()).stage(Purge(), chosen, options._replace(dry_run=True))
        if not rehearsed.repeated:
            chosen = _reviewed(store, chosen)
    stage(store, Purge(), chosen, options)


def _reviewed(store: Store, chosen: Targets) -> Targets:
    """The messages that the person agreed to lose. Mail that comes to match meanwhile is not among them."""
    reader = Reader(store)
    if isinstance(chosen, Scope):
        chosen = [Target(member.message, member.folder) for member in reader.select(chosen)]
    if chosen:
        if terminal.is_interactive() and not output.wants_json():
            views.message_table(reader.messages([target.message for target in chosen[:10]]))
            output.flush()
        terminal.confirm(f"Delete {output.counted(len(chosen))} for good?", yes=False)
    return chosen


def restore(
    ids: Ids = None,
    to: Annotated[str | None, Option(metavar="FOLDER", help="Where to; by default, where it was.")] = None,
    query: Query = None,
    account: Account = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Put back mail that vanished from the server. `shep list is:gone` finds it."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    if query is not None and not query.strip():
        raise UsageError("The query is empty. To restore everything, write `--query is:gone`.")
    chosen = targets.choose(store, ids, query, account, None)
    if isinstance(chosen, Scope):
        Reader(store).names_folders(chosen.query)  # A mistake is pointed out in the query as it was typed.
        chosen = chosen._replace(query=f"is:gone ({chosen.query})")
    stage(store, RestoreGone(to), chosen, options)
