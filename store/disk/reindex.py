"""Redoes all that the index derives from messages' bytes, once `content.VERSION` has changed.

Each call of `advance` is one short transaction, and the store is whole after each:

1. Messages are parsed again in id order. Their headers, facets and keys change in place, and their threads are joined.
   Their words go into a second full-text table, since the old ones cannot be deleted without the old parser.
2. Each thread is split into the threads that its members' new references make.
3. The second table takes the place of the first, which is then deleted a part at a time.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import msgspec

from store.disk import (
    content,
    details,
    facets,
    hidden_keys,
    keys,
    messages,
    projection,
    schema,
    segments,
    thread_counts,
    threads,
    words,
)
from store.disk.content import Content
from store.disk.database import Database
from store.disk.segments import FORMER, NEXT
from store.disk.sql import EACH, each
from store.errors import ShepError
from store.terms import AccountId, MessageId

BATCH = 400
_PARSING_SECONDS = 0.25
_UNPARSED = -1  # As a `words_checksum`: the file could not be read, so only the headers are in the full-text table.
_BEGIN = (
    *(statement.format(NEXT) for statement in schema.FULL_TEXT),
    # `checksum` is of the message's words in the first table. `links` is its references as JSON, or NULL if unknown.
    "CREATE TABLE redone (message INTEGER PRIMARY KEY, checksum INTEGER, links TEXT, split INTEGER DEFAULT 0) STRICT",
    "CREATE INDEX redone_unsplit ON redone (message) WHERE NOT split",
)


class _Message(NamedTuple):
    id: MessageId
    account: AccountId
    digest: bytes
    arrived: int
    date: int
    key: int
    own_hash: int


_SELECT = f"SELECT {', '.join(_Message._fields)} FROM message"


def version(db: Database) -> int:
    """The `content.VERSION` that the store is indexed with, or is being reindexed with."""
    return int(db.value("SELECT coalesce(indexed_with, ?) FROM store_info", content.VERSION))


def is_due(db: Database) -> bool:
    is_under_way = "EXISTS (SELECT 1 FROM sqlite_schema WHERE name IN (?, ?))"
    return bool(db.value(f"SELECT indexed_with != ? OR {is_under_way} FROM store_info", content.VERSION, NEXT, FORMER))


def progress(db: Database) -> tuple[int, int] | None:
    """(messages redone, all messages), if a reindex is due."""
    if not is_due(db):
        return None
    done = db.value("SELECT count(*) FROM redone") if segments.exists(db, "redone") else 0
    return done, db.value("SELECT count(*) FROM message")


def is_ending(db: Database) -> bool:
    """Whether all that is left is for the second table to take the place of the first."""
    unsplit = "SELECT 1 FROM redone WHERE NOT split LIMIT 1"
    return segments.exists(db, NEXT) and not _waiting(db) and not db.value(unsplit)


def advance(db: Database) -> None:
    """Does the next part of a reindex, if one is due. The caller keeps scrubs and other reindexers out."""
    if segments.shrink_former(db) or not is_due(db):
        return
    if not segments.exists(db, NEXT):
        with db.write(durable=False):
            for statement in _BEGIN:
                db.run(statement)
            db.run("UPDATE store_info SET indexed_with = ?, reindexed_to = 0", content.VERSION)
    parsed = _parse(db, _waiting(db))
    with db.write(durable=False):
        # One that another version began is finished, and then done again.
        db.run("UPDATE store_info SET indexed_with = 0 WHERE indexed_with != ?", content.VERSION)
        if waiting := _waiting(db):  # Mail may have come, gone or been replaced during the parsing.
            _redo(db, {message: parsed[message] for message in takewhile(parsed.__contains__, waiting)})
        elif not _split_threads(db):
            db.run(f"ALTER TABLE words RENAME TO {FORMER}")
            db.run(f"ALTER TABLE {NEXT} RENAME TO words")
            hidden_keys.release_all(db)


def retry_unparsed(db: Database, account: AccountId) -> None:
    """Indexes the messages whose files a reindex could not read, if they can be read now."""
    sql = f"{_SELECT} WHERE words_checksum < 0 AND gone_at IS NULL AND account = ?"
    for message in map(_Message._make, db.rows(sql, account)):
        if found := _parse(db, [message])[message]:
            with db.write(durable=False):
                content.put_facets(db, [(_rekey(db, {message: found})[message], found)])
                _rewrite(db, {message: found})


def replace_words(db: Database, message: MessageId, found: Content | None) -> None:
    """Gives a message other words and facets, or with None the words of its facets. Its former ones become strays."""
    stored = _Message._make(db.rows(f"{_SELECT} WHERE id = ?", message)[0])
    key = _rekey(db, {stored: found})[stored]
    content.put_facets(db, [(key, found)] if found else [])


def _waiting(db: Database) -> list[_Message]:
    after = "id > (SELECT reindexed_to FROM store_info) AND id NOT IN (SELECT message FROM redone)"
    return list(map(_Message._make, db.rows(f"{_SELECT} WHERE {after} ORDER BY id LIMIT ?", BATCH)))


def _parse(db: Database, batch: Sequence[_Message]) -> dict[_Message, Content | None]:
    """As many as there is time for. None stands for a partial message, or a file that cannot be read."""
    parsed: dict[_Message, Content | None] = {}
    deadline = time.monotonic() + _PARSING_SECONDS
    for message in takewhile(lambda _: not parsed or time.monotonic() < deadline, batch):
        parsed[message] = None
        with suppress(ShepError):
            if message.digest:
                parsed[message] = content.read_content(message.account, messages.raw(db, message.id), message.arrived)
    return parsed


def _redo(db: Database, batch: dict[_Message, Content | None]) -> None:
    read = {message: found for message, found in batch.items() if found}
    key_of = {message: message.key for message in batch}
    key_of |= _rekey(db, {message: found for message, found in batch.items() if _is_misplaced(message, found)})
    sql = "INSERT INTO redone (message, checksum, links) SELECT id, words_checksum, ? FROM message WHERE id = ?"
    db.run_many(sql, [(_links(db, message, key_of[message], found), message.id) for message, found in batch.items()])
    _rewrite(db, read)
    content.put_facets(db, [(key_of[message], found) for message, found in read.items()])
    texts = {message: _words(db, key_of[message], found) for message, found in batch.items()}
    db.run_many(
        "UPDATE message SET words_checksum = ? WHERE id = ?",
        [(_UNPARSED if m.digest else texts[m].checksum(), m.id) for m in batch.keys() - read.keys()],
    )
    words.put(db, NEXT, [(key_of[message], searched) for message, searched in texts.items()])
    db.run("UPDATE store_info SET reindexed_to = max(reindexed_to, ?)", max((m.id for m in batch), default=0))


def _is_misplaced(message: _Message, found: Content | None) -> bool:
    """Its date may now be read differently. And in format 1, a burst of mail spilled into the seconds after it."""
    return not keys.is_for(message.key, (found or message).date)


def _words(db: Database, key: int, found: Content | None) -> words.Searchable:
    return found.words if found else facets.stored(db, key).head_words()


def _links(db: Database, message: _Message, key: int, found: Content | None) -> str | None:
    """Its references as JSON. Those of a partial message are as they were listed."""
    if found or message.digest:
        return found and each(found.references)
    return each(filter(None, (message.own_hash, *details.ancestors(db, [key])[key])))


def _rekey(db: Database, batch: dict[_Message, Content | None]) -> dict[_Message, int]:
    """Moves messages to new keys, which it returns. Their former words become strays."""
    ids = [message.id for message in batch]
    projection.withdraw(db, ids)
    key_of = dict(zip(batch, keys.allot(db, [(found or m).date for m, found in batch.items()]), strict=True))
    texts = {message: _words(db, message.key, found) for message, found in batch.items()}
    words.put(db, "words", [(key, texts[message]) for message, key in key_of.items()])
    for table in content.KEYED_TABLES:
        db.run_many(f"UPDATE {table} SET key = ? WHERE key = ?", [(key, m.key) for m, key in key_of.items()])
    sql = "UPDATE message SET key = ?, words_checksum = ? WHERE id = ?"
    db.run_many(sql, [(key, texts[message].checksum(), message.id) for message, key in key_of.items()])
    projection.project(db, ids)
    return key_of


def _rewrite(db: Database, batch: dict[_Message, Content]) -> None:
    """Updates the listed headers, and joins threads by the new references."""
    db.run_many(
        "UPDATE message SET (date, subject, from_name, from_address, to_names, message_id, words_checksum, "
        "own_hash, parent_hash, essence) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
        [(*found[2:12], message.id) for message, found in batch.items()],
    )
    # One of its old references keeps each in its thread, which is how the split comes to delete them.
    old = "SELECT hash FROM message m CROSS JOIN reference r ON r.thread = m.thread WHERE id = ? LIMIT 1"
    _thread(db, [(message.id, found.references + db.column(old, message.id)) for message, found in batch.items()])


def _split_threads(db: Database) -> bool:
    """Threads the members of some threads afresh. False if all have been."""
    some = db.column(
        "SELECT DISTINCT thread FROM message WHERE id IN (SELECT message FROM redone WHERE NOT split LIMIT ?)", BATCH
    )
    sql = f"SELECT id, thread, links FROM message CROSS JOIN redone ON message = id WHERE thread IN {EACH} ORDER BY id"
    members = db.rows(sql, each(some))
    unknown = {thread for _, thread, links in members if links is None}  # These stay whole.
    db.run(f"DELETE FROM reference WHERE thread IN {EACH}", each(set(some) - unknown))
    _thread(db, [(message, msgspec.json.decode(links)) for message, thread, links in members if thread not in unknown])
    db.run(f"UPDATE redone SET split = 1 WHERE message IN {EACH}", each(message for message, _, _ in members))
    return bool(some)


def _thread(db: Database, members: Sequence[tuple[MessageId, Sequence[int]]]) -> None:
    thread_counts.forget(db)
    assigned = zip(threads.assign(db, members), (message for message, _ in members), strict=True)
    db.run_many("UPDATE message SET thread = ?1 WHERE id = ?2 AND thread != ?1", assigned)
