"""The schema of the current format. Only creating a store imports this; queries are set-based SQL."""

from peewee import SQL, BlobField, CompositeKey, Database, FloatField, IntegerField, Model, TextField
from playhouse.sqlite_ext import AutoIncrementField

from store.disk.sql import IS_OPEN


def _zero() -> IntegerField:
    return IntegerField(constraints=[SQL("DEFAULT 0")])


class Table(Model):
    class Meta:
        strict_tables = True
        legacy_table_names = False


class StoreInfo(Table):
    """One row."""

    uuid = TextField()
    revision = _zero()  # Counts write transactions.
    staged = _zero()  # Counts decisions, so that a watcher sees new work with one cheap read.
    unscrubbed = _zero()  # Whether the file's bytes may still hold traces of purged mail.


class Account(Table):
    id = AutoIncrementField()
    name = TextField()
    config_id = TextField(null=True)
    directory = TextField()
    servers = TextField()  # JSON: the hosts and logins that a person last confirmed.
    removed = _zero()
    dispatches = _zero()  # Mirrored outside the store, to notice a restored backup.
    provider = TextField(null=True)
    delimiter = TextField(null=True)
    prefix = TextField(constraints=[SQL("DEFAULT ''")])  # Of personal folders, such as "INBOX.".
    swept = _zero()  # Whether a download has ever finished, and files from before this index were adopted.
    last_sync = FloatField(null=True)
    problem = TextField(null=True)
    problem_code = _zero()  # The exit code of the problem.
    retry_at = FloatField(null=True)  # A delay that the server named.
    downloaded = _zero()
    to_download = _zero()
    namespaces = TextField(null=True)  # JSON: see `store.actions.layout`. NULL until the folders have been listed.
    expunge_ignored_by = TextField(null=True)  # The capabilities of a server that never answered UID EXPUNGE.
    audited = _zero()  # The message id down to which files have been checked for edits, in this round.
    gone_clock = FloatField(constraints=[SQL("DEFAULT 0")])  # Seconds. See `store.owner.gone`.
    gone_clock_at = FloatField(null=True)  # When it was last advanced.


class Folder(Table):
    """Never deleted: history names folders, and one that comes back keeps its id."""

    id = AutoIncrementField()
    account = IntegerField()
    path = TextField()
    wire = TextField(null=True)  # The server's own spelling. NULL while the server has no such folder.
    directory = TextField(null=True)
    role = TextField(null=True)
    virtual = _zero()  # Repeats mail that lives elsewhere, such as All Mail.
    synced = _zero()
    uidvalidity = _zero()
    uidnext = _zero()  # 0 until a whole scan has been made since a placement was last left without a UID.
    modseq = _zero()
    exists_count = _zero()
    download_days = IntegerField(null=True)  # The window that the skipped placements were judged by.
    filled = _zero()  # Whether its first download has finished.
    disk_stamp = TextField(null=True)  # The maildir's, when it was last known to match the index.
    stamp_carried_at = FloatField(null=True)  # Since when that has been taken on trust, across Shep's own changes.
    disk_mark = IntegerField(null=True)  # See `store.disk.moments`.
    # The view:
    shown_path = TextField(null=True)
    total = _zero()
    unread = _zero()
    checked_at = _zero()  # The store's revision when its UIDs were last checked against their mail.


class Message(Table):
    id = AutoIncrementField()
    account = IntegerField()
    key = IntegerField()  # Unique and in date order; also the rowid of `words`, so that search needs no sort.
    digest = BlobField()
    twin = _zero()
    server_id = TextField(null=True)
    thread = IntegerField()
    arrived = IntegerField()
    date = IntegerField()
    subject = TextField()
    from_name = TextField()
    from_address = TextField()
    to_names = TextField()
    message_id = TextField()
    words_checksum = IntegerField()
    gone_at = FloatField(null=True)
    gone_from = IntegerField(null=True)
    gone_also = TextField(null=True)  # JSON: the other folders that it vanished from at the same time.
    gone_as = TextField(null=True)  # See `store.disk.sql`.
    gone_clock = FloatField(null=True)  # What the account's read when it went. NULL while it is announced.


class Facet(Table):
    """What the field terms of a query test, folded, and kept narrow because a rare term scans it."""

    key = IntegerField(primary_key=True)
    size = IntegerField()
    attachment = IntegerField()
    sender = TextField()
    subject = TextField()
    recipients = TextField()
    copied = TextField()
    list_id = TextField()


class Initials(Table):
    """See `store.query.initials`."""

    key = IntegerField(primary_key=True)
    bits = BlobField()


class Reference(Table):
    """A hash of each Message-ID seen, also those of missing parents, and its thread."""

    hash = IntegerField(primary_key=True)
    thread = IntegerField()


class Placement(Table):
    """What the server holds. A negative UID is from before a UIDVALIDITY reset."""

    folder = IntegerField()
    uid = IntegerField()
    message = IntegerField(null=True)  # NULL until downloaded.
    flags = TextField()
    skip = _zero()  # Why it is not downloaded: see `store.disk.sql`.

    class Meta:
        primary_key = CompositeKey("folder", "uid")
        without_rowid = True


class Visible(Table):
    """The view. Only `store.disk.projection` writes it."""

    key = IntegerField()
    folder = IntegerField()
    message = IntegerField()
    flags = TextField()
    mark = IntegerField()

    class Meta:
        primary_key = CompositeKey("key", "folder")
        without_rowid = True


