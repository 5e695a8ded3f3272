"""Overwrites the unused bytes of an SQLite file with zeros, while other programs go on using it.

`PRAGMA secure_delete` is not enough: when SQLite rearranges a page, it leaves old copies of rows in the page's unused
middle. VACUUM clears those, but keeps every writer waiting for as long as it takes to copy the whole file.

This works in short turns. In each it holds the write lock and the WAL is empty, so the file is the whole database and
nothing else writes to it. It changes only bytes that mean nothing (https://sqlite.org/fileformat2.html, 1.5 and 1.6),
so being cut off anywhere does no harm.

It runs as a process of its own, because closing a file drops all of a process's locks on it, SQLite's too.
"""

import os
import sqlite3
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

PATIENCE_SECONDS = 10
_TURN_SECONDS = 0.04
_PAUSE_SECONDS = 0.02
_BATCH_PAGES = 256
_BTREE_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By a page's first byte.
_MOST_PAGES = 1 << 25  # In a larger file, an overflow page can start with one of those bytes.


def wipe(path: Path, patience: float = PATIENCE_SECONDS) -> str | None:
    """Also empties the WAL. Returns why it could not finish, if so."""
    command = [sys.executable, "-I", "-S", __file__, str(path), str(patience)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return (done.stderr.strip() or "it was stopped").splitlines()[-1] if done.returncode else None


class _File:
    """Holds good for as long as no other connection commits."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        header = os.pread(descriptor, 100, 0)
        size = int.from_bytes(header[16:18])
        self._page_size = 65536 if size == 1 else size
        self._usable = self._page_size - header[20]
        self.pages = os.fstat(descriptor).st_size // self._page_size
        has_pointer_maps = any(header[52:56])
        self.is_plain = self.pages < _MOST_PAGES and not has_pointer_maps
        self._free: dict[int, int] = {}  # Each page of the free list, and how many of its first bytes are in use.
        trunk = int.from_bytes(header[32:36])
        while trunk and trunk not in self._free:
            page = os.pread(descriptor, self._page_size, (trunk - 1) * self._page_size)
            following, count = struct.unpack_from(">II", page)
            self._free.update(dict.fromkeys(struct.unpack_from(f">{count}I", page, 8), 0))
            self._free[trunk], trunk = 8 + 4 * count, following
        if len(self._free) != int.from_bytes(header[36:40]):
            raise sqlite3.DatabaseError("its list of free pages is damaged")

    def wipe(self, first: int, count: int) -> None:
        size = self._page_size
        data = os.pread(self._descriptor, count * size, (first - 1) * size)
        for number, offset in enumerate(range(0, len(data), size), first):
            page = data[offset : offset + size]
            for start, end in self._unused(number, page):
                if page[start:end] != (zeros := bytes(end - start)):
                    os.pwrite(self._descriptor, zeros, (number - 1) * size + start)

    def _unused(self, number: int, page: bytes) -> Iterator[tuple[int, int]]:
        if number in self._free:
            yield self._free[number], self._usable
            return
        top = 100 if number == 1 else 0
        if page[top] not in _BTREE_HEADER_BYTES:
            return
        block, cells, content = struct.unpack_from(">HHH", page, top + 1)
        pointers_end, content = top + _BTREE_HEADER_BYTES[page[top]] + 2 * cells, content or 65536
        if not pointers_end <= content <= self._usable:
            return
        yield pointers_end, content
        while content <= block <= self._usable - 4:
            following, length = struct.unpack_from(">HH", page, block)
            if length < 4 or block + length > self._usable:
                return
            yield block + 4, block + length
            content, block = block + length, following


def _take_turn(connection: sqlite3.Connection, path: str, patience: float) -> None:
    """Begins a write transaction with an empty WAL, so that no checkpoint can write to the file either."""
    deadline = time.monotonic() + patience
    while True:
        try:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # Most of the work, with no lock.
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            connection.execute("BEGIN IMMEDIATE")
            if os.path.getsize(f"{path}-wal") == 0:
                return
            connection.execute("ROLLBACK")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        if time.monotonic() > deadline:
            raise TimeoutError("another program keeps using it")
        time.sleep(5 * _PAUSE_SECONDS)


def _wipe(path: str, patience: float) -> None:
    with open(path, "r+b", buffering=0) as stream, closing(sqlite3.connect(path, 0.1, isolation_level=None)) as db:
        db.execute("PRAGMA fullfsync = 1")  # As for the store's own connections, since this one checkpoints.
        file: _File | None = None
        version, page = 0, 1
        while file is None or page <= file.pages:
            _take_turn(db, path, patience)
            before, version = version, db.execute("PRAGMA data_version").fetchone()[0]
            if file is None or version != before:
                file = _File(stream.fileno())
            if not file.is_plain:
                db.executescript("ROLLBACK; VACUUM")
                _take_turn(db, path, patience)
                return
            deadline = time.monotonic() + _TURN_SECONDS
            while page <= file.pages and time.monotonic() < deadline:
                file.wipe(page, _BATCH_PAGES)
                page += _BATCH_PAGES
            # Any commit makes other connections drop their cached pages, which they might write back unwiped.
            db.execute("UPDATE store_info SET revision = revision + 1")
            db.execute("COMMIT")
            os.fsync(stream.fileno())
            time.sleep(_PAUSE_SECONDS)


if __name__ == "__main__":
    try:
        _wipe(sys.argv[1], float(sys.argv[2]))
    except (OSError, sqlite3.Error) as problem:
        sys.exit(str(problem))
