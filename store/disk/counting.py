"""Exact totals that do not take a look at each message. Each gives None where it would be no quicker than that."""

from collections.abc import Collection

from store.actions.folders import Folder
from store.disk import thread_counts
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import AccountId, FolderId

_FEW = 500  # Keys outside a scope, which are quicker to list than to weigh up.
_LISTING_COST = 3  # Of a key outside the scope, in look-ups of a match in the view.
_SIEVE_SIZE = 1_000_003  # A prime, since most keys are multiples of 16.


def in_folders(db: Database, folders: Collection[Folder], threads: bool) -> int | None:
    """All their messages or threads: what each account's largest folder is known to have, and what the others add."""
    by_account: dict[AccountId, list[Folder]] = {}  # No message or thread is in two accounts.
    for folder in sorted(folders, key=lambda folder: -folder.total):
        if folder.total:
            by_account.setdefault(folder.account_id, []).append(folder)
    known = {
        first.id: thread_counts.known(db, first.id) if threads else first.total for first, *_ in by_account.values()
    }
    unknown = sum(folder.total for folder in folders if known.get(folder.id) is None)
    if unknown * 2 > sum(folder.total for folder in folders):
        return None
    if threads:
        counted = "m.thread) FROM visible v CROSS JOIN message m ON m.id = v.message"
        in_largest = thread_counts.shows_in("m.thread", "?")
    else:
        counted = "v.key) FROM visible v"
        in_largest = "EXISTS (SELECT 1 FROM visible WHERE key = v.key AND folder = ?)"
    sql = f"SELECT count(DISTINCT {counted} WHERE v.folder IN {EACH}"
    total = 0
    for largest, *others in by_account.values():
        ids = [folder.id for folder in others]
        if (count := known[largest.id]) is None:
            total += db.value(sql, each([largest.id, *ids]))
        else:
            total += count + (db.value(f"{sql} AND NOT {in_largest}", each(ids), largest.id) if ids else 0)
    return total


def matching(db: Database, folders: Collection[FolderId], match: str) -> int | None:
    """Their messages that a full-text query finds: all that the index has, but for the keys outside the folders."""
    others = dict(db.rows(f"SELECT id, total FROM folder WHERE total AND id NOT IN {EACH}", each(folders)))
    most = sum(others.values()) + db.value("SELECT count(*) FROM hidden_key")
    matches = "FROM words WHERE words MATCH ?"
    if most > _FEW and not db.value(f"SELECT 1 {matches} LIMIT 1 OFFSET ?", match, most * _LISTING_COST):
        return None
    outside = db.column(
        f"SELECT key FROM hidden_key UNION ALL SELECT key FROM visible v WHERE folder IN {EACH} "
        f"AND NOT EXISTS (SELECT 1 FROM visible WHERE key = v.key AND +folder IN {EACH})",
        each(others),
        each(folders),
    )
    if not outside:
        return int(db.value(f"SELECT count(*) {matches}", match))
    # The first two tests only settle most keys more cheaply than the last. What is in the trash is mostly recent.
    sieve = bytearray(_SIEVE_SIZE)
    for key in outside:
        sieve[key % _SIEVE_SIZE] = 1
    is_inside = f"+rowid < ? OR substr(?, rowid % {_SIEVE_SIZE} + 1, 1) = x'00' OR +rowid NOT IN {EACH}"
    return int(db.value(f"SELECT count(*) {matches} AND ({is_inside})", match, min(outside), sieve, each(outside)))
