"""Strays: files in a maildir that the index does not expect. Finds the message in one, or holds it for upload."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from store.actions import flags, states
from store.disk import files, threads
from store.disk.sql import EACH, each
from store.errors import ShepError
from store.mail.incoming import prepare_message
from store.mail.limits import MAX_MESSAGE_BYTES
from store.mail.sameness import says_the_same
from store.mail.summary import summarize
from store.owner.session import RemoteFolder, Session
from store.producer.decisions import Options
from store.producer.messages import Producer
from store.producer.targets import Target
from store.reader.reader import Reader

ORIGIN = "maildir"


def by_name(session: Session, marked: re.Match[str]) -> int | None:
    candidates = session.db.rows(
        "SELECT id, twin FROM message WHERE digest = ? AND +account = ?",
        bytes.fromhex(marked["digest"]),
        session.account.id,
    )
    twin = int(marked["twin"] or 0)
    return int(min(candidates, key=lambda each: each[1] != twin)[0]) if candidates else None


def by_content(session: Session, raw: bytes, likely: Collection[int]) -> int | None:
    """The message that says just what `raw` does: by preference a `likely` one, then one that is on the server."""
    db, account = session.db, session.account.id
    if message_id := summarize(raw, 0).message_id:
        alike = each(threads.with_message_ids(db, account, [message_id]))
        candidates = db.column(f"SELECT id FROM message WHERE id IN {EACH} ORDER BY gone_at NOTNULL", alike)
    else:
        candidates = [entry.id for entry in Reader(session.store).messages(list(likely)) if not entry.message_id]
        candidates += db.column(
            "SELECT id FROM message WHERE digest = ? AND +account = ?", files.digest_of(raw), account
        )
    for message in sorted(candidates, key=lambda message: message not in likely):
        if (stored := _true_bytes(session, message)) and says_the_same(raw, stored) and says_the_same(stored, raw):
            return int(message)
    return None


def read(path: Path) -> bytes:
    """As much as it takes to tell that a file is too large."""
    with path.open("rb") as file:
        return file.read(min(path.stat().st_size, MAX_MESSAGE_BYTES) + 1)


def awaits_a_person(session: Session, folder: RemoteFolder, raw: bytes) -> bool:
    """Whether an upload of the file has been offered, and has not been made. Then nothing else is read into it."""
    sql = "SELECT 1 FROM decision d CROSS JOIN queue q ON q.decision = d.id WHERE d.key = ? AND +state != ?"
    return bool(session.db.value(sql, _key(folder, raw), states.COMPLETE))


def _key(folder: RemoteFolder, raw: bytes) -> str:
    return f"{ORIGIN}:{folder.id}:{files.digest_of(raw).hex()}"


def hold_new(session: Session, folder: RemoteFolder, path: Path, raw: bytes) -> bool:
    """Holds an upload of the file, once. Returns whether that is over and the server has all that the file says."""
    key = _key(folder, raw)
    try:
        while earlier := session.db.rows(
            "SELECT q.id, state, m.id, gone_at FROM decision d CROSS JOIN queue q ON q.decision = d.id "
            "LEFT JOIN message m ON m.id = q.message WHERE d.key = ?",
            key,
        ):
            row, state, message, gone_at = earlier[0]
            if state != states.COMPLETE:
                return False
            if message is not None and gone_at is None:
                return says_the_same(prepare_message(raw), _true_bytes(session, message))
            key = f"{ORIGIN}:after:{row}"  # That upload has left the server since, so this is a new drop.
        held = flags.normalise(flags.from_letters(files.letters_of(path.name)))
        staged = Producer(session.store, ORIGIN).save(raw, folder.id, held, Options(key=key, hold=True))
    except ShepError as error:
        session.notice(f"{files.as_text(path)} was left alone: {error}")
    else:
        what = "an edited" if ".edited:" in path.name else "a new"
        session.notice(
            f"Another program put {what} message in {folder.path}. `shep queue approve g{staged.group}` uploads it."
        )
    return False


def hold_gone(session: Session, folder: RemoteFolder, path: Path, message: int) -> None:
    """The file is mail that the server no longer has. Holds a restore of that to this folder, once."""
    gone_at = session.db.value("SELECT gone_at FROM message WHERE id = ?", message)
    options = Options(key=f"{ORIGIN}:{folder.id}:gone:{message}:{gone_at}", hold=True)
    try:
        staged = Producer(session.store, ORIGIN).restore([Target(message)], folder.id, options)
    except ShepError as error:
        session.notice(f"{files.as_text(path)} was left alone: {error}")
        return
    if not staged.repeated:
        session.notice(
            f"Another program put a message in {folder.path} that is gone from the server. "
            f"`shep queue approve g{staged.group}` puts it back."
        )


def _true_bytes(session: Session, message: int) -> bytes:
    """Empty if they are not on this device."""
    with suppress(ShepError):
        raw = Reader(session.store).raw(message)
        if files.digest_of(raw) == session.db.value("SELECT digest FROM message WHERE id = ?", message):
            return raw
    return b""
