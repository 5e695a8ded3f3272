"""Placements: what the server is known to hold, as a UID with its flags in a folder.

One with no message is not listed, and its `Skip` says why. One whose bytes have not been downloaded is *unchecked*,
and its `Body` says when they will be. So this is also the download's to-do list. A negative UID is waiting to be found
again. Changes to those that have a message go through `confirmed`.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from store.disk import gone
from store.disk.database import Database
from store.disk.sql import EACH, IS_PARTIAL, each
from store.terms import FolderId, MessageId, Uid


class Skip(IntEnum):
    WANTED = 0  # It is to be listed, or has been.
    MARKED_DELETED = 1  # Another client marked it \Deleted.
    TOO_OLD = 2  # It is outside `download_days`.
    LEFT_BEHIND = 3  # Shep marked it \Deleted, on a server that cannot expunge just one message.
    EXPUNGED = 4  # Shep removed it, and remembers that so that a stale listing cannot bring it back.


class Body(IntEnum):
    CHECKED = 0  # The UID is known to hold the bytes of its message.
    FIRST = 1  # New mail, and copies that are presumed to be a whole message.
    WANTED = 2
    LEFT = 3  # The settings leave it on the server, until someone asks for it.


class Held(NamedTuple):
    uid: Uid
    flags: str


NOWHERE = Held(Uid(0), "")

Listed = tuple[Uid, MessageId | None, Skip, str]
"""(UID, message, skip, flags). A plain tuple, since a folder may have a million."""

_LISTED = "SELECT uid, message, skip, flags FROM placement WHERE folder = ?"
_IS_SURE = f"+message AND (NOT +body OR (SELECT {IS_PARTIAL} FROM message WHERE id = message))"
_SKIPPED = "FROM placement INDEXED BY placement_absent WHERE message IS NULL AND skip = ? AND folder = ?"


def of_messages(db: Database, messages: Iterable[MessageId | None]) -> dict[MessageId | None, dict[FolderId, Held]]:
    """Each of the messages is a key, even if it has no placement."""
    found: dict[MessageId | None, dict[FolderId, Held]] = {message: {} for message in messages}
    sql = f"SELECT message, folder, uid, flags FROM placement WHERE message IN {EACH}"
    for message, folder, uid, flags in db.run(sql, each(found)):
        found[message][folder] = Held(uid, flags)
    return found


def in_folder(db: Database, folder: FolderId, low: int = -(1 << 62), high: int = 1 << 62) -> Iterable[Listed]:
    return db.run(f"{_LISTED} AND uid BETWEEN ? AND ?", folder, low, high)


def at(db: Database, folder: FolderId, uids: Iterable[Uid]) -> list[Listed]:
    return db.rows(f"{_LISTED} AND uid IN {EACH}", folder, each(uids))


def messages_at(db: Database, folder: FolderId, uids: Iterable[Uid]) -> dict[Uid, MessageId]:
    return {uid: message for uid, message, _, _ in at(db, folder, uids) if message}


def partial_at(db: Database, folder: FolderId, uids: Iterable[Uid]) -> dict[Uid, MessageId]:
    sql = "SELECT uid, message FROM placement CROSS JOIN message m ON m.id = message"
    return dict(db.rows(f"{sql} WHERE folder = ? AND uid IN {EACH} AND +{IS_PARTIAL}", folder, each(uids)))


def sure_at(db: Database, folder: FolderId, uids: Iterable[Uid]) -> dict[Uid, MessageId]:
    """Like `messages_at`, without the UIDs that are only presumed to hold a whole message."""
    sql = f"SELECT uid, message FROM placement WHERE folder = ? AND uid IN {EACH} AND {_IS_SURE}"
    return dict(db.rows(sql, folder, each(uids)))


def newest(db: Database, folder: FolderId, count: int) -> dict[Uid, MessageId]:
    """`sure_at` for the highest UIDs. Those that are yet to be found again come last."""
    sql = f"SELECT uid, message FROM placement WHERE folder = ? AND {_IS_SURE} ORDER BY uid DESC LIMIT ?"
    return dict(db.rows(sql, folder, count))


def unbound(db: Database, folder: FolderId) -> dict[Uid, MessageId]:
    """Those whose UID is yet to be found again."""
    return {uid: message for uid, message, _, _ in in_folder(db, folder, high=-1) if message}


def has_unbound(db: Database, folder: FolderId) -> bool:
    return bool(db.value("SELECT 1 FROM placement WHERE folder = ? AND uid < 0 LIMIT 1", folder))


def highest_uid(db: Database, folder: FolderId) -> int:
    return max(0, db.value("SELECT max(uid) FROM placement WHERE folder = ?", folder) or 0)


def count(db: Database, folder: FolderId, skips: Iterable[Skip], low: int = 1, high: int = 1 << 62) -> int:
    """Of the UIDs from `low` to `high`, those that have a message or one of these skips."""
    sql = f"SELECT count(*) FROM placement WHERE folder = ? AND uid BETWEEN ? AND ? AND (+message OR +skip IN {EACH})"
    return int(db.value(sql, folder, low, high, each(skips)))


def skipped(db: Database, folder: FolderId, skip: Skip) -> list[Uid]:
    return db.column(f"SELECT uid {_SKIPPED}", skip, folder)


def lowest_skipped(db: Database, folder: FolderId, skip: Skip) -> Uid | None:
    uid: Uid | None = db.value(f"SELECT min(uid) {_SKIPPED}", skip, folder)
    return uid


def wanted_counts(db: Database) -> dict[FolderId, int]:
    sql = "SELECT folder, count(*) FROM placement WHERE message IS NULL AND skip = ? GROUP BY folder"
    return dict(db.rows(sql, Skip.WANTED))


def wanted(db: Database, folder: FolderId, below: int, limit: int) -> dict[Uid, str]:
    """The highest UIDs under `below` that are to be listed, with their flags."""
    sql = f"SELECT uid, flags {_SKIPPED} AND uid < ? ORDER BY uid DESC LIMIT ?"
    return dict(db.rows(sql, Skip.WANTED, folder, below, limit))


def add_listed(db: Database, folder: FolderId, listed: Iterable[tuple[Uid, str, Skip]]) -> None:
    """(UID, flags, skip)"""
    db.run_many(f"INSERT INTO placement (folder, uid, flags, skip) VALUES ({folder:d}, ?, ?, ?)", listed)


def skip_as_too_old(db: Database, folder: FolderId, uids: Iterable[Uid]) -> None:
    db.run(f"UPDATE placement SET skip = ? WHERE folder = ? AND uid IN {EACH}", Skip.TOO_OLD, folder, each(uids))


def want_old(db: Database, folder: FolderId) -> None:
    sql = "UPDATE placement SET skip = ? WHERE message IS NULL AND skip = ? AND folder = ?"
    db.run(sql, Skip.WANTED, Skip.TOO_OLD, folder)


def forget_expunged(db: Database, folder: FolderId) -> None:
    db.run(f"DELETE {_SKIPPED}", Skip.EXPUNGED, folder)


def forget_uids(db: Database, folder: FolderId) -> None:
    """The folder's messages stay where they are, until a pull has found their new UIDs."""
    db.run("DELETE FROM placement WHERE folder = ? AND message IS NULL", folder)
    db.run("UPDATE placement SET uid = -message WHERE folder = ?", folder)


