"""The tables that are read and written in bulk, and every index, with the reason for each."""

import os

from peewee import Database

from store.disk.models import Table
from store.disk.sql import IS_MUTED, MAY_BE_ENCRYPTED

_TABLES = """
CREATE TABLE store_info (  -- One row.
    id INTEGER NOT NULL PRIMARY KEY, uuid TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- Counts write transactions.
    stagings INTEGER NOT NULL DEFAULT 0,  -- Grows with the queue, so that a watcher sees new work with one read.
    unscrubbed INTEGER NOT NULL DEFAULT 0,  -- See `unscrubbed`.
    indexed_with INTEGER,  -- A `content.VERSION`. NULL until the first message.
    reindexed_to INTEGER NOT NULL DEFAULT 0  -- The message id up to which a reindex has come.
) STRICT;
CREATE TABLE message (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, account INTEGER NOT NULL,
    key INTEGER NOT NULL,  -- Unique and in date order. It gives the rowid in `words`, so that search needs no sort.
    digest BLOB NOT NULL,  -- Empty while the message is partial.
    twin INTEGER NOT NULL DEFAULT 0, server_id TEXT, thread INTEGER NOT NULL,
    arrived INTEGER NOT NULL, date INTEGER NOT NULL, subject TEXT NOT NULL, from_name TEXT NOT NULL,
    from_address TEXT NOT NULL, to_names TEXT NOT NULL, message_id TEXT NOT NULL, words_checksum INTEGER NOT NULL,
    gone_at REAL, gone_from INTEGER,
    gone_also TEXT,  -- JSON: the other folders that it vanished from at the same time.
    gone_as TEXT,  -- A `gone.GoneAs`.
    gone_clock REAL,  -- What the account's clock read when it went. NULL while it is announced.
    fingerprint INTEGER NOT NULL DEFAULT 0,  -- What a partial message is recognised by. See `mail.sameness`.
    maybe_gone_at REAL,  -- Stands in for `gone_at` while only unchecked UIDs say that the server has it.
    -- The `threads.reference_hash` of its Message-ID, and of the one that it answers. 0 if there is none.
    own_hash INTEGER NOT NULL DEFAULT 0, parent_hash INTEGER NOT NULL DEFAULT 0,
    essence INTEGER NOT NULL DEFAULT 0,  -- See `mail.essence`. 0 if it is not known.
    adopted INTEGER NOT NULL DEFAULT 0  -- See `adopted`.
) STRICT;
CREATE TABLE facet (  -- What the field terms of a query test, folded, and kept narrow because a rare term scans it.
    key INTEGER NOT NULL PRIMARY KEY, size INTEGER NOT NULL, attachment INTEGER NOT NULL, sender TEXT NOT NULL,
    subject TEXT NOT NULL, recipients TEXT NOT NULL, copied TEXT NOT NULL, list_id TEXT NOT NULL, blind TEXT NOT NULL,
    files TEXT NOT NULL
) STRICT;
CREATE TABLE detail (  -- What only some lists need of a message. See `details`.
    key INTEGER NOT NULL PRIMARY KEY, by_sender BLOB NOT NULL, by_subject BLOB NOT NULL, first_words TEXT NOT NULL,
    ancestors BLOB NOT NULL, addressed TEXT NOT NULL
) STRICT;
CREATE TABLE decrypted (  -- See `decrypted`.
    message INTEGER NOT NULL PRIMARY KEY, checksum INTEGER NOT NULL
) STRICT;
CREATE TABLE name (  -- See `names`.
    text TEXT NOT NULL PRIMARY KEY, facets INTEGER NOT NULL, uses INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE hidden_key (  -- See `hidden_keys`.
    key INTEGER NOT NULL PRIMARY KEY
) STRICT;
CREATE TABLE initials (  -- See `store.query.initials`.
    key INTEGER NOT NULL PRIMARY KEY, bits BLOB NOT NULL
) STRICT;
CREATE TABLE reference (  -- A hash of each Message-ID seen, also those of missing parents, with its thread.
    hash INTEGER NOT NULL PRIMARY KEY, thread INTEGER NOT NULL
) STRICT;
CREATE TABLE placement (  -- What the server holds. See `placements`.
    folder INTEGER NOT NULL, uid INTEGER NOT NULL, message INTEGER, flags TEXT NOT NULL,
    skip INTEGER NOT NULL DEFAULT 0, body INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (folder, uid)
) STRICT, WITHOUT ROWID;
CREATE TABLE visible (  -- The view. Only `projection` writes it.
    key INTEGER NOT NULL, folder INTEGER NOT NULL, message INTEGER NOT NULL, flags TEXT NOT NULL, mark INTEGER NOT NULL,
    PRIMARY KEY (key, folder)
) STRICT, WITHOUT ROWID;
CREATE TABLE queue (  -- See `store.actions.action.Row`. Kind, subject, folder and target repeat what the payload says.
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, group_id INTEGER NOT NULL, account INTEGER NOT NULL,
    kind TEXT NOT NULL, payload TEXT NOT NULL, state TEXT NOT NULL, message INTEGER, draft INTEGER, subject TEXT,
    folder INTEGER, target INTEGER, after INTEGER, not_before REAL, attempts INTEGER NOT NULL DEFAULT 0, prior TEXT,
    dispatch TEXT, receipt TEXT, error TEXT, undone_by INTEGER,
    insisted INTEGER NOT NULL DEFAULT 0  -- A person has reviewed it, and said to run it again.
) STRICT;
CREATE TABLE body (  -- The bytes of a queued upload or send.
    row INTEGER NOT NULL PRIMARY KEY, data BLOB NOT NULL
) STRICT;
CREATE TABLE draft_bulk (  -- Attachments, apart from the text, so that saving a keystroke does not rewrite them.
    draft INTEGER NOT NULL PRIMARY KEY, data BLOB NOT NULL
) STRICT;
CREATE TABLE snooze (
    message INTEGER NOT NULL PRIMARY KEY, folder INTEGER NOT NULL, returns_to INTEGER NOT NULL, until REAL NOT NULL
) STRICT;
CREATE TABLE contact (
    address TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL, folded TEXT NOT NULL, weight INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE arrival (  -- New mail that the hook and the notifier have not heard of yet.
    message INTEGER NOT NULL PRIMARY KEY, account INTEGER NOT NULL, first_download INTEGER NOT NULL,
    whole INTEGER NOT NULL DEFAULT 1, notified INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE unruled (  -- See `unruled`.
    account INTEGER NOT NULL, rule INTEGER NOT NULL, message INTEGER NOT NULL, first_download INTEGER NOT NULL,
    came_to_inbox INTEGER NOT NULL, folder INTEGER NOT NULL, PRIMARY KEY (account, rule, message)
) STRICT, WITHOUT ROWID;
CREATE TABLE opened (  -- See `opened`. The digest is NULL once the owner has taken the body in.
    message INTEGER NOT NULL PRIMARY KEY, account INTEGER NOT NULL, at REAL NOT NULL, digest BLOB,
    folder INTEGER NOT NULL, uid INTEGER NOT NULL
) STRICT;
CREATE TABLE traffic (  -- See `traffic`.
    account INTEGER NOT NULL, hour INTEGER NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (account, hour)
) STRICT, WITHOUT ROWID;
CREATE TABLE departure (  -- The folders that messages have left since the last whole pull.
    account INTEGER NOT NULL, message INTEGER NOT NULL, folder INTEGER NOT NULL, PRIMARY KEY (account, message, folder)
) STRICT, WITHOUT ROWID;
CREATE TABLE collection (  -- A calendar or an address book. The first is the local calendar, which has no account.
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, account INTEGER, url TEXT NOT NULL, name TEXT NOT NULL,
    contacts INTEGER NOT NULL, writable INTEGER NOT NULL, listed INTEGER NOT NULL,
    token TEXT,  -- What the next pull asks for the changes since.
    stamp TEXT  -- What the server showed before the last whole pull. While it is the same, nothing has changed.
) STRICT;
CREATE TABLE dav (  -- What syncs have found out about an account's calendar server. See `collections`.
    account INTEGER NOT NULL PRIMARY KEY, found TEXT NOT NULL
) STRICT;
CREATE TABLE event (  -- See `events`.
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, calendar INTEGER NOT NULL, name TEXT NOT NULL, uid TEXT NOT NULL,
    etag TEXT, mark INTEGER NOT NULL DEFAULT 0, first INTEGER, last INTEGER, problem TEXT,
    details TEXT, shown TEXT, confirmed TEXT, gone TEXT
) STRICT;
CREATE TABLE occurrence (  -- The view of the calendars. See `event_view`.
    is_long INTEGER NOT NULL, start INTEGER NOT NULL, event INTEGER NOT NULL, key TEXT NOT NULL, end INTEGER NOT NULL,
    clock INTEGER NOT NULL, part TEXT NOT NULL, PRIMARY KEY (is_long, start, event, key)
) STRICT, WITHOUT ROWID;
CREATE TABLE reminded (  -- The reminders that a watcher has given.
    at INTEGER NOT NULL, event INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (at, event, key)
) STRICT, WITHOUT ROWID;
CREATE TABLE card (  -- Each address of each vCard. A card with none has one row with an empty address.
    book INTEGER NOT NULL, name TEXT NOT NULL, address TEXT NOT NULL, etag TEXT NOT NULL, person TEXT NOT NULL,
    folded TEXT NOT NULL, PRIMARY KEY (book, name, address)
) STRICT, WITHOUT ROWID;
CREATE TABLE file_job (  -- See `journal`.
    id INTEGER NOT NULL PRIMARY KEY, account INTEGER NOT NULL, old TEXT, new TEXT, original TEXT
) STRICT;
CREATE TABLE former_name (  -- See `journal`.
    account INTEGER NOT NULL, path TEXT NOT NULL, fate INTEGER NOT NULL, PRIMARY KEY (account, path)
) STRICT, WITHOUT ROWID
"""

