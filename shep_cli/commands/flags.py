"""`shep mark` and `shep tag`."""

from typing import Annotated, Literal

from typer import Argument, Option

from shep_cli import session, targets
from shep_cli.options import Account, AllFolders, DryRun, Folder, Hold, Ids, Key, Query
from shep_cli.staging import stage
from store.actions.intents import flagging
from store.producer.staging import Options


def mark(
    how: Annotated[
        Literal["read", "unread", "flagged", "unflagged"],
        Argument(metavar="read|unread|flagged|unflagged", help="What the messages become."),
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
    """Mark messages as read, unread, flagged or unflagged."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, folder, repeatable=key is not None)
    stage(store, flagging.mark(how), chosen, options)


def tag(
    ids: Ids = None,
    add: Annotated[list[str] | None, Option(metavar="TAG", help="A tag to add; may be repeated.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="TAG", help="A tag to remove; may be repeated.")] = None,
    query: Query = None,
    account: Account = None,
    folder: Folder = None,
    all_folders: AllFolders = False,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Add and remove tags."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, folder, repeatable=key is not None)
    stage(store, flagging.tag(add or (), remove or ()), chosen, options)
