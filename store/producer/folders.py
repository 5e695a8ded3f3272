"""Decisions about folders."""

from collections.abc import Sequence

from store.actions.kinds import FolderCreate, FolderDelete, FolderRename, within
from store.actions.row import NewRow
from store.disk.folders import Folder, Folders, NoSuchFolder, comparable
from store.disk.roles import role_by_name
from store.disk.sql import GONE
from store.errors import ShepError, UsageError
from store.mail.text import clean_line
from store.producer.decisions import PLAIN, Decider, Options, Plan, Staged, counted

MAX_PATH_LENGTH = 500


class FolderProducer(Decider):
    def create(self, account: str | None, path: str, options: Options = PLAIN) -> Staged:
        owner = self._store.only(account)

        def plan() -> Plan:
            folders = Folders(self._store)
            if folders.with_role(owner.id, "inbox") is None:
                raise ShepError(f"The folders of {owner.name} are not known yet. Run `shep sync` first.")
            checked = self._free_path(folders, owner.id, path)
            role = role_by_name(checked, owner.settings, folders.layouts[owner.id])
            number = self._db.value(
                "INSERT INTO folder (account, path, role) VALUES (?, ?, ?) RETURNING id",
                owner.id,
                checked,
                None if role is None or folders.with_role(owner.id, role) else role,
            )
            return Plan(f"Create the folder {checked}", 1, [NewRow(owner.id, FolderCreate(number, checked))])

        return self._decide(("folder-create", owner.id, path), options, plan)

    def rename(self, folder: int, path: str, options: Options = PLAIN) -> Staged:
        def plan() -> Plan:
            folders = Folders(self._store)
            old = _changeable(folders, folder)
            checked = self._free_path(folders, old.account_id, path, old)
            if within(checked, old.path):
                raise UsageError(f"{old.path} cannot be moved into itself.")
            for other in folders.shown(old.account):
                if within(other.path, checked):
                    raise ShepError(f"There is already a folder {other.path}.")
            row = NewRow(old.account_id, FolderRename(folder, checked, old.path))
            return Plan(f"Rename the folder {old.path} to {checked}", 1, [row])

        return self._decide(("folder-rename", options.typed_folder or folder, path), options, plan)

    def repeated_rename(self, path: str, options: Options) -> Staged | None:
        """The first result under the key, for a caller that can no longer look the folder up by its name."""
        return self._first_result(("folder-rename", options.typed_folder, path), options)

    def repeated_delete(self, options: Options) -> Staged | None:
        return self._first_result(("folder-delete", options.typed_folder), options)

    def delete(self, folder: int, reviewed: Sequence[int], options: Options = PLAIN) -> Staged:
        """`reviewed` is `Reader.contents`, as the person saw it counted. Any other mail there parks the row."""

        def plan() -> Plan:
            folders = Folders(self._store)
            doomed = _changeable(folders, folder)
            if child := first_child(folders, doomed):
                raise ShepError(f"{doomed.path} has a subfolder, {child.path}. Delete or move that first.")
            row = NewRow(doomed.account_id, FolderDelete(folder, tuple(reviewed)))
            return Plan(f"Delete the folder {doomed.path} and its {counted(len(reviewed))}", 1, [row])

        return self._decide(("folder-delete", options.typed_folder or folder), options, plan)

    def _free_path(self, folders: Folders, account: int, path: str, renamed: Folder | None = None) -> str:
        parts = [part.strip() for part in path.strip().strip("/").split("/")]
        checked = "/".join(parts)
        delimiter = folders.layouts[account].delimiter
        if len(checked) > MAX_PATH_LENGTH:
            raise UsageError(f"A folder's path may have up to {MAX_PATH_LENGTH} characters.")
        if any(part in ("", ".", "..") or part != clean_line(part) for part in parts):
            raise UsageError(f"{path!r} cannot be a folder: a name in it is empty, all dots or has control characters.")
        if delimiter is None and len(parts) > 1:
            raise UsageError("This server has no subfolders, so a name cannot contain '/'.")
        for character in {"*", "%", delimiter or "/"} - {"/"}:
            if character in checked:
                raise UsageError(f"This server does not allow {character!r} in a folder's name.")
        checked = folders.layouts[account].placed(checked)
        for other in folders.by_id.values():
            alike = other.path == checked or (other != renamed and comparable(other.path) == comparable(checked))
            if other.account_id == account and other.role != GONE and alike:
                raise ShepError(f"There is already a folder {other.path}.")
        return checked


def first_child(folders: Folders, parent: Folder) -> Folder | None:
    return next((f for f in folders.shown(parent.account) if f != parent and within(f.path, parent.path)), None)


def _changeable(folders: Folders, number: int) -> Folder:
    folder = folders.by_id.get(number)
    if folder is None or folder.role == GONE:
        raise NoSuchFolder("That folder is no longer there.")
    if folder.role == "inbox" or folder.virtual:
        raise ShepError(f"{folder.path} belongs to the server, and cannot be renamed or deleted.")
    return folder
