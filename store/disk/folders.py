"""Reads and notes folders: those in the view, and those that the server is known to have."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

import msgspec

from store.actions.folders import Folder, Folders
from store.actions.layout import Layout, Namespaces
from store.actions.roles import DISCARDED
from store.disk import models
from store.disk.database import Database
from store.disk.sql import EACH, each, listed
from store.disk.store import Store
from store.terms import AccountId, FolderId, Role, ServerFolder, Status

LABELLING_PROVIDER = "gmail"
_ROLES: dict[str | None, Role | None] = {None: None, **{role.value: role for role in Role}}


class Notes(TypedDict, total=False):
    """See `models.Folder`."""

    role: Role | None
    virtual: bool
    synced: bool
    filled: bool
    download_days: int | None
    uidvalidity: int
    written: bool


def in_view(store: Store) -> Folders:
    db, accounts = store.db, each(store.accounts)
    labels, layouts = {}, {}
    sql = f"SELECT id, provider, delimiter, prefix, namespaces FROM account WHERE id IN {EACH}"
    for account, provider, *layout in db.run(sql, accounts):
        labels[account], layouts[account] = provider == LABELLING_PROVIDER, _layout(*layout)
    shown, wires, deleted = [], {}, {}
    for number, account, path, shown_path, wire, role, total, unread, virtual, synced in db.run(
        "SELECT id, account, path, shown_path, wire, role, total, unread, virtual, synced FROM folder "
        f"WHERE account IN {EACH}",
        accounts,
    ):
        if shown_path is None and role != Role.GONE:
            deleted[number] = account, path
            continue
        pending = role != Role.GONE and (wire is None or path != shown_path)
        traits = bool(virtual), bool(synced or wire is None), pending, labels[account]
        name = store.accounts[account].name
        shown.append(Folder(number, account, name, shown_path or path, _ROLES[role], total, unread, *traits))
        wires[number] = wire
    return Folders(shown, layouts, store.named, wires, deleted)


def layout_of(db: Database, account: AccountId) -> Layout:
    """As of the last listing of the account's folders."""
    return _layout(*db.rows("SELECT delimiter, prefix, namespaces FROM account WHERE id = ?", account)[0])


def _layout(delimiter: str | None, prefix: str, stored: str | None) -> Layout:
    return Layout(delimiter, prefix, msgspec.json.decode(stored, type=Namespaces) if stored else Namespaces((prefix,)))


def paths(db: Database) -> dict[FolderId | None, str]:
    """Of deleted folders too."""
    return dict(db.rows("SELECT id, coalesce(shown_path, path) FROM folder"))


def on_server(db: Database, account: AccountId) -> list[ServerFolder]:
    """The inbox first, and last the ones that repeat or discard mail."""
    order = f"role IS NOT 'inbox', virtual OR coalesce(role IN {listed(DISCARDED)}, 0), id"
    return _server_folders(db, f"account = ? ORDER BY {order}", account)


def one_on_server(db: Database, account: AccountId, folder: FolderId | None) -> ServerFolder | None:
    return next(iter(_server_folders(db, "account = ? AND id = ?", account, folder)), None)


def unfinished(db: Database, account: AccountId) -> list[ServerFolder]:
    """The synced folders that were never wholly downloaded, or have mail whose UID is yet to be found again."""
    unbound = "EXISTS (SELECT 1 FROM placement WHERE folder = id AND uid < 0)"
    return _server_folders(db, f"account = ? AND synced AND (NOT filled OR {unbound})", account)


def least_lately_checked(db: Database, account: AccountId, count: int) -> list[ServerFolder]:
    """Of the folders with mail that a sync can pass over by their figures. The inbox is always the first."""
    order = "ORDER BY role IS NOT 'inbox', checked_at, id LIMIT ?"
    return _server_folders(db, f"account = ? AND synced AND modseq AND total {order}", account, count)


def _server_folders(db: Database, where: str, *parameters: object) -> list[ServerFolder]:
    columns = f"{', '.join(ServerFolder.__struct_fields__[:-1])}, uidvalidity, uidnext, modseq, exists_count"
    return [
        ServerFolder(number, path, wire, home, _ROLES[role], virtual, synced, filled, days, written, Status(*status))
        for number, path, wire, home, role, virtual, synced, filled, days, written, *status in db.run(
            f"SELECT {columns} FROM folder WHERE wire IS NOT NULL AND {where}", *parameters
        )
    ]


def queued_paths(db: Database, account: AccountId) -> list[str]:
    """Of the folders that are in the view, but not yet on the server."""
    return db.column("SELECT shown_path FROM folder WHERE account = ? AND shown_path NOTNULL AND wire IS NULL", account)


def add(db: Database, account: AccountId, path: str, role: Role | None = None) -> FolderId:
    return FolderId(db.change(models.Folder.insert(account=account, path=path, role=role)))


def note(db: Database, folder: FolderId, **notes: Unpack[Notes]) -> None:
    db.change(models.Folder.update(**notes).where(models.Folder.id == folder))


def note_status(db: Database, folder: FolderId, status: Status) -> None:
    sql = "UPDATE folder SET (uidvalidity, uidnext, modseq, exists_count, written) = (?, ?, ?, ?, 0) WHERE id = ?"
    db.run(sql, *status, folder)


def note_checked(db: Database, folders: Iterable[FolderId], revision: int) -> None:
    db.run(f"UPDATE folder SET checked_at = ? WHERE id IN {EACH}", revision, each(folders))


def rescan_all(db: Database, account: AccountId) -> None:
    """Has the next pull list every folder whole, whatever its figures say."""
    db.change(models.Folder.update(modseq=0).where(models.Folder.account == account))