FULL_TEXT = (
    # The body comes first, since a word in any other column takes two more bytes.
    # Marks are part of a word: Indic scripts write their vowels with them.
    "CREATE VIRTUAL TABLE {0} USING fts5(text, head, content='', "
    "tokenize=\"unicode61 remove_diacritics 0 categories 'L* N* Co M*'\")",
    # One segment for each batch of a download, merged less often: a third off the time to index.
    "INSERT INTO {0} ({0}, rank) VALUES ('hashsize', 16777216), ('automerge', 16), ('crisismerge', 32)",
)

_INDEXES = (
    *(statement.format("words") for statement in FULL_TEXT),
    # The words that start with a prefix. It stores nothing.
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, instance)",
    # Mail whose file a reindex could not read. Usually there is none.
    "CREATE INDEX message_unparsed ON message (account) WHERE words_checksum < 0 AND gone_at IS NULL",
    # Identity, by bytes and by the server's id.
    "CREATE INDEX message_digest ON message (digest)",
    "CREATE INDEX message_server_id ON message (server_id) WHERE server_id IS NOT NULL",
    # `is:partial`, and how much a search could not cover.
    "CREATE INDEX message_partial ON message (key, account) WHERE digest = x''",
    # Copies of mail that has no Message-ID to find them by.
    "CREATE INDEX message_nameless ON message (account, subject) WHERE message_id = ''",
    # What has newly gone, and what is due to expire, however much gone mail is kept.
    "CREATE INDEX message_gone ON message (account, gone_as, gone_clock) WHERE gone_at IS NOT NULL",
    # A thread's members, with all that its tree is made from, and merging two threads.
    "CREATE INDEX message_thread ON message (thread, key, own_hash, parent_hash, essence)",
    "CREATE INDEX reference_thread ON reference (thread)",
    "CREATE INDEX placement_message ON placement (message, folder, flags) WHERE message IS NOT NULL",
    # What is left to list, and what was passed over, without reading the whole folder.
    "CREATE INDEX placement_absent ON placement (skip, folder, uid) WHERE message IS NULL",
    # The bodies that are left to download.
    "CREATE INDEX placement_unchecked ON placement (body, folder, uid) WHERE body != 0",
    # Any number of bodies may stay on the server, or have been taken in.
    "CREATE INDEX arrival_due ON arrival (account) WHERE whole OR NOT notified",
    "CREATE INDEX opened_waiting ON opened (account) WHERE digest IS NOT NULL",
    # A page of a large folder that is sorted by something other than date.
    "CREATE INDEX detail_sender ON detail (by_sender)",
    "CREATE INDEX detail_subject ON detail (by_subject)",
    "CREATE INDEX facet_size ON facet (size)",
    # What is left to decrypt for the index.
    f"CREATE INDEX facet_encrypted ON facet (key) WHERE {MAY_BE_ENCRYPTED}",
    # A folder's page.
    "CREATE INDEX visible_folder ON visible (folder, key, flags, mark, message)",
    # The muted threads.
    f"CREATE INDEX visible_muted ON visible (message) WHERE {IS_MUTED}",
    # Outstanding work, however long the history.
    "CREATE INDEX queue_open ON queue (account, state, group_id, kind) "
    "WHERE state != 'complete' AND state != 'cancelled'",
    # The rows on each subject, of a group, and behind a row.
    "CREATE INDEX queue_message ON queue (message) WHERE message IS NOT NULL",
    "CREATE INDEX queue_draft ON queue (draft) WHERE draft IS NOT NULL",
    "CREATE INDEX queue_subject ON queue (subject, state) WHERE subject IS NOT NULL",
    "CREATE INDEX queue_group ON queue (group_id)",
    "CREATE INDEX queue_after ON queue (after) WHERE after IS NOT NULL",
    # Uploads are few, and are looked up among many rows on messages.
    "CREATE INDEX queue_other ON queue (state, kind) WHERE message IS NULL",
    # What a pull compares with a listing, and the event that an invitation is about.
    "CREATE INDEX event_name ON event (calendar, name, etag)",
    "CREATE INDEX event_uid ON event (uid)",
    # The series that are indexed only for some days, and the events that cannot be read.
    "CREATE INDEX event_window ON event (last, first) WHERE last IS NOT NULL",
    "CREATE INDEX event_problem ON event (calendar) WHERE problem IS NOT NULL",
    # Replacing an event's occurrences.
    "CREATE INDEX occurrence_event ON occurrence (event)",
    # A caller's key, and what a plain undo takes next.
    "CREATE UNIQUE INDEX row_group_key ON row_group (key) WHERE key IS NOT NULL",
    "CREATE INDEX row_group_undo ON row_group (origin, id) WHERE undo_stop AND NOT reversed",
)


def create(database: Database) -> None:
    models = Table.__subclasses__()
    with database.bind_ctx(models):
        database.create_tables(models)
    for statement in (*_TABLES.split(";"), *_INDEXES):
        database.execute_sql(statement)
    database.execute_sql("INSERT INTO collection (url, name, contacts, writable, listed) VALUES ('', 'Local', 0, 1, 1)")
    database.execute_sql("INSERT INTO store_info (uuid) VALUES (?)", (os.urandom(8).hex(),))
