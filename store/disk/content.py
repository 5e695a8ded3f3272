"""What the index keeps of a message's bytes: adding it, replacing it and forgetting it."""

import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from store.disk import files, find_rows, hidden_keys, names, queue, segments, threads, unscrubbed
from store.disk.database import Database
from store.disk.projection import withdraw
from store.disk.sql import EACH, each
from store.query.folding import EVERY_MESSAGE, KEYS_PER_SECOND, as_words, fold
from store.query.initials import initials_of
from store.terms import AccountId, KnownAccount, MessageId, State

_TEXT = f"? || ' {EVERY_MESSAGE}'"
_COLUMNS = "key, thread, server_id, twin, digest, arrived, date, subject, from_name, from_address, to_names, "
_COLUMNS += "message_id, words_checksum"  # From the digest on, they are the first fields of `Content`.
_LISTED_RECIPIENTS = 3
_WRITTEN_TO_WEIGHT = 25


class Content(NamedTuple):
    digest: bytes
    arrived: int
    date: int
    subject: str
    from_name: str
    from_address: str
    to_names: str
    message_id: str
    words_checksum: int
    words: str
    initials: bytes
    facets: tuple[int, bool, str, str, str, str, str]
    references: list[int]
    recipients: tuple[tuple[str, str], ...]


# Raise this in any release whose `read_content` gives something else for the same bytes, be the change here, in
# `store.mail`, in folding or in initials. Syncs then redo the mail that is stored already: see `reindex`.
VERSION = 1


def read_content(account: AccountId, raw: bytes, arrived: int) -> Content:
    """Works out all that the index keeps of these bytes. It is pure, so that other processes can share the work."""
    from store.mail.summary import summarize  # 9 ms, which `shep status` and an idle sync do not need.

    summary = summarize(raw, arrived)
    sender = _people([(summary.from_name, summary.from_address)])
    to, cc = _people(summary.to), _people(summary.cc)
    words = as_words(f"{summary.subject}\n{sender}\n{to}\n{cc}\n{summary.text}")
    return Content(
        files.digest_of(raw),
        arrived,
        summary.date,
        summary.subject,
        summary.from_name,
        summary.from_address,
        ", ".join([name or address for name, address in (summary.to + summary.cc)[:_LISTED_RECIPIENTS]]),
        summary.message_id,
        zlib.crc32(words.encode()),
        words,
        initials_of(words),
        (len(raw), summary.has_attachment, sender, fold(summary.subject), to, cc, fold(summary.list_id)),
        [threads.reference_hash(account, each_) for each_ in (summary.message_id, *summary.references) if each_],
        summary.to + summary.cc,
    )


def _people(people: Sequence[tuple[str, str]]) -> str:
    return fold(", ".join([f"{name} <{address}>" if name else address for name, address in people]))


def add_messages(
    db: Database, account: AccountId, contents: Sequence[tuple[Content, str | None, int]]
) -> list[MessageId]:
    """Takes (content, server id, twin number), and returns the new ids."""
    first = db.next_id("message")
    if first == 1:
        db.run("UPDATE store_info SET indexed_with = ?", VERSION)
    ids = list(map(MessageId, range(first, first + len(contents))))
    keys = index(db, [content for content, _, _ in contents])
    joined = threads.assign(db, [(number, new[0].references) for number, new in zip(ids, contents, strict=True)])
    new = zip(ids, keys, joined, contents, strict=True)
    rows = [(*numbers, server_id, twin, *content[:9], account) for *numbers, (content, server_id, twin) in new]
    db.insert(f"INSERT INTO message (id, {_COLUMNS}, account)", rows)
    return ids


def replace_content(
    db: Database, account: KnownAccount, message: MessageId, content: Content, server_id: str | None
) -> None:
    """The message keeps its id, as a draft does when it is saved again."""
    _forget(db, account, [message])
    db.run("UPDATE store_info SET reindexed_to = min(reindexed_to, ?)", message - 1)
    (key,), (thread,) = index(db, [content]), threads.assign(db, [(message, content.references)])
    twins = "SELECT coalesce(max(twin) + 1, 0) FROM message WHERE digest = ? AND id != ?"
    values = key, thread, server_id, db.value(twins, content.digest, message), *content[:9]
    db.run(f"UPDATE message SET ({_COLUMNS}) = ({'?, ' * 12}?) WHERE id = ?", *values, message)


