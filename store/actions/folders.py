"""The folders in the view, and finding one by what a person calls it."""

import copy
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from store.actions.layout import Layout
from store.actions.roles import DISCARDED, NAMED_ROLES
from store.errors import ShepError, UsageError
from store.terms import AccountId, FolderId, KnownAccount, Role

Tree = dict[FolderId, str]
"""The paths of an account's folders."""


class NoSuchFolder(ShepError):
    pass


class Folder(msgspec.Struct, frozen=True, cache_hash=True):
    id: FolderId  # Negative for one that is only predicted.
    account_id: AccountId
    account: str
    path: str
    role: Role | None
    total: int = 0
    unread: int = 0
    virtual: bool = False  # It repeats mail that lives elsewhere.
    synced: bool = True
    pending: bool = True  # Its creation or its name has not reached the server.
    labels: bool = False  # See `store.actions.labels`.

    @property
    def rank(self) -> tuple[bool, int]:
        """Of the folders that hold a message, the one with the lowest rank stands for it in a list."""
        return self.virtual or self.role in DISCARDED, 0 if self.role == Role.INBOX else self.id


class Folders:
    """The folders of every account at one moment. It is never changed: `with_tree` and `with_folders` make others."""

    def __init__(
        self,
        folders: Iterable[Folder],
        layouts: Mapping[AccountId, Layout],
        named: Callable[[str | None], Sequence[KnownAccount]],
        wires: Mapping[FolderId, str | None],
        deleted: Mapping[FolderId, tuple[AccountId, str]],
    ) -> None:
        self.by_id = {folder.id: folder for folder in folders}
        self.layouts = layouts
        self.named = named  # The account with a name, or all of them.
        self._wires = wires
        self.deleted = deleted  # The account and last path of each folder that is no longer there.
        self.next_id = FolderId(-1)  # For a new folder. Only a producer knows the real one.
        self._by_role: dict[tuple[AccountId, Role], Folder | None] = {}
        self._by_name: dict[tuple[AccountId, str], Folder | None] = {}

    def with_folders(self, folders: Iterable[Folder]) -> "Folders":
        other = copy.copy(self)
        other.by_id, other._by_role, other._by_name = {folder.id: folder for folder in folders}, {}, {}
        other.next_id = FolderId(min(0, min(other.by_id, default=0)) - 1)
        return other

    def with_tree(self, account: AccountId, tree: Tree) -> "Folders":
        """The account's folders take these paths. Those that `tree` lacks are dropped."""
        return self.with_folders(
            folder
            if tree.get(folder.id, folder.path) == folder.path
            else msgspec.structs.replace(folder, path=tree[folder.id], pending=True)
            for folder in self.by_id.values()
            if folder.account_id != account or folder.id in tree
        )

    def tree(self, account: AccountId) -> Tree:
        return {folder.id: folder.path for folder in self.by_id.values() if folder.account_id == account}

    def account(self, account: AccountId) -> KnownAccount:
        return next(each for each in self.named(None) if each.id == account)

    def is_shared(self, folder: Folder) -> bool:
        """Whether it is public or another user's."""
        wire = self._wires.get(folder.id)
        return wire is not None and not self.layouts[folder.account_id].is_own(wire)

    def shown(self, account: str | None = None) -> list[Folder]:
        """By account; those with a role first, each with its subfolders, then the rest by name."""
        order = {each.id: position for position, each in enumerate(self.named(account))}
        folders = [folder for folder in self.by_id.values() if folder.role != Role.GONE and folder.account_id in order]
        ranks = {(folder.account_id, folder.path): NAMED_ROLES.index(folder.role) for folder in folders if folder.role}

        def position(folder: Folder) -> tuple[int, int, list[str]]:
            top = ranks.get((folder.account_id, folder.path.partition("/")[0]), len(NAMED_ROLES))
            rank = ranks.get((folder.account_id, folder.path), top)
            return order[folder.account_id], rank, folder.path.casefold().split("/")

        return sorted(folders, key=position)

    def first_child(self, parent: Folder) -> Folder | None:
        return next((f for f in self.shown(parent.account) if f.id != parent.id and within(f.path, parent.path)), None)

    def with_role(self, account: AccountId, role: Role) -> Folder | None:
        if (account, role) not in self._by_role:
            own = (folder for folder in self.by_id.values() if folder.account_id == account)
            # Where folders are labels, to archive is to leave a message in All Mail alone.
            fits = (f for f in own if f.role == role or (f.labels and (role, f.role) == (Role.ARCHIVE, Role.ALL)))
            self._by_role[account, role] = next(fits, None)
        return self._by_role[account, role]

    def lookup(self, account: AccountId, name: str) -> Folder | None:
        """By exact path, else by role, else by path in any letter case, else by the name that it was made with."""
        if (account, name) not in self._by_name:
            self._by_name[account, name] = self._look_up(account, name.strip("/"))
        return self._by_name[account, name]

    def _look_up(self, account: AccountId, name: str) -> Folder | None:
        own = [folder for folder in self.by_id.values() if folder.account_id == account and folder.role != Role.GONE]
        for folder in own:
            if folder.path == name:
                return folder
        if name.lower() in NAMED_ROLES and (by_role := self.with_role(account, Role(name.lower()))):
            return by_role
        alike = [folder for folder in own if comparable(folder.path) == comparable(name)]
        if not alike and own:
            made = comparable(self.layouts[account].path_for_new(name))
            alike = [folder for folder in own if comparable(folder.path) == made and not self.is_shared(folder)]
        if len(alike) > 1:
            choices = " or ".join(repr(folder.path) for folder in alike)
            raise UsageError(f"{name!r} could be {choices}. Give it in its exact letter case.")
        return alike[0] if alike else None

    def find(self, name: str, account: str | None = None) -> list[Folder]:
        """The folder with this name in each account that has one."""
        found = [folder for each in self.named(account) if (folder := self.lookup(each.id, name))]
        if not found:
            raise self.missing(name, account)
        return found

    def one(self, name: str, account: str | None = None) -> Folder:
        found = self.find(name, account)
        if len(found) > 1:
            owners = ", ".join(folder.account for folder in found)
            raise UsageError(f"Several accounts have a folder {name!r} ({owners}). Say which with --account.")
        return found[0]

    def existing(self, folder: FolderId) -> Folder:
        if folder not in self.by_id or self.by_id[folder].role == Role.GONE:
            raise NoSuchFolder("That folder is no longer there.")
        return self.by_id[folder]

    def missing(self, name: str, account: str | None) -> NoSuchFolder:
        import difflib  # Slow to load, and only a mistake needs it.

        paths = {folder.path.lower(): folder.path for folder in self.shown(account)}
        if not paths:
            advice = "No folders are known yet: run `shep sync` first."
        elif name.lower() in NAMED_ROLES:
            advice = f"Make one with `shep folder create {name.capitalize()}`, or name it in the account's `roles`."
        elif close := difflib.get_close_matches(name.lower(), paths, n=1):
            advice = f"Did you mean {paths[close[0]]!r}?"
        else:
            advice = "`shep folder list` shows the folders."
        return NoSuchFolder(f"There is no folder {str(name)!r}{f' in {account}' if account else ''}. {advice}")


def within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor + "/")


def comparable(path: str) -> str:
    """The same for two paths that a person would take for the same."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path).casefold()
