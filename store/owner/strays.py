"""Strays: files in a maildir that the index does not expect. Finds the message in one, or holds it for upload."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from store.actions import flags
from store.actions.action import Row
from store.actions.intents.filing import RestoreGone
from store.actions.intents.saving import save
from store.backends.session import Session
from store.disk import files, find_rows, groups, messages
from store.errors import ShepError
from store.mail.incoming import prepare_message
from store.mail.sameness import says_the_same
from store.mail.summary import summarize
from store.producer.producer import Producer, Target
from store.producer.staging import Options
from store.raw import Raw
from store.terms import GroupId, MessageId, Origin, ServerFolder, State


def by_name(session: Session, marked: re.Match[str]) -> MessageId | None:
    same = messages.with_digest(session.db, session.account.id, bytes.fromhex(marked["digest"]))
    return min(same, key=lambda each: each.twin != int(marked["twin"] or 0)).id if same else None


def by_content(session: Session, raw: Raw, likely: Collection[MessageId]) -> MessageId | None:
    """The message that says just what `raw` does: by preference a `likely` one, then one that is on the server."""
    db, account = session.db, session.account.id
    if message_id := summarize(raw, 0).message_id:
        alike = messages.with_message_ids(db, account, [message_id])
    else:
        alike = [each for each in messages.by_id(db, likely).values() if not each.message_id]
        alike += messages.with_digest(db, account, files.digest_of(raw))
    for each in sorted(alike, key=lambda each: (each.id not in likely, each.gone_at is not None)):
        if (stored := _true_bytes(session, each)) and says_the_same(raw, stored) and says_the_same(stored, raw):
            return each.id
    return None


def awaits_a_person(session: Session, folder: ServerFolder, raw: Raw) -> bool:
    """Whether an upload of the file has been offered, and has not been made. Then nothing else is read into it."""
    return any(row.state != State.COMPLETE for row in _rows_under(session, _key(folder, raw)))


def _rows_under(session: Session, key: str) -> list[Row]:
    group = groups.with_key(session.db, key)
    return find_rows.of_group(session.db, GroupId(group.id)) if group else []


def _key(folder: ServerFolder, raw: Raw) -> str:
    return f"{Origin.MAILDIR}:{folder.id}:{files.digest_of(raw).hex()}"


def hold_new(session: Session, folder: ServerFolder, path: Path, raw: Raw) -> bool:
    """Holds an upload of the file, once. Returns whether that is over and the server has all that the file says."""
    key = _key(folder, raw)
    try:
        while earlier := _rows_under(session, key):
            if earlier[0].state != State.COMPLETE:
                return False
            if (uploaded := messages.one(session.db, earlier[0].message)) and uploaded.gone_at is None:
                return says_the_same(prepare_message(raw), _true_bytes(session, uploaded))
            key = f"{Origin.MAILDIR}:after:{earlier[0].id}"  # That upload has left the server since, so this is new.
        held = flags.normalise(flags.from_letters(files.letters_of(path.name)))
        staged = Producer(session.store, Origin.MAILDIR).stage(
            save(raw, folder.id, held), (), Options(key=key, hold=True)
        )
    except ShepError as error:
        session.report.notice(f"{files.as_text(path)} was left alone: {error}")
    else:
        what = "an edited" if ".edited:" in path.name else "a new"
        session.report.notice(
            f"Another program put {what} message in {folder.path}. `shep queue approve g{staged.group}` uploads it."
        )
    return False


def hold_gone(session: Session, folder: ServerFolder, path: Path, message: MessageId) -> None:
    """The file is mail that the server no longer has. Holds a restore of that to this folder, once."""
    gone_at = messages.by_id(session.db, [message])[message].gone_at
    options = Options(key=f"{Origin.MAILDIR}:{folder.id}:gone:{message}:{gone_at}", hold=True)
    try:
        staged = Producer(session.store, Origin.MAILDIR).stage(RestoreGone(folder.id), [Target(message)], options)
    except ShepError as error:
        session.report.notice(f"{files.as_text(path)} was left alone: {error}")
        return
    if not staged.repeated:
        session.report.notice(
            f"Another program put a message in {folder.path} that is gone from the server. "
            f"`shep queue approve g{staged.group}` puts it back."
        )


def _true_bytes(session: Session, message: messages.Stored) -> Raw:
    """Empty if they are not on this device."""
    with suppress(ShepError):
        if files.digest_of(raw := messages.raw(session.db, message.id)) == message.digest:
            return raw
    return b""