def download_again(db: Database, uids: Mapping[FolderId, Iterable[Uid]]) -> None:
    for folder, in_it in uids.items():
        with db.write():
            sql = f"UPDATE placement SET body = ? WHERE folder = ? AND uid IN {EACH} AND +message"
            db.run(sql, Body.FIRST, folder, each(in_it))


def note_checked(db: Database, downloaded: Collection[tuple[FolderId, Uid, MessageId]]) -> None:
    """These UIDs have given their messages' bytes. A server's own id vouches for the other folders as well."""
    db.run_many("UPDATE placement SET body = 0 WHERE folder = ? AND uid = ? AND +message = ?", downloaded)
    gone.note_on_server(db, (message for _, _, message in downloaded))
    named = f"SELECT id FROM message WHERE id IN {EACH} AND +server_id NOTNULL"
    db.run(f"UPDATE placement SET body = 0 WHERE message IN ({named}) AND +body", each(m for _, _, m in downloaded))


def want_left(db: Database, messages: Iterable[MessageId]) -> None:
    sql = f"UPDATE placement SET body = {Body.FIRST} WHERE message IN {EACH} AND +body = {Body.LEFT}"
    db.run(sql, each(messages))


def note_left(db: Database, messages: Iterable[MessageId]) -> None:
    db.run(f"UPDATE placement SET body = ? WHERE message IN {EACH}", Body.LEFT, each(messages))
