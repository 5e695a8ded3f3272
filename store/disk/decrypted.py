"""The words of encrypted mail in the search index, which are there only while `crypto.index` is set.

The table `decrypted` has each message that was tried, with the checksum of the words that it was left with. If that
has changed, the message has been indexed again from its file. Only search is told: lists, history and hooks keep the
subject that is outside.
"""

from typing import NamedTuple

from msgspec.structs import replace

from store.disk import content, reindex, unscrubbed
from store.disk.content import Content
from store.disk.database import Database
from store.disk.sql import MAY_BE_ENCRYPTED
from store.raw import Raw
from store.terms import AccountId, MessageId


class Candidate(NamedTuple):
    id: MessageId
    account: AccountId
    arrived: int
    checksum: int


_COLUMNS = "m.id, m.account, m.arrived, m.words_checksum"


def untried(db: Database, account: AccountId) -> list[Candidate]:
    sql = (
        f"SELECT {_COLUMNS} FROM facet f INDEXED BY facet_encrypted CROSS JOIN message m ON m.key = f.key "
        f"LEFT JOIN decrypted d ON d.message = m.id WHERE {MAY_BE_ENCRYPTED} AND m.account = ? AND m.digest != x'' "
        "AND d.checksum IS NOT m.words_checksum"
    )
    return list(map(Candidate._make, db.rows(sql, account)))


def tried(db: Database) -> list[Candidate]:
    """Those that have not been indexed again since."""
    sql = f"SELECT {_COLUMNS} FROM decrypted d CROSS JOIN message m ON m.id = d.message AND words_checksum = checksum"
    return list(map(Candidate._make, db.rows(sql)))


def has_any(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM decrypted LIMIT 1"))


def with_secrets(message: Candidate, raw: Raw, clear: Raw) -> Content:
    outside, inside = (content.read_content(message.account, each, message.arrived) for each in (raw, clear))
    told = {name: getattr(inside.facets, name) for name in ("subject", "files", "attachment")}
    return outside._replace(words=inside.words, initials=inside.initials, facets=replace(outside.facets, **told))


def put(db: Database, message: Candidate, found: Content | None) -> None:
    """With None, only notes that it cannot be decrypted."""
    with db.write(durable=False):
        if _is_unchanged(db, message):
            if found:
                reindex.replace_words(db, message.id, found)
            db.run("INSERT OR REPLACE INTO decrypted SELECT id, words_checksum FROM message WHERE id = ?", message.id)


def take_back(db: Database, message: Candidate, outside: Content | None) -> None:
    """`outside` is None if its file cannot be read."""
    with db.write(durable=False):
        if _is_unchanged(db, message):
            key = "(SELECT key FROM message WHERE id = ?)"
            db.run(f"UPDATE facet SET subject = '', files = '' WHERE key = {key}", message.id)
            db.run(f"UPDATE initials SET bits = x'' WHERE key = {key}", message.id)
            reindex.replace_words(db, message.id, outside)


def erase(db: Database) -> None:
    """Once all have been taken back. The scrub that this calls for clears what the index's pages still hold."""
    with db.write():
        db.run("DELETE FROM decrypted")
        unscrubbed.note(db, words=True)


def _is_unchanged(db: Database, message: Candidate) -> bool:
    return bool(db.value("SELECT words_checksum = ? FROM message WHERE id = ?", message.checksum, message.id))
