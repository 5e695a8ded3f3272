"""Arrivals: new mail that the hook and the notifier have not heard of yet."""

from collections.abc import Iterable

from store.actions.flags import SEEN
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import AccountId, MessageId


def add(db: Database, account: AccountId, messages: Iterable[MessageId], first_download: bool) -> None:
    sql = "INSERT INTO arrival (message, account, first_download) VALUES (?, ?, ?)"
    db.run_many(sql, [(message, account, first_download) for message in messages])


def waiting(db: Database, account: AccountId, first_download: bool) -> list[MessageId]:
    sql = "SELECT message FROM arrival WHERE account = ? AND first_download = ? ORDER BY message"
    return db.column(sql, account, first_download)


def forget(db: Database, messages: Iterable[MessageId]) -> None:
    db.run(f"DELETE FROM arrival WHERE message IN {EACH}", each(messages))


def unread_in_inbox(db: Database, messages: Iterable[MessageId]) -> list[tuple[str, str]]:
    """(sender, subject), newest first."""
    sql = (
        "SELECT iif(from_name = '', from_address, from_name), subject FROM message m CROSS JOIN visible v "
        f"ON v.key = m.key JOIN folder f ON f.id = v.folder WHERE m.id IN {EACH} AND role = 'inbox' "
        "AND NOT instr(flags, ?) ORDER BY m.key DESC"
    )
    return db.rows(sql, each(messages), SEEN)
