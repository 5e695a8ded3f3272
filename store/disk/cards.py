"""The people in the servers' address books, for completing addresses. Runs in the caller's transaction."""

from collections.abc import Iterable, Sequence

from store.disk import contacts
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import AccountId, CollectionId


def etags(db: Database, book: CollectionId) -> dict[str, str]:
    return dict(db.rows("SELECT name, etag FROM card WHERE book = ?", book))


def drop(db: Database, book: CollectionId, names: Iterable[str]) -> None:
    db.run(f"DELETE FROM card WHERE book = ? AND name IN {EACH}", book, each(names))


def put(db: Database, book: CollectionId, name: str, etag: str, people: Sequence[tuple[str, str]]) -> None:
    drop(db, book, [name])
    rows = [(book, name, etag, *person, contacts.searched(*person)) for person in people or [("", "")]]
    db.insert("card (book, name, etag, person, address, folded)", rows, on_conflict="REPLACE")


def matching(db: Database, accounts: Iterable[AccountId], typed: str, limit: int | None) -> list[tuple[str, str]]:
    """(name, address) of those that have every typed word. Those in which words start so come first."""
    words = [contacts.spaced(word) for word in contacts.typed_words(typed)]
    tests = "".join(" AND instr(folded, ?)" for _ in words)
    inside = " + ".join(["0", "0", *("(instr(folded, ' ' || ?) = 0)" for _ in words)])
    books = f"(SELECT id FROM collection WHERE contacts AND listed AND account IN {EACH})"
    sql = f"SELECT person, address FROM card WHERE book IN {books} AND address != ''{tests} ORDER BY {inside}, folded"
    return db.rows(f"{sql} LIMIT ?", each(accounts), *words, *words, limit or -1)
