"""What the index notes about gone mail. `store.owner.gone` says what is done with it."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from store.actions import states
from store.actions.roles import DISPOSABLE
from store.disk.database import Database
from store.disk.sql import EACH, IS_PARTIAL, each, listed, state_in
from store.terms import AccountId, FolderId, MessageId


class GoneAs(StrEnum):
    """How a message came to be gone. It has none until a whole pull has shown that it is not elsewhere."""

    DISPOSABLE = "disposable"  # It vanished from trash, junk or drafts.
    PRECIOUS = "precious"  # It vanished from another folder, or Shep took it off the server without purging it.


class Departure(NamedTuple):
    folders: list[FolderId]  # Those that it has left, the main one first.
    gone_as: GoneAs


_GONE = "account = ? AND gone_at IS NOT NULL"
_ANNOUNCED = f"{_GONE} AND gone_as IN {listed(GoneAs)} AND gone_clock IS NULL"
_DISPOSABLE_FOLDERS = f"SELECT id FROM folder WHERE role IN {listed(DISPOSABLE)}"


def is_any(db: Database, account: AccountId) -> bool:
    """Whether any mail is gone, or has left a folder."""
    sql = f"SELECT 1 FROM message WHERE {_GONE} UNION ALL SELECT 1 FROM departure WHERE account = ?1 LIMIT 1"
    return bool(db.value(sql, account))


def unsorted(db: Database, account: AccountId, *, precious_only: bool = False) -> list[MessageId]:
    """What has gone since the last whole pull."""
    precious = f"AND gone_from NOT IN ({_DISPOSABLE_FOLDERS})" if precious_only else ""
    return db.column(f"SELECT id FROM message WHERE {_GONE} AND gone_as IS NULL {precious}", account)


def take_departures(db: Database, account: AccountId) -> dict[MessageId, Departure]:
    """Where each unsorted message was. The departures of other mail are forgotten."""
    origins: dict[MessageId, list[FolderId]] = {message: [] for message in unsorted(db, account)}
    for message, folder in db.rows(
        "SELECT message, folder FROM departure d JOIN folder f ON f.id = d.folder WHERE d.account = ? "
        f"ORDER BY f.id IN ({_DISPOSABLE_FOLDERS}), virtual, role IS NOT 'inbox', f.id",
        account,
    ):
        origins.get(message, []).append(folder)
    db.run("DELETE FROM departure WHERE account = ?", account)
    disposable = set(db.column(_DISPOSABLE_FOLDERS))
    return {
        message: Departure(folders, GoneAs.DISPOSABLE if folders and folders[0] in disposable else GoneAs.PRECIOUS)
        for message, folders in origins.items()
    }


def note_sorted(db: Database, sorted_mail: Iterable[tuple[MessageId, Departure, float | None]]) -> None:
    """Each with the reading of the gone clock that its age counts from, or None while it is announced."""
    db.run_many(
        "UPDATE message SET (gone_from, gone_also, gone_as, gone_clock) = (coalesce(?, gone_from), ?, ?, ?) "
        "WHERE id = ?",
        [
            (next(iter(folders), None), each(folders[1:]) if folders[1:] else None, gone_as, clock, message)
            for message, (folders, gone_as), clock in sorted_mail
        ],
    )


def note_maybe_gone(db: Database, messages: Iterable[tuple[MessageId, FolderId | None]]) -> None:
    """For whole mail that is only presumed to be on the server, each with the folder that it was last seen in.

    What is noted of gone mail stays as it is, in case the presumption is wrong.
    """
    rows = [(message, folder, time.time()) for message, folder in messages]
    db.run_many("UPDATE message SET maybe_gone_at = coalesce(gone_at, ?3) WHERE id = ?1", rows)
    clock = "(SELECT gone_clock FROM account WHERE id = message.account)"
    db.run_many(
        f"UPDATE message SET (gone_from, gone_also, gone_as, gone_clock) = (?, NULL, NULL, {clock}) "
        "WHERE id = ? AND gone_at ISNULL",
        [(folder, message) for message, folder, _ in rows],
    )


def maybe_gone(db: Database, messages: Iterable[MessageId]) -> set[MessageId]:
    return set(db.column(f"SELECT id FROM message WHERE id IN {EACH} AND maybe_gone_at NOTNULL", each(messages)))


def note_gone_after_all(db: Database, messages: Iterable[MessageId]) -> None:
    sql = f"UPDATE message SET (gone_at, maybe_gone_at) = (maybe_gone_at, NULL) WHERE id IN {EACH}"
    db.run(sql, each(messages))


def note_on_server(db: Database, messages: Iterable[MessageId]) -> None:
    db.run(f"UPDATE message SET maybe_gone_at = NULL WHERE id IN {EACH} AND maybe_gone_at NOTNULL", each(messages))


def count_left(db: Database, account: AccountId) -> int:
    """How much mail is not gone."""
    return int(db.value("SELECT coalesce(sum(total), 0) FROM folder WHERE account = ? AND wire IS NOT NULL", account))


def count_announced(db: Database, account: AccountId) -> tuple[int, int, int]:
    """And how many of those another account has, and how many are partial."""
    elsewhere = "SELECT 1 FROM message o WHERE o.digest = m.digest AND o.account != m.account AND o.gone_at IS NULL"
    counts = f"count(*), sum(iif({IS_PARTIAL}, 0, EXISTS ({elsewhere}))), sum({IS_PARTIAL})"
    count, moved, partial = db.rows(f"SELECT {counts} FROM message m WHERE {_ANNOUNCED}", account)[0]
    return count, moved, partial


def start_ageing(db: Database, account: AccountId, clock: float) -> None:
    """For the mail that was announced."""
    db.run(f"UPDATE message SET gone_clock = ? WHERE {_ANNOUNCED}", clock, account)


def older_than(db: Database, account: AccountId, sorts: Iterable[GoneAs], clock: float) -> list[MessageId]:
    """Without those that an open row is on."""
    named = f"EXISTS (SELECT 1 FROM queue WHERE message = m.id AND +{state_in(states.OPEN)})"
    sql = f"SELECT id FROM message m WHERE {_GONE} AND gone_as IN {EACH} AND gone_clock <= ? AND NOT {named}"
    return db.column(sql, account, each(sorts), clock)
