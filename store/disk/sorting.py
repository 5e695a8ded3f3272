"""Reads the matches of a search in the order of their dates, senders, subjects or sizes.

Each match has a *score*: one number that holds what it is sorted by, and then its key.
"""

from collections.abc import Iterable, Iterator

from store.accounts.settings import Sort
from store.disk.database import Database
from store.disk.details import SORTED_BYTES
from store.disk.search import Search
from store.disk.sql import EACH, each
from store.terms import LAST_KEY

_KEY_BITS = LAST_KEY.bit_length()
_COLUMNS = {"from": ("detail", "by_sender"), "subject": ("detail", "by_subject"), "size": ("facet", "size")}
_FEW = 3000  # Messages, which are sorted sooner than they are found in an index of all mail.
_SPARSE = 40  # Entries of that index for each match, past which the same holds.

HIGHEST = (1 << 8 * SORTED_BYTES + _KEY_BITS) - 1


def key_of(score: int) -> int:
    return score & (1 << _KEY_BITS) - 1


def scores(db: Database, sort: Sort, keys: Iterable[int]) -> list[int]:
    """In no order."""
    if sort == "date":
        return list(keys)
    table, column = _COLUMNS[sort]
    return _scored(db.run(f"SELECT {column}, key FROM {table} WHERE key IN {EACH}", each(keys)))


def walk(db: Database, search: Search, sort: Sort, start: int, falling: bool, expected: int) -> Iterator[int]:
    """The score of each match, from `start` on."""
    if sort == "date":
        if falling or start <= LAST_KEY:
            yield from search.keys(min(start, LAST_KEY), newest_first=falling, expected=expected)
        return
    table, column = _COLUMNS[sort]
    test, order = ("<=", "DESC") if falling else (">=", "ASC")
    # SQLite would seek by the first column alone, and so read all of one sender's mail up to the start.
    sql = (
        f"SELECT {column}, key FROM {table} WHERE {column} = ?1 AND key {test} ?2 UNION ALL "
        f"SELECT {column}, key FROM {table} WHERE {column} {test[0]} ?1 ORDER BY 1 {order}, 2 {order} LIMIT ?3"
    )
    limit, read, matched = max(2 * expected, 200), 0, 0
    is_dense, matches = sum(folder.total for folder in search.folders.values()) > _FEW, ""
    while 0 <= start <= HIGHEST:
        bounds = _value(sort, start >> _KEY_BITS), key_of(start), limit
        if is_dense:
            found = _scored(db.run(sql, *bounds))
            matching = search.among([key_of(score) for score in found])
            yield from (score for score in found if key_of(score) in matching)
            read, matched = read + len(found), matched + len(matching)
            is_dense = read < _FEW or read < matched * _SPARSE
        else:
            matches = matches or search.keys_as_json()
            among = f"SELECT {column}, key FROM {table} NOT INDEXED WHERE key IN (SELECT value FROM json_each(?4))"
            tail = f"AND ({column}, key) {test} (?1, ?2) ORDER BY 1 {order}, 2 {order} LIMIT ?3"
            yield from (found := _scored(db.run(f"{among} {tail}", *bounds, matches)))
        if len(found) < limit:
            return
        start, limit = found[-1] + (-1 if falling else 1), limit * 4


def _scored(rows: Iterable[tuple[int | bytes, int]]) -> list[int]:
    return [
        (value if isinstance(value, int) else int.from_bytes(value.ljust(SORTED_BYTES, b"\0"))) << _KEY_BITS | key
        for value, key in rows
    ]


def _value(sort: Sort, number: int) -> int | bytes:
    return min(number, LAST_KEY) if sort == "size" else number.to_bytes(SORTED_BYTES).rstrip(b"\0")
