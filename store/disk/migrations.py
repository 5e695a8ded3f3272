"""Brings an index to the current format. tests/disk/formats/ holds a sample of each."""

import os
from collections.abc import Callable
from pathlib import Path

from peewee import SqliteDatabase

from store.errors import ShepError

FORMAT = 2

_TO_FORMAT_2 = (
    "ALTER TABLE store_info ADD COLUMN unscrubbed INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE account ADD COLUMN namespaces TEXT",
    "ALTER TABLE account ADD COLUMN expunge_ignored_by TEXT",
    "ALTER TABLE folder ADD COLUMN checked_at INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE departure (account INTEGER NOT NULL, message INTEGER NOT NULL, folder INTEGER NOT NULL, "
    "PRIMARY KEY (account, message, folder)) STRICT, WITHOUT ROWID",
    "ALTER TABLE message ADD COLUMN gone_also TEXT",
    "ALTER TABLE message ADD COLUMN gone_as TEXT",
    "ALTER TABLE message ADD COLUMN gone_clock REAL",
    "ALTER TABLE account ADD COLUMN gone_clock REAL NOT NULL DEFAULT 0",
    "ALTER TABLE account ADD COLUMN gone_clock_at REAL",
    "CREATE INDEX message_gone ON message (account, gone_as, gone_clock) WHERE gone_at IS NOT NULL",
    "UPDATE message SET gone_clock = 0, gone_as = iif(gone_from IN (SELECT id FROM folder WHERE role IN "
    "('trash', 'junk', 'drafts')), 'disposable', 'precious') WHERE gone_at IS NOT NULL",
    "ALTER TABLE decision ADD COLUMN newest_message INTEGER NOT NULL DEFAULT 0",
    "UPDATE decision SET newest_message = (SELECT coalesce(max(id), 0) FROM message)",
    # A remove now names the account that it counts on: the half of a move, and then the undoing of a copy.
    "UPDATE queue SET payload = json_set(queue.payload, '$.kept_in', upload.account) FROM queue upload WHERE "
    "queue.kind = 'remove' AND upload.id = queue.after AND upload.kind = 'create' AND upload.account != queue.account",
    *(
        "UPDATE queue SET payload = json_set(queue.payload, '$.kept_in', m.account, '$.original', m.id) FROM queue "
        "upload JOIN message m ON m.id = json_extract(upload.payload, '$.original') WHERE queue.kind = 'remove' "
        "AND json_extract(queue.payload, '$.kept_in') IS NULL AND upload.kind = 'create' "
        f"AND m.account != upload.account AND +upload.undone_by = +queue.decision AND {link}"
        for link in ("upload.id = queue.after", "upload.message = queue.message")
    ),
    "ALTER TABLE queue ADD COLUMN insisted INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE account ADD COLUMN audited INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE folder ADD COLUMN disk_mark INTEGER",
    "CREATE TABLE former_name (account INTEGER NOT NULL, path TEXT NOT NULL, fate INTEGER NOT NULL, "
    "PRIMARY KEY (account, path)) STRICT, WITHOUT ROWID",
    "CREATE TABLE alert (account INTEGER NOT NULL, subject TEXT NOT NULL, text TEXT NOT NULL, news INTEGER NOT NULL, "
    "PRIMARY KEY (account, subject)) STRICT, WITHOUT ROWID",
    "UPDATE store_info SET unscrubbed = 1",  # Format 1 left purged mail in the file's free space.
)


def _to_format_2(database: SqliteDatabase) -> None:
    for statement in _TO_FORMAT_2:
        database.execute_sql(statement)


UPGRADES: dict[int, Callable[[SqliteDatabase], None]] = {1: _to_format_2}
"""The step from each older format to the next."""


def stored_format(database: SqliteDatabase) -> int:
    return int(database.execute_sql("PRAGMA user_version").fetchone()[0])


def migrate(database: SqliteDatabase, path: Path) -> None:
    found = stored_format(database)
    if found > FORMAT:
        raise ShepError(
            f"{path} was written by a newer Shep (format {found}; this one reads up to {FORMAT}). "
            "Nothing was changed. Upgrade Shep to open it."
        )
    if found == 0:
        database.execute_sql("PRAGMA journal_mode = WAL")
    with database.transaction("IMMEDIATE"):
        if found == 0:
            from store.disk.models import create_schema

            create_schema(database)
            database.execute_sql("INSERT INTO store_info (uuid) VALUES (?)", (os.urandom(8).hex(),))
        else:
            for version in range(found, FORMAT):
                UPGRADES[version](database)
        database.execute_sql(f"PRAGMA user_version = {FORMAT}")
