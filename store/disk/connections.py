"""Opens the index, and does so for reading alone where its disk is full or read-only.

Even a reader in WAL mode has to create `-shm`, and a store of an older format has to be upgraded. Where that fails the
index is *cramped*: each read then gets a connection of its own, so that the first one with room is a normal one.
"""

import os
import sqlite3
import threading
from contextlib import closing
from functools import cached_property
from pathlib import Path

from peewee import PeeweeException, SqliteDatabase

from store.disk import migrations
from store.errors import ShepError

OLDEST_SQLITE = (3, 37, 0)  # For STRICT tables.

_NEEDED_PARTS = {"FTS5": "SELECT fts5_source_id()", "JSON": "SELECT * FROM json_each('[]')"}
_CANNOT_WRITE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def require_sqlite() -> None:
    oldest = ".".join(map(str, OLDEST_SQLITE[:2]))
    lacking = []
    with closing(sqlite3.connect(":memory:")) as connection:
        for part, probe in _NEEDED_PARTS.items():
            try:
                connection.execute(probe)
            except sqlite3.OperationalError:
                lacking.append(part)
    if lacking or sqlite3.sqlite_version_info < OLDEST_SQLITE:
        without = f" without {' or '.join(lacking)}" if lacking else ""
        raise ShepError(
            f"Shep needs SQLite {oldest} or newer with FTS5 and JSON, and this Python has {sqlite3.sqlite_version}"
            f"{without}. Install Shep again with a Python that brings its own, as `uv tool install --managed-python` "
            "does, or upgrade the system's SQLite. Nothing was changed."
        )


def cause_of(error: Exception) -> Exception:
    while hasattr(error, "orig"):  # peewee wraps SQLite's errors, sometimes twice.
        error = error.orig
    return error


def code_of(error: Exception) -> int:
    return int(getattr(cause_of(error), "sqlite_errorcode", 0) & 0xFF)


def cannot_write(error: Exception) -> bool:
    return isinstance(error, OSError) or code_of(error) in _CANNOT_WRITE


class Connections(SqliteDatabase):
    """One for each thread."""

    cramped = False
    _copy: sqlite3.Connection | None = None  # Keeps the upgraded copy in memory alive.

    @cached_property
    def _thread(self) -> threading.local:
        return threading.local()

    @property
    def is_makeshift(self) -> bool:
        """Whether the calling thread's connection must not be kept, even if another thread has found room since."""
        return self.cramped or getattr(self._thread, "read_only", False)

    @property
    def reads_a_copy(self) -> bool:
        return self._copy is not None

    def current(self) -> sqlite3.Connection:
        """The calling thread's."""
        connection: sqlite3.Connection = SqliteDatabase.connection(self)
        return connection

    def upgrade_in_memory(self) -> None:
        """From now on reads go to an upgraded copy, until the file itself has been upgraded."""
        copy = SqliteDatabase(self._copy_uri(), uri=True, check_same_thread=False)
        self.current().backup(copy.connection())
        migrations.migrate(copy, Path(self.database))
        self.close()
        self.cramped, self._copy = True, copy.connection()

    def _copy_uri(self) -> str:
        return f"file:shep-{id(self)}?mode=memory&cache=shared"

    def _connect(self) -> sqlite3.Connection:
        self._thread.read_only = False
        connection, version = self._open_file()
        if (copy := self._copy) is None or version == migrations.FORMAT:
            self._copy = None
            return connection
        connection.close()
        self._thread.read_only = True
        connection = sqlite3.connect(self._copy_uri(), uri=True, isolation_level=None)
        connection.execute("PRAGMA query_only = 1")
        del copy  # Held until here, in case another thread has let go of it.
        return connection

    def _open_file(self) -> tuple[sqlite3.Connection, int]:
        try:
            return _with_format(super()._connect())  # type: ignore[misc]
        except (sqlite3.OperationalError, PeeweeException) as error:
            if not cannot_write(error):
                raise
        self.cramped = self._thread.read_only = True
        try:
            return self._read_only("readonly_shm=1")  # Keeps the WAL's index in memory.
        except sqlite3.OperationalError:  # Not even an empty file can be made, so nobody is writing.
            log = f"{self.database}-wal"
            if os.path.exists(log) and os.path.getsize(log):
                return self._read_only("vfs=unix-none", locking="EXCLUSIVE")  # Needs no -shm, and locks nothing.
            return self._read_only("immutable=1")

    def _read_only(self, how: str, locking: str = "NORMAL") -> tuple[sqlite3.Connection, int]:
        uri = f"{Path(self.database).absolute().as_uri()}?mode=ro&{how}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=self.timeout)
        connection.executescript(f"PRAGMA locking_mode = {locking}; PRAGMA temp_store = MEMORY")
        return _with_format(connection)

    def rollback(self) -> None:
        if self.current().in_transaction:  # On a full disk SQLite has done it already, and would complain.
            super().rollback()


def _with_format(connection: sqlite3.Connection) -> tuple[sqlite3.Connection, int]:
    """Opening touches nothing, so it is this first read that fails."""
    try:
        return connection, connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.Error:
        connection.close()
        raise
