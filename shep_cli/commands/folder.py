"""`shep folder`."""

from typing import Annotated

from typer import Argument

from shep_cli import output, session, terminal, views
from shep_cli.options import Account, DryRun, Hold, Key, Yes, folder_paths
from store.producer.decisions import Options
from store.producer.folders import FolderProducer
from store.reader.reader import Reader

Existing = Annotated[str, Argument(metavar="FOLDER", help="Its path or role.", autocompletion=folder_paths)]
NewPath = Annotated[str, Argument(metavar="PATH", help="The new path, with / between its levels.")]


def list_folders(account: Account = None) -> None:
    """List folders, with their unread and total counts."""
    store = session.open_store(account)
    folders = Reader(store).folders().shown()
    if output.wants_json():
        keys = ("account", "path", "role", "total", "unread", "synced", "pending")
        output.document({"folders": [{key: getattr(folder, key) for key in keys} for folder in folders]})
    elif folders:
        several = len(store.accounts) > 1
        rows = [("ACCOUNT" * several, "FOLDER", "UNREAD", "TOTAL", "ROLE", "")]
        for folder in folders:
            state = "pending" if folder.pending else "" if folder.synced else "not downloaded"
            counts = (f"{folder.unread:,}", f"{folder.total:,}")
            rows.append((folder.account * several, folder.path, *counts, folder.role or "", state))
        output.table(rows, "< < > > < <")
    else:
        output.note("No folders are known yet. `shep sync` finds them.")


def create(
    path: NewPath, account: Account = None, key: Key = None, hold: Hold = False, dry_run: DryRun = False
) -> None:
    """Create a folder."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    views.staged(store, FolderProducer(store, terminal.origin()).create(account, path, options), options)


def rename(
    name: Existing, path: NewPath, account: Account = None, key: Key = None, hold: Hold = False, dry_run: DryRun = False
) -> None:
    """Rename a folder, with its subfolders. Its messages keep their ids."""
    store, options = session.open_store(), Options(key, hold, dry_run, typed_folder=(account, name))
    producer = FolderProducer(store, terminal.origin())
    staged = producer.repeated_rename(path, options) or producer.rename(
        Reader(store).folders().one(name, account).id, path, options
    )
    views.staged(store, staged, options)


def delete(
    name: Existing,
    account: Account = None,
    yes: Yes = False,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Delete a folder and its mail for good.

    If the server turns out to hold any mail there that was not counted, the row is parked and nothing is deleted.
    """
    store, options = session.open_store(), Options(key, hold, dry_run, typed_folder=(account, name))
    reader, producer = Reader(store), FolderProducer(store, terminal.origin())
    staged = producer.repeated_delete(options)
    if staged is None:
        with reader.snapshot():
            folder = reader.folders().one(name, account)
            reviewed = reader.contents(folder)
        staged = producer.delete(folder.id, reviewed, options._replace(dry_run=True))
        if not dry_run:
            contents = f"{output.counted(len(reviewed))} ({folder.unread:,} unread)"
            terminal.confirm(f"Delete the folder {folder.path} of {folder.account} and its {contents} for good?", yes)
            staged = producer.delete(folder.id, reviewed, options)
    views.staged(store, staged, options, permanent=True)
