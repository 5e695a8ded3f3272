"""Brings an index to the current format. tests/disk/formats/ holds a sample of each."""

from collections.abc import Callable
from pathlib import Path

from peewee import SqliteDatabase

from store.disk import schema
from store.disk.sql import IS_MUTED
from store.errors import ShepError

FORMAT = 2

_STRIDE = 1_111_111  # Format 1's key was its rowid in `words`, which stays. See `keys`.


def _with_wide_keys(table: str, layout: str, values: str) -> tuple[str, ...]:
    """A copy is made in order, which is quicker than changing each row's primary key."""
    return (
        f"ALTER TABLE {table} RENAME TO narrow",
        f"CREATE TABLE {table} {layout}",
        f"INSERT INTO {table} SELECT key * {_STRIDE}, {values} FROM narrow",
        "DROP TABLE narrow",
    )


_TO_FORMAT_2 = (
    # Keys leave room for any burst of mail, and the facets gain Bcc and files. The reindex fills those in, and gives
    # new keys to the messages that a burst had pushed out of their second.
    "DROP INDEX message_thread",
    f"UPDATE message SET key = key * {_STRIDE}",
    *_with_wide_keys(
        "facet",
        "(key INTEGER NOT NULL PRIMARY KEY, size INTEGER NOT NULL, attachment INTEGER NOT NULL, sender TEXT NOT NULL, "
        "subject TEXT NOT NULL, recipients TEXT NOT NULL, copied TEXT NOT NULL, list_id TEXT NOT NULL, "
        "blind TEXT NOT NULL, files TEXT NOT NULL) STRICT",
        "size, attachment, sender, subject, recipients, copied, list_id, '', ''",
    ),
    *_with_wide_keys("initials", "(key INTEGER NOT NULL PRIMARY KEY, bits BLOB NOT NULL) STRICT", "bits"),
    *_with_wide_keys(
        "visible",
        "(key INTEGER NOT NULL, folder INTEGER NOT NULL, message INTEGER NOT NULL, flags TEXT NOT NULL, "
        "mark INTEGER NOT NULL, PRIMARY KEY (key, folder)) STRICT, WITHOUT ROWID",
        "folder, message, flags, mark",
    ),
    "CREATE INDEX visible_folder ON visible (folder, key, flags, mark, message)",
    # A watcher of format 1 polls this column. Without it, it exits, and its service starts the new Shep.
    "ALTER TABLE store_info RENAME COLUMN staged TO stagings",
    # Groups were called decisions.
    "DROP INDEX decision_key",
    "DROP INDEX decision_steps",
    "DROP INDEX queue_decision",
    "ALTER TABLE decision RENAME TO row_group",
    "ALTER TABLE row_group RENAME COLUMN step TO undo_stop",
    "ALTER TABLE queue RENAME COLUMN decision TO group_id",
    "CREATE INDEX queue_group ON queue (group_id)",
    "CREATE UNIQUE INDEX row_group_key ON row_group (key) WHERE key IS NOT NULL",
    "CREATE INDEX row_group_undo ON row_group (origin, id) WHERE undo_stop AND NOT reversed",
    # A remove names the account that it counts on: the half of a move, and then the undoing of a copy.
    "UPDATE queue SET payload = json_set(queue.payload, '$.kept_in', upload.account) FROM queue upload WHERE "
    "queue.kind = 'remove' AND upload.id = queue.after AND upload.kind = 'create' AND upload.account != queue.account",
    *(
        "UPDATE queue SET payload = json_set(queue.payload, '$.kept_in', m.account, '$.original', m.id) FROM queue "
        "upload JOIN message m ON m.id = json_extract(upload.payload, '$.original') WHERE queue.kind = 'remove' "
        "AND json_extract(queue.payload, '$.kept_in') IS NULL AND upload.kind = 'create' "
        f"AND m.account != upload.account AND +upload.undone_by = +queue.group_id AND {link}"
        for link in ("upload.id = queue.after", "upload.message = queue.message")
    ),
    # The kinds create and update were five, told apart by their fields.
    "UPDATE queue SET payload = json_set(payload, '$.replaces', json('true')) WHERE kind = 'update'",
    "UPDATE queue SET kind = CASE WHEN json_extract(payload, '$.role') = 'drafts' THEN 'save-draft' "
    "WHEN json_extract(payload, '$.role') = 'sent' THEN 'file-sent' "
    "WHEN json_extract(payload, '$.restores_from') THEN 'restore' "
    "WHEN json_extract(payload, '$.original') THEN 'copy-across' ELSE 'save' END WHERE kind IN ('create', 'update')",
    "UPDATE queue SET payload = json_set(json_remove(payload, '$.role', '$.sent_message_id', "
    "iif(kind = 'restore', '$.original', '$.role')), '$.kind', kind) "
    "WHERE kind IN ('save', 'save-draft', 'file-sent', 'restore', 'copy-across')",
    # Rows name their subjects.
    "ALTER TABLE queue ADD COLUMN subject TEXT",
    "UPDATE queue SET subject = iif(kind = 'send', 'outbox', 'tree') WHERE kind = 'send' OR kind LIKE 'folder-%'",
    "CREATE INDEX queue_subject ON queue (subject, state) WHERE subject IS NOT NULL",
    # The upload of a file in a maildir was a group of its own, whose key named the file.
    "UPDATE queue SET subject = g.key, payload = json_set(payload, '$.file', g.key) FROM row_group g "
    "WHERE g.id = group_id AND g.origin = 'maildir' AND g.key NOTNULL AND kind = 'save'",
    # Gone mail is sorted, and ages by a clock of its own.
    "CREATE TABLE departure (account INTEGER NOT NULL, message INTEGER NOT NULL, folder INTEGER NOT NULL, "
    "PRIMARY KEY (account, message, folder)) STRICT, WITHOUT ROWID",
    "ALTER TABLE message ADD COLUMN gone_also TEXT",
    "ALTER TABLE message ADD COLUMN gone_as TEXT",
    "ALTER TABLE message ADD COLUMN gone_clock REAL",
    "ALTER TABLE account ADD COLUMN gone_clock REAL NOT NULL DEFAULT 0",
    "ALTER TABLE account ADD COLUMN gone_clock_at REAL",
    "CREATE INDEX message_gone ON message (account, gone_as, gone_clock) WHERE gone_at IS NOT NULL",
    "UPDATE message SET gone_clock = 0, gone_as = iif(gone_from IN (SELECT id FROM folder WHERE role IN "
    "('trash', 'junk', 'drafts')), 'disposable', 'precious') WHERE gone_at IS NOT NULL",
    # What is known about the server, and what has been looked at there.
    "ALTER TABLE account ADD COLUMN namespaces TEXT",
    "ALTER TABLE account ADD COLUMN expunge_ignored_by TEXT",
    "ALTER TABLE folder ADD COLUMN checked_at INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE folder ADD COLUMN written INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE row_group ADD COLUMN newest_message INTEGER NOT NULL DEFAULT 0",
    "UPDATE row_group SET newest_message = (SELECT coalesce(max(id), 0) FROM message)",
    "ALTER TABLE queue ADD COLUMN insisted INTEGER NOT NULL DEFAULT 0",
    # Other programs' changes to the files.
    "ALTER TABLE account ADD COLUMN audited INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE folder ADD COLUMN disk_mark INTEGER",
    "CREATE TABLE former_name (account INTEGER NOT NULL, path TEXT NOT NULL, fate INTEGER NOT NULL, "
    "PRIMARY KEY (account, path)) STRICT, WITHOUT ROWID",
    "CREATE TABLE alert (account INTEGER NOT NULL, topic TEXT NOT NULL, text TEXT NOT NULL, news INTEGER NOT NULL, "
    "PRIMARY KEY (account, topic)) STRICT, WITHOUT ROWID",
    # Format 1 left purged mail in the file's free space.
    "ALTER TABLE store_info ADD COLUMN unscrubbed INTEGER NOT NULL DEFAULT 0",
    "UPDATE store_info SET unscrubbed = 1",
    # Reindexing. Format 1 had version 1 of the parser.
    "ALTER TABLE store_info ADD COLUMN indexed_with INTEGER",
    "ALTER TABLE store_info ADD COLUMN reindexed_to INTEGER NOT NULL DEFAULT 0",
    "UPDATE store_info SET indexed_with = 1",
    "CREATE INDEX message_unparsed ON message (account) WHERE words_checksum < 0 AND gone_at IS NULL",
    # Headers come before bodies.
    "ALTER TABLE message ADD COLUMN fingerprint INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE message ADD COLUMN maybe_gone_at REAL",
    "ALTER TABLE placement ADD COLUMN body INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE arrival ADD COLUMN whole INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE arrival ADD COLUMN notified INTEGER NOT NULL DEFAULT 0",
    *(
        f"ALTER TABLE account ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0"
        for column in ("listed", "to_list", "writing")
    ),
    *(f"ALTER TABLE account ADD COLUMN {column} REAL" for column in ("seconds_left", "estimated_at", "trimmed_at")),
    "ALTER TABLE account ADD COLUMN body_limits TEXT",
    "CREATE TABLE opened (message INTEGER NOT NULL PRIMARY KEY, account INTEGER NOT NULL, at REAL NOT NULL, "
    "digest BLOB, folder INTEGER NOT NULL, uid INTEGER NOT NULL) STRICT",
    "CREATE TABLE traffic (account INTEGER NOT NULL, hour INTEGER NOT NULL, bytes INTEGER NOT NULL, "
    "PRIMARY KEY (account, hour)) STRICT, WITHOUT ROWID",
    "CREATE INDEX message_partial ON message (key, account) WHERE digest = x''",
    "CREATE INDEX message_nameless ON message (account, subject) WHERE message_id = ''",
    "CREATE INDEX placement_unchecked ON placement (body, folder, uid) WHERE body != 0",
    "CREATE INDEX arrival_due ON arrival (account) WHERE whole OR NOT notified",
    "CREATE INDEX opened_waiting ON opened (account) WHERE digest IS NOT NULL",
    # Rules, and muted threads.
    "CREATE TABLE unruled (account INTEGER NOT NULL, rule INTEGER NOT NULL, message INTEGER NOT NULL, "
    "first_download INTEGER NOT NULL, came_to_inbox INTEGER NOT NULL, folder INTEGER NOT NULL, "
    "PRIMARY KEY (account, rule, message)) STRICT, WITHOUT ROWID",
    "ALTER TABLE account ADD COLUMN rules BLOB",
    f"CREATE INDEX visible_muted ON visible (message) WHERE {IS_MUTED}",
    # Short cuts for searching and counting. The next sync counts the threads.
    "ALTER TABLE folder ADD COLUMN threads INTEGER",
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, instance)",
    "CREATE TABLE hidden_key (key INTEGER NOT NULL PRIMARY KEY) STRICT",
    f"INSERT INTO hidden_key SELECT id * {_STRIDE} FROM words_docsize EXCEPT SELECT key FROM visible",
    "CREATE TABLE name (text TEXT NOT NULL PRIMARY KEY, facets INTEGER NOT NULL, uses INTEGER NOT NULL) "
    "STRICT, WITHOUT ROWID",
    "WITH RECURSIVE whole (bit, value) AS (SELECT 1, sender FROM facet UNION ALL SELECT 2, recipients FROM facet "
    "UNION ALL SELECT 4, copied FROM facet UNION ALL SELECT 8, list_id FROM facet), part (bit, uses, text, rest) AS ("
    "SELECT bit, count(*), '', value || ',' FROM whole WHERE value != '' GROUP BY bit, value UNION ALL "
    "SELECT bit, uses, trim(substr(rest, 1, instr(rest, ',') - 1)), substr(rest, instr(rest, ',') + 1) FROM part "
    "WHERE rest != '') INSERT INTO name SELECT text, sum(DISTINCT bit), sum(uses) FROM part WHERE text != '' "
    "GROUP BY text",
    # Trees, copies and sorting. The reindex that the next sync starts fills them in.
    *(
        f"ALTER TABLE message ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0"
        for column in ("own_hash", "parent_hash", "essence")
    ),
    "ALTER TABLE message ADD COLUMN adopted INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX message_thread ON message (thread, key, own_hash, parent_hash, essence)",
    "CREATE TABLE detail (key INTEGER NOT NULL PRIMARY KEY, by_sender BLOB NOT NULL, by_subject BLOB NOT NULL, "
    "first_words TEXT NOT NULL, ancestors BLOB NOT NULL, addressed TEXT NOT NULL) STRICT",
    "INSERT INTO detail SELECT key, x'ff', x'ff', '', x'', '[]' FROM facet",
    "CREATE INDEX detail_sender ON detail (by_sender)",
    "CREATE INDEX detail_subject ON detail (by_subject)",
    "CREATE INDEX facet_size ON facet (size)",
    # Encrypted mail.
    "CREATE TABLE decrypted (message INTEGER NOT NULL PRIMARY KEY, checksum INTEGER NOT NULL) STRICT",
    "CREATE INDEX facet_encrypted ON facet (key) "
    "WHERE (instr(files, '/pgp-encrypted') OR instr(files, 'pkcs7-mime') OR instr(files, '.p7m'))",
    # The calendar.
    "CREATE TABLE collection (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, account INTEGER, url TEXT NOT NULL, name "
    "TEXT NOT NULL, contacts INTEGER NOT NULL, writable INTEGER NOT NULL, listed INTEGER NOT NULL, token TEXT, stamp "
    "TEXT) STRICT",
    "CREATE TABLE dav (account INTEGER NOT NULL PRIMARY KEY, found TEXT NOT NULL) STRICT",
    "CREATE TABLE event (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, calendar INTEGER NOT NULL, name TEXT NOT "
    "NULL, uid TEXT NOT NULL, etag TEXT, mark INTEGER NOT NULL DEFAULT 0, first INTEGER, last INTEGER, problem TEXT, "
    "details TEXT, shown TEXT, confirmed TEXT, gone TEXT) STRICT",
    "CREATE TABLE occurrence (is_long INTEGER NOT NULL, start INTEGER NOT NULL, event INTEGER NOT NULL, key TEXT NOT "
    "NULL, end INTEGER NOT NULL, clock INTEGER NOT NULL, part TEXT NOT NULL, PRIMARY KEY (is_long, start, event, "
    "key)) STRICT, WITHOUT ROWID",
    "CREATE TABLE reminded (at INTEGER NOT NULL, event INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (at, event, "
    "key)) STRICT, WITHOUT ROWID",
    "CREATE TABLE card (book INTEGER NOT NULL, name TEXT NOT NULL, address TEXT NOT NULL, etag TEXT NOT NULL, person "
    "TEXT NOT NULL, folded TEXT NOT NULL, PRIMARY KEY (book, name, address)) STRICT, WITHOUT ROWID",
    "CREATE INDEX event_name ON event (calendar, name, etag)",
    "CREATE INDEX event_uid ON event (uid)",
    "CREATE INDEX event_window ON event (last, first) WHERE last IS NOT NULL",
    "CREATE INDEX event_problem ON event (calendar) WHERE problem IS NOT NULL",
    "CREATE INDEX occurrence_event ON occurrence (event)",
    "INSERT INTO collection (url, name, contacts, writable, listed) VALUES ('', 'Local', 0, 1, 1)",
)


def _to_format_2(database: SqliteDatabase) -> None:
    for statement in _TO_FORMAT_2:
        database.execute_sql(statement)


UPGRADES: dict[int, Callable[[SqliteDatabase], None]] = {1: _to_format_2}
"""The step from each older format to the next."""


def stored_format(database: SqliteDatabase) -> int:
    return int(database.execute_sql("PRAGMA user_version").fetchone()[0])


def refuse_newer(found: int, path: Path) -> None:
    if found > FORMAT:
        raise ShepError(
            f"{path} was written by a newer Shep (format {found}; this one reads up to {FORMAT}). "
            "Nothing was changed. Upgrade Shep or, if you just have, start it again."
        )


def migrate(database: SqliteDatabase, path: Path) -> None:
    found = stored_format(database)
    refuse_newer(found, path)
    if found == 0:
        database.execute_sql("PRAGMA journal_mode = WAL")
    with database.transaction("IMMEDIATE"):
        if found == 0:
            schema.create(database)
        else:
            for version in range(found, FORMAT):
                UPGRADES[version](database)
        database.execute_sql(f"PRAGMA user_version = {FORMAT}")
