"""`shep folder`."""

from typing import Annotated

from typer import Argument

from shep_cli import output, session, terminal
from shep_cli.options import Account, Yes, folder_paths
from shep_cli.targets import Staging
from store.actions.intents.tree import CreateFolder, DeleteFolder, RenameFolder
from store.mail.text import counted
from store.producer.producer import Producer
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


def create(path: NewPath, staging: Staging, account: Account = None) -> None:
    """Create a folder."""
    store = session.open_store()
    staging.stage(store, CreateFolder(store.only(account).id, path))


def rename(name: Existing, path: NewPath, staging: Staging, account: Account = None) -> None:
    """Rename a folder, with its subfolders. Its messages keep their ids."""
    staging.stage(session.open_store(), RenameFolder((account, name), path))


def delete(name: Existing, staging: Staging, account: Account = None, yes: Yes = False) -> None:
    """Delete a folder and its mail for good.

    If the server turns out to hold any mail there that was not counted, the row is parked and nothing is deleted.
    """
    store = session.open_store()
    reader, intent = Reader(store), DeleteFolder((account, name))
    if not Producer(store, terminal.origin()).repeated(intent, staging.options):
        with reader.snapshot():
            folders = reader.folders()
            folder = folders.one(name, account)
            intent = DeleteFolder((account, name), tuple(reader.contents(folder)))
        intent.plan(folders)  # So that nobody is asked about what would be refused.
        contents = f"{counted(len(intent.reviewed))} ({folder.unread:,} unread)"
        question = f"Delete the folder {folder.path} of {folder.account} and its {contents} for good?"
        terminal.confirm(question, yes or staging.dry_run)
    staging.stage(store, intent)
