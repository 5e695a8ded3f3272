"""Takes deleted words out of the full-text index.

FTS5 deletes by writing a newer segment that names each word again. Both go only when a merge that includes the
oldest segment brings them together, so the whole index is merged, a little in each transaction.
"""

from collections.abc import Iterator
from typing import NamedTuple

from store.chunks import chunks
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.query.folding import EVERY_MESSAGE

_PAGES_A_STEP = 200
_STRUCTURE = 10  # The row of `words_data` that lists the segments. Its format is described in SQLite's fts5_index.c.
_SPARE_KEY = -(1 << 62)
_UNKNOWN = "this version of SQLite lays out its full-text index in an unknown way"
_DELETE = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)"


class UnknownLayout(Exception):
    """The list of segments is not what this code knows, so it is left untouched."""


def drop_deleted_words(db: Database) -> Iterator[None]:
    """Yields between transactions."""
    yield from _delete_strays(db)
    while not _start_merge(db):
        yield from _finish_merge(db)
    yield from _finish_merge(db)


def _delete_strays(db: Database) -> Iterator[None]:
    """A message whose file was missing or damaged has left its words behind. They are read from the index itself."""
    with db.read():
        strays = db.column("SELECT id FROM words_docsize WHERE NOT EXISTS (SELECT 1 FROM facet WHERE key = id)")
    for keys in chunks(strays, 20_000):
        with db.read():
            db.run("CREATE VIRTUAL TABLE IF NOT EXISTS temp.occurrence USING fts5vocab(main, words, instance)")
            texts = db.rows(
                f"SELECT doc, group_concat(term, ' ') FROM occurrence WHERE doc IN {EACH} GROUP BY doc ORDER BY doc",
                each(keys),
            )
        for part in chunks(texts, 200):
            with db.write(durable=False):
                db.run_many(_DELETE, part)
            yield


def _start_merge(db: Database) -> bool:
    """False if another merge has to be finished first."""
    with db.write(durable=False):  # A lone segment would be left as it is, so this makes another.
        db.run("INSERT INTO words (rowid, text) VALUES (?, ?)", _SPARE_KEY, EVERY_MESSAGE)
        db.run(_DELETE, _SPARE_KEY, EVERY_MESSAGE)
        # Or a step could pick a level of new segments, find it too small to merge, and make no progress.
        db.run("INSERT INTO words (words, rank) VALUES ('usermerge', 2)")
    db.close()  # A connection remembers the list of segments, and would not notice its own change to it.
    with db.write(durable=False):
        structure = _Structure.read(db)
        if structure.is_merging() or sum(level.segments for level in structure.levels) < 2:
            return False
        # A merge keeps deletions if an empty level lies above its result. And each adds a level, of which some
        # versions of SQLite never drop any, until at 2,000 they call the index corrupt.
        structure.without_empty_levels().write(db)
        db.run("INSERT INTO words (words, rank) VALUES ('merge', -1)")
    return True


def _finish_merge(db: Database) -> Iterator[None]:
    while True:
        with db.write(durable=False):
            if not _Structure.read(db).is_merging():
                return
            db.run("INSERT INTO words (words, rank) VALUES ('merge', ?)", _PAGES_A_STEP)
        yield


class _Level(NamedTuple):
    merging: int
    segments: int
    encoded: bytes


class _Structure(NamedTuple):
    cookie: bytes
    counters: bytes  # Of segments and of writes.
    levels: list[_Level]

    @classmethod
    def read(cls, db: Database) -> "_Structure":
        record: bytes = db.value("SELECT block FROM words_data WHERE id = ?", _STRUCTURE)
        position = 4

        def number() -> int:
            nonlocal position
            value, more = 0, True
            while more:
                if position >= len(record):
                    raise UnknownLayout(_UNKNOWN)
                value, more = value << 7 | record[position] & 0x7F, record[position] > 0x7F
                position += 1
            return value

        count, start = number(), position
        number(), number()
        structure = cls(record[:4], record[start:position], [])
        for _ in range(count):
            start, merging, segments = position, number(), number()
            for _ in range(3 * segments):
                number()
            structure.levels.append(_Level(merging, segments, record[start:position]))
        if position != len(record):
            raise UnknownLayout(_UNKNOWN)
        return structure

    def is_merging(self) -> bool:
        return any(level.merging for level in self.levels)

    def without_empty_levels(self) -> "_Structure":
        """But for a few below the oldest segment, which keep everyday merges of new mail away from it."""
        used = [index for index, level in enumerate(self.levels) if level.segments]
        kept = self.levels[: max(used, default=-1) + 1]
        return self._replace(levels=[level for index, level in enumerate(kept) if level.segments or index < 4])

    def write(self, db: Database) -> None:
        high, low = divmod(len(self.levels), 0x80)
        count = bytes([0x80 | high, low] if high else [low])
        record = b"".join([self.cookie, count, self.counters, *(level.encoded for level in self.levels)])
        db.run("UPDATE words_data SET block = ? WHERE id = ?", record, _STRUCTURE)
