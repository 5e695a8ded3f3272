"""Brings an index to the current format. tests/disk/formats/ holds a sample of each."""

import os
from collections.abc import Callable
from pathlib import Path

from peewee import SqliteDatabase

from store.errors import ShepError

FORMAT = 1

UPGRADES: dict[int, Callable[[SqliteDatabase], None]] = {}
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