class Decision(Table):
    """A group of rows."""

    id = AutoIncrementField()
    origin = TextField()
    label = TextField()
    count = IntegerField()
    created_at = FloatField()
    step = IntegerField()  # Whether a plain `undo` stops at it.
    paused = _zero()
    held = _zero()  # Staged for review, and not approved yet.
    undoes = IntegerField(null=True)
    redoes = IntegerField(null=True)
    reversed = _zero()  # Undone or, for an undo, redone.
    key = TextField(null=True)
    request = BlobField(null=True)  # A hash of what was asked under the key.
    newest_message = _zero()  # The highest message id when it was staged, which tells older copies from newer ones.


class Queue(Table):
    id = AutoIncrementField()
    decision = IntegerField()
    account = IntegerField()
    kind = TextField()
    payload = TextField()
    state = TextField()
    message = IntegerField(null=True)
    draft = IntegerField(null=True)
    folder = IntegerField(null=True)
    target = IntegerField(null=True)
    after = IntegerField(null=True)
    not_before = FloatField(null=True)
    attempts = _zero()
    prior = TextField(null=True)
    dispatch = TextField(null=True)
    receipt = TextField(null=True)
    error = TextField(null=True)
    undone_by = IntegerField(null=True)
    insisted = _zero()  # A person has reviewed it, and said to run it again.


class Body(Table):
    row = IntegerField(primary_key=True)
    data = BlobField()


class Draft(Table):
    id = AutoIncrementField()
    account = IntegerField()
    revision = IntegerField()
    uploaded_revision = _zero()
    message = IntegerField(null=True)  # Its copy in the Drafts folder.
    answers = IntegerField(null=True)
    discarded = _zero()
    updated_at = FloatField()
    subject = TextField()
    recipients = TextField()
    letter = BlobField(null=True)  # NULL for mail that was handed over as bytes, which are then its bulk.


class DraftBulk(Table):
    """Attachments, apart from the text, so that saving a keystroke does not rewrite them."""

    draft = IntegerField(primary_key=True)
    data = BlobField()


class Snooze(Table):
    message = IntegerField(primary_key=True)
    folder = IntegerField()
    returns_to = IntegerField()
    until = FloatField()


class Contact(Table):
    address = TextField(primary_key=True)
    name = TextField()
    folded = TextField()
    weight = IntegerField()

    class Meta:
        without_rowid = True


class Arrival(Table):
    """New mail that the hook and the notifier have not heard of yet."""

    message = IntegerField(primary_key=True)
    account = IntegerField()
    first_download = IntegerField()


class Departure(Table):
    """The folders that messages have left since the last whole pull."""

    account = IntegerField()
    message = IntegerField()
    folder = IntegerField()

    class Meta:
        primary_key = CompositeKey("account", "message", "folder")
        without_rowid = True


class Alert(Table):
    """See `store.disk.alerts`."""

    account = IntegerField()
    subject = TextField()
    text = TextField()
    news = IntegerField()

    class Meta:
        primary_key = CompositeKey("account", "subject")
        without_rowid = True


class FileJob(Table):
    """A change to the files, committed with the change to the index that calls for it."""

    id = IntegerField(primary_key=True)
    account = IntegerField()
    old = TextField(null=True)
    new = TextField(null=True)
    original = TextField(null=True)


class FormerName(Table):
    """A name that a file has had since the last look at the maildirs. See `store.disk.journal`."""

    account = IntegerField()
    path = TextField()
    fate = IntegerField()

    class Meta:
        primary_key = CompositeKey("account", "path")
        without_rowid = True


_STATEMENTS = (
    "CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='unicode61 remove_diacritics 0')",
    # One segment for each batch of a download, merged less often: a third off the time to index.
    "INSERT INTO words (words, rank) VALUES ('hashsize', 16777216), ('automerge', 16), ('crisismerge', 32)",
    # Identity, by bytes and by the server's id.
    "CREATE INDEX message_digest ON message (digest)",
    "CREATE INDEX message_server_id ON message (server_id) WHERE server_id IS NOT NULL",
    # What has newly gone, and what is due to expire, however much gone mail is kept.
    "CREATE INDEX message_gone ON message (account, gone_as, gone_clock) WHERE gone_at IS NOT NULL",
    # A thread's members, and merging two threads.
    "CREATE INDEX message_thread ON message (thread, key)",
    "CREATE INDEX reference_thread ON reference (thread)",
    "CREATE INDEX placement_message ON placement (message, folder, flags) WHERE message IS NOT NULL",
    # What is left to download, and what was passed over, without reading the whole folder.
    "CREATE INDEX placement_absent ON placement (skip, folder, uid) WHERE message IS NULL",
    # A folder's page.
    "CREATE INDEX visible_folder ON visible (folder, key, flags, mark, message)",
    # Outstanding work, however long the history.
    f"CREATE INDEX queue_open ON queue (account, state, decision, kind) WHERE {IS_OPEN}",
    "CREATE INDEX queue_message ON queue (message) WHERE message IS NOT NULL",
    "CREATE INDEX queue_decision ON queue (decision)",
    "CREATE INDEX queue_after ON queue (after) WHERE after IS NOT NULL",
    "CREATE INDEX queue_draft ON queue (draft) WHERE draft IS NOT NULL",
    # Uploads, sends and folder changes are few, and are looked up among many rows on messages.
    "CREATE INDEX queue_other ON queue (state, kind) WHERE message IS NULL",
    "CREATE UNIQUE INDEX decision_key ON decision (key) WHERE key IS NOT NULL",
    "CREATE INDEX decision_steps ON decision (origin, id) WHERE step AND NOT reversed",
)


def create_schema(database: Database) -> None:
    tables = Table.__subclasses__()
    with database.bind_ctx(tables):
        database.create_tables(tables)
    for statement in _STATEMENTS:
        database.execute_sql(statement)
