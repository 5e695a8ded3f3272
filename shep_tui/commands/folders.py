"""Creating, renaming and deleting folders."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from shep_tui.dialogs.picker import Choice, Picker, ask
from shep_tui.dialogs.review import Review
from shep_tui.draw.cells import counted
from shep_tui.model.decisions import ORIGIN
from shep_tui.model.overlay import Effect
from shep_tui.registry import command
from store.actions.kinds import FolderCreate, FolderDelete, FolderRename, within
from store.disk.folders import Folder
from store.disk.sql import GONE
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session
    from store.producer.folders import FolderProducer

_stand_ins = count(-1, -1)  # Ids for folders that the store has not numbered yet.


def _producer(session: "Session") -> "FolderProducer":
    from store.producer.folders import FolderProducer

    return FolderProducer(session.store, ORIGIN)


def planned(session: "Session", account: int, path: str, role: str | None = None) -> Folder:
    path = "/".join(part.strip() for part in path.strip().strip("/").split("/"))
    own = [folder for folder in session.folders().by_id.values() if folder.account_id == account]
    if any(folder.path == path and folder.role != GONE for folder in own):
        raise ShepError(f"There is already a folder {path}.")
    name, labels = session.store.accounts[account].name, any(folder.labels for folder in own)
    return Folder(next(_stand_ins), account, name, path, role, 0, 0, False, True, True, labels)


def create(session: "Session", folder: Folder, failed: Callable[[Exception], None] | None = None) -> None:
    effect = Effect(tree=(folder, FolderCreate(folder.id, folder.path)))
    label = f"Create the folder {folder.path}"
    session.decisions.decide(
        label, effect, lambda: _producer(session).create(folder.account, folder.path), predictable=False, failed=failed
    )


def _ask_again(session: "Session", prompt: Callable[[], None]) -> Callable[[Exception], None]:
    """If the store refuses a name, the prompt comes back with it."""

    def failed(error: Exception) -> None:
        session.fail(error)
        if session.dialog is None and not session.keyboard.waiting:
            prompt()

    return failed


@command("folder-create", "Create a folder", "N", argument="PATH")
def folder_create(session: "Session", path: str = "") -> None:
    def prompt(account: int, text: str = "") -> None:
        title = f"New folder in {session.store.accounts[account].name}"
        ask(session, title, "Create", partial(make, account), text, "Name, or Parent/Name")

    def make(account: int, typed: str) -> None:
        folder = planned(session, account, typed)
        create(session, folder, _ask_again(session, lambda: prompt(account, typed)))
        session.tell(f"Created the folder {folder.path}", undoable=True)

    def start(account: int) -> None:
        return make(account, path) if path else prompt(account)

    session.folders()
    accounts = list({folder.account_id for folder in session.viewed_folders()} or session.store.accounts)
    if len(accounts) == 1:
        return start(accounts[0])
    choices = [Choice(each.name, partial(start, each.id)) for each in session.store.accounts.values()]
    session.dialog = Picker(session, "New folder in which account?", choices)


def _viewed(session: "Session") -> Folder:
    folder = session.folders().by_id.get(session.listing.view.folder or 0)
    if folder is None or folder.role in ("inbox", GONE) or folder.virtual or folder.id < 0:
        raise ShepError("Go to one of your own folders first. This one cannot be renamed or deleted.")
    return folder


@command("folder-rename", "Rename this folder")
def folder_rename(session: "Session") -> None:
    folder = _viewed(session)

    def prompt(text: str) -> None:
        ask(session, f"Rename {folder.path}", "Rename to", rename, text)

    def rename(path: str) -> None:
        if path != folder.path:
            session.decisions.decide(
                f"Rename {folder.path} to {path}",
                Effect(tree=(folder, FolderRename(folder.id, path, folder.path))),
                lambda: _producer(session).rename(folder.id, path),
                predictable=False,
                failed=_ask_again(session, lambda: prompt(path)),
            )
            session.tell(f"Renamed {folder.path} to {path}", undoable=True)

    prompt(folder.path)


@command("folder-delete", "Delete this folder and its mail")
def folder_delete(session: "Session") -> None:
    folder = _viewed(session)
    for other in session.folders().shown(folder.account):
        if other.id != folder.id and within(other.path, folder.path):
            raise ShepError(f"{folder.path} has a subfolder, {other.path}. Delete or move that first.")

    def review(contents: list[int]) -> None:
        def delete() -> None:
            effect = Effect(tree=(folder, FolderDelete(folder.id)))
            label = f"the folder {folder.path} and its {counted(len(contents))}"
            session.decisions.decide(
                f"Delete {label}", effect, lambda: _producer(session).delete(folder.id, contents), predictable=False
            )
            session.visit()
            session.tell(f"Deleted {label}")

        question = f"Delete the folder {folder.path} and its {counted(len(contents))} for good?"
        note = "This cannot be undone. If the server holds any other mail there, nothing is deleted."
        session.dialog = Review(session, question, delete, note=note, permanent=True)

    session.fetch(lambda: session.reader.contents(folder), review)