def destroy(db: Database, account: KnownAccount, messages: Sequence[MessageId], *, erase: bool) -> None:
    """The caller has dealt with their placements, and deals with their files.

    `erase` has the next scrub clear every trace of them, which is costly. A copy that another replaces needs none.
    """
    if erase:
        unscrubbed.note(db, words=True)
        # A Sent copy that the provider filed is known to no row. This lets the scrub find the send that made it.
        ids = dict(
            db.rows(f"SELECT message_id, id FROM message WHERE id IN {EACH} AND message_id != ''", each(messages))
        )
        sends = db.rows(
            "SELECT id, json_extract(payload, '$.message_id') FROM queue "
            "WHERE subject = 'outbox' AND state = 'complete' AND +message IS NULL"
        )
        sql = "UPDATE queue SET message = ? WHERE id = ?"
        db.run_many(sql, [(ids[sent], row) for row, sent in sends if sent in ids])
    _forget(db, account, messages)
    for table, column in (("message", "id"), ("placement", "message"), ("snooze", "message"), ("arrival", "message")):
        db.run(f"DELETE FROM {table} WHERE {column} IN {EACH}", each(messages))
    queue.transition(db, find_rows.on_messages(db, messages, [State.KEPT]), State.COMPLETE)


def _forget(db: Database, account: KnownAccount, messages: Sequence[MessageId]) -> None:
    """Takes messages out of the view and of search.

    A contentless index can only drop the very words that it was given, and any others would corrupt it. If the file or
    the parser has changed, the words stay as *strays*: they match no message and keep their key taken until a scrub.
    """
    withdraw(db, messages)
    reindexing = segments.exists(db, segments.NEXT)
    sql = f"SELECT id, key, digest, arrived, words_checksum FROM message WHERE id IN {EACH} ORDER BY key"
    for message, key, digest, arrived, checksum in db.rows(sql, each(messages)):
        db.run("DELETE FROM facet WHERE key = ?", key)
        db.run("DELETE FROM initials WHERE key = ?", key)
        checksums = {"words": checksum}
        if reindexing and (redone := db.column("DELETE FROM redone WHERE message = ? RETURNING checksum", message)):
            checksums = {segments.NEXT: checksum, "words": redone[0]}  # A key is freed in `words` last.
        with suppress(OSError):
            raw = Path(db.data_dir, files.original_path(account.directory, digest)).read_bytes()
            content = read_content(account.id, raw, arrived)
            for table, expected in checksums.items():
                if content.words_checksum != expected:
                    break
                db.run(f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, {_TEXT})", key, content.words)
        hidden_keys.release(db, key)


def index(db: Database, contents: Sequence[Content]) -> list[int]:
    """Makes each searchable under a new key, and returns the keys."""
    keys = [0] * len(contents)
    key = 0
    firsts = each(content.date * KEYS_PER_SECOND for content in contents)
    taken = set(db.column(f"SELECT id FROM words_docsize WHERE id IN {EACH}", firsts))  # See `segments`.
    for position in sorted(range(len(contents)), key=lambda position: contents[position].date):
        first = contents[position].date * KEYS_PER_SECOND
        key = keys[position] = first if first > key and first not in taken else _free_key(db, max(first, key + 1))
    put_words(db, "words", [(key, content.words) for key, content in zip(keys, contents, strict=True)])
    put_facets(db, sorted(zip(keys, contents, strict=True)))
    return keys


def put_words(db: Database, table: str, texts: Sequence[tuple[int, str]]) -> None:
    """Adds (key, words), in ascending order, since FTS5 starts a new segment whenever a rowid falls."""
    db.run_many(f"INSERT INTO {table} (rowid, text) VALUES (?, {_TEXT})", sorted(texts))


def put_facets(db: Database, contents: Sequence[tuple[int, Content]]) -> None:
    """Writes the facets and the initials of each (key, content)."""
    facets = [(key, *content.facets) for key, content in contents]
    db.insert(
        "INSERT OR REPLACE INTO facet (key, size, attachment, sender, subject, recipients, copied, list_id)", facets
    )
    db.insert("INSERT OR REPLACE INTO initials (key, bits)", [(key, content.initials) for key, content in contents])
    names.add(db, [(sender, to, cc, list_id) for _, _, _, sender, _, to, cc, list_id in facets])


def _free_key(db: Database, wanted: int) -> int:
    if not db.value("SELECT 1 FROM words_docsize WHERE id = ?", wanted):
        return wanted
    sql = (
        "SELECT id + 1 FROM words_docsize taken WHERE id >= ? AND NOT EXISTS "
        "(SELECT 1 FROM words_docsize WHERE id = taken.id + 1) ORDER BY id LIMIT 1"
    )
    return int(db.value(sql, wanted))


def note_contacts(db: Database, contents: Sequence[Content], sent: bool) -> None:
    """For address completion: whom the user hears from and, above them, writes to."""
    if sent:
        seen = Counter(person for content in contents for person in content.recipients)
    else:
        seen = Counter((content.from_name, content.from_address) for content in contents)
    db.run_many(
        "INSERT INTO contact (address, name, folded, weight) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "weight = weight + excluded.weight, folded = iif(name = '', excluded.folded, folded), "
        "name = iif(name = '', excluded.name, name)",
        [
            (address.lower(), name, _people([(name, address)]), count * (_WRITTEN_TO_WEIGHT if sent else 1))
            for (name, address), count in seen.items()
            if "@" in address
        ],
    )
