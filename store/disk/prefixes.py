"""Rewrites a prefix so that the full-text index answers it sooner.

FTS5 reads a whole word's list only as far as it is asked to, but merges the lists of all of a prefix's words before it
gives a row. `the*` finds the same as `the OR thea* OR theb* …`, in which the longest list is not merged at all and the
others are merged in small groups.
"""

from store.disk.database import Database

_MOST_BRANCHES = 48  # Each costs a look into every segment of the index.
_COMMON_SHARE = 0.05
_NEXT = "SELECT substr(term, 1, ?), length(term) FROM vocabulary WHERE term >= CAST(? AS TEXT) LIMIT 1"


def expand(db: Database, prefix: str) -> str | None:
    """In FTS5's syntax. None if it is best left as it is, or is not the start of a word as the index spells it."""
    first = db.value(_NEXT, len(prefix), prefix.encode())
    terms = _terms(db, prefix, _MOST_BRANCHES) if prefix and first == prefix else None
    return f"({' OR '.join(terms)})" if terms else None


def _terms(db: Database, prefix: str, most: int) -> list[str] | None:
    branches = _branches(db, prefix, most)
    if branches is None:
        return None
    terms, spare = [f'"{prefix}"'], most - len(branches)
    for branch, is_word in branches.items():
        deeper = _terms(db, branch, spare) if is_word and _is_common(db, branch) else None
        spare -= len(deeper or ())
        terms += deeper or [f'"{branch}"*']
    return terms


def _branches(db: Database, prefix: str, most: int) -> dict[str, bool] | None:
    """The prefixes in use that are one letter longer, and whether each is a word. None if there are too many."""
    found: dict[str, bool] = {}
    start = prefix.encode() + b"\x01"
    while (rows := db.rows(_NEXT, len(prefix) + 1, start)) and rows[0][0].startswith(prefix):
        if len(found) >= most:
            return None
        branch, length = rows[0]
        found[branch] = length == len(branch)
        start = branch.encode() + b"\xff"  # Past every word that starts so.
    return found


def _is_common(db: Database, word: str) -> bool:
    """Judged by the oldest mail, which is the quickest to read."""
    sample = 400
    sql = (
        "SELECT 1 FROM words WHERE words MATCH ? AND rowid <= "
        "(SELECT max(id) FROM (SELECT id FROM words_docsize ORDER BY id LIMIT ?)) LIMIT 1 OFFSET ?"
    )
    return bool(db.value(sql, f'"{word}"', sample, int(sample * _COMMON_SHARE)))
