"""Bodies that were downloaded because someone asked for them, ahead of the backlog.

That needs no sync lock: the bytes are written as an original and noted here, which makes them readable. The owner
then takes them in, and gives the message its files in the maildirs.
"""

import time
from contextlib import suppress

from store.disk import files, intake, journal, links, messages, placements
from store.disk.content import read_content
from store.disk.database import Database
from store.disk.partial import Source
from store.raw import Raw, read_raw
from store.terms import KnownAccount


def add(db: Database, account: KnownAccount, bodies: list[tuple[Source, Raw]]) -> None:
    digests = [files.digest_of(raw) for _, raw in bodies]
    paths = [f"{db.data_dir}/{files.original_path(account.directory, digest)}" for digest in digests]
    with db.explained():
        for path, (source, raw) in zip(paths, bodies, strict=True):
            links.write_original(path, raw, source.arrived)
        files.make_durable(paths)
    rows = [(s.message, account.id, time.time(), d, s.folder, s.uid) for d, (s, _) in zip(digests, bodies, strict=True)]
    with db.write():
        db.insert("INSERT OR REPLACE INTO opened (message, account, at, digest, folder, uid)", rows)


def take_in(db: Database, account: KnownAccount) -> None:
    """Needs the account's sync lock."""
    sql = "SELECT message, digest, folder, uid FROM opened WHERE digest NOTNULL AND account = ? LIMIT 200"
    while waiting := db.rows(sql, account.id):
        stored, contents = messages.by_id(db, (message for message, *_ in waiting)), {}
        for message, digest, _, _ in waiting:
            if message in stored and stored[message].is_partial:
                with suppress(FileNotFoundError):
                    raw = read_raw(db.data_dir / files.original_path(account.directory, digest))
                    if (content := read_content(account.id, raw, stored[message].arrived)).digest == digest:
                        contents[message] = content
        with db.write():
            intake.make_whole(db, account, contents)
            placements.note_checked(db, [(where, uid, m) for m, _, where, uid in waiting if m in contents])
            intake.drop_unused(db, account, (digest for _, digest, _, _ in waiting))  # It may have been purged since.
            db.run_many("UPDATE opened SET digest = NULL WHERE message = ? AND digest = ?", [r[:2] for r in waiting])
        journal.flush(db, account.id)


def forget_before(db: Database, moment: float) -> None:
    db.delete_if_any("opened", "digest ISNULL AND at < ?", moment)
