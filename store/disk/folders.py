"""The folders in the view, and finding one by what a person calls it."""

from collections.abc import Iterable

import msgspec

from store.actions.layout import Layout, Namespaces
from store.disk.database import Database
from store.disk.sql import EACH, GONE, each
from store.disk.store import Store
from store.errors import ShepError, UsageError

ROLES = ("inbox", "snoozed", "drafts", "sent", "archive", "all", "junk", "trash")
DISCARDED = ("trash", "junk")


class Folder(msgspec.Struct, frozen=True):
    id: int
    account_id: int
    account: str
    path: str
    role: str | None
    total: int
    unread: int
    virtual: bool  # Repeats mail that lives elsewhere.
    synced: bool
    pending: bool  # Its creation or its name has not reached the server.
    labels: bool  # The account's folders are labels on one copy of each message, as on Gmail.

    @property
    def rank(self) -> tuple[bool, int]:
        """Of the folders that hold a message, the lowest stands for it."""
        return self.virtual or self.role in DISCARDED, 0 if self.role == "inbox" else self.id


def layout_of(db: Database, account: int) -> Layout:
    """As of the last listing of the account's folders."""
    delimiter, prefix, stored = db.rows("SELECT delimiter, prefix, namespaces FROM account WHERE id = ?", account)[0]
    return Layout(delimiter, prefix, msgspec.json.decode(stored, type=Namespaces) if stored else Namespaces((prefix,)))


class Folders:
    def __init__(self, store: Store) -> None:
        self._store = store
        rows = store.db.rows(
            "SELECT f.id, f.account, coalesce(shown_path, path), role, total, unread, virtual, synced OR wire IS NULL, "
            "role IS NOT ?1 AND (wire IS NULL OR path != shown_path), a.provider IS 'gmail', wire "
            "FROM folder f JOIN account a ON a.id = f.account "
            f"WHERE (shown_path IS NOT NULL OR role = ?1) AND f.account IN {EACH}",
            GONE,
            each(store.accounts),
        )
        self.by_id = {
            row[0]: Folder(row[0], row[1], store.accounts[row[1]].name, *row[2:6], *map(bool, row[6:10]))
            for row in rows
        }
        self._wires: dict[int, str | None] = {row[0]: row[10] for row in rows}
        self.layouts = {account: layout_of(store.db, account) for account in store.accounts}

    def is_shared(self, folder: Folder) -> bool:
        """Whether it is public or another user's."""
        wire = self._wires.get(folder.id)
        return wire is not None and not self.layouts[folder.account_id].is_own(wire)

    def shown(self, account: str | None = None) -> list[Folder]:
        """By account; those with a role first, each with its subfolders, then the rest by name."""
        order = {each.id: position for position, each in enumerate(self._store.named(account))}
        folders = [folder for folder in self.by_id.values() if folder.role != GONE and folder.account_id in order]
        ranks = {(folder.account_id, folder.path): ROLES.index(folder.role) for folder in folders if folder.role}

        def position(folder: Folder) -> tuple[int, int, list[str]]:
            top = ranks.get((folder.account_id, folder.path.partition("/")[0]), len(ROLES))
            rank = ranks.get((folder.account_id, folder.path), top)
            return order[folder.account_id], rank, folder.path.casefold().split("/")

        return sorted(folders, key=position)

    def with_role(self, account: int, role: str) -> Folder | None:
        for folder in self.by_id.values():
            if folder.account_id == account and (
                folder.role == role or (role, folder.role, folder.labels) == ("archive", "all", True)
            ):
                return folder
        return None

    def lookup(self, account: int, name: str) -> Folder | None:
        """By exact path, else by role, else by path in any letter case, else by the name that it was made with."""
        name = name.strip("/")
        own = [folder for folder in self.by_id.values() if folder.account_id == account and folder.role != GONE]
        for folder in own:
            if folder.path == name:
                return folder
        if name.lower() in ROLES and (by_role := self.with_role(account, name.lower())):
            return by_role
        alike = [folder for folder in own if comparable(folder.path) == comparable(name)]
        if not alike and own:
            placed = comparable(self.layouts[account].placed(name))
            alike = [folder for folder in own if comparable(folder.path) == placed and not self.is_shared(folder)]
        if len(alike) > 1:
            raise UsageError(f"{name!r} could be {_listed(alike)}. Give it in its exact letter case.")
        return alike[0] if alike else None

    def find(self, name: str, account: str | None = None) -> list[Folder]:
        """The folder with this name in each account that has one."""
        accounts = self._store.named(account)
        found = [folder for each in accounts if (folder := self.lookup(each.id, name))]
        if not found:
            raise self.missing(name, account)
        return found

    def one(self, name: str, account: str | None = None) -> Folder:
        found = self.find(name, account)
        if len(found) > 1:
            owners = ", ".join(folder.account for folder in found)
            raise UsageError(f"Several accounts have a folder {name!r} ({owners}). Say which with --account.")
        return found[0]

    def missing(self, name: str, account: str | None) -> "NoSuchFolder":
        import difflib

        paths = {folder.path.lower(): folder.path for folder in self.shown(account)}
        close = difflib.get_close_matches(name.lower(), paths, n=1)
        if not paths:
            advice = "No folders are known yet: run `shep sync` first."
        elif name.lower() in ROLES:
            advice = f"Make one with `shep folder create {name.capitalize()}`, or name it in the account's `roles`."
        elif close:
            advice = f"Did you mean {paths[close[0]]!r}?"
        else:
            advice = "`shep folder list` shows the folders."
        return NoSuchFolder(f"There is no folder {name!r}{f' in {account}' if account else ''}. {advice}")


class NoSuchFolder(ShepError):
    pass


def comparable(path: str) -> str:
    if path.isascii():
        return path.lower()
    import unicodedata

    return unicodedata.normalize("NFC", path).casefold()


def _listed(folders: Iterable[Folder]) -> str:
    return " or ".join(repr(folder.path) for folder in folders)
