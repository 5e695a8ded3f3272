"""Drafts: the text of letters on this device, and how each stands to its sends and its copy on the server."""

import time
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import msgspec

from store.actions import states
from store.disk.database import Database
from store.disk.models import Draft
from store.disk.sql import EACH, each, state_in
from store.mail.compose.letter import Enclosure, Letter
from store.mail.text import clean_line
from store.terms import AccountId, DraftId, MessageId, State


class Discarded(IntEnum):
    NO = 0
    BY_PERSON = 1
    MOVED = 2  # It is the stand-in that a draft leaves in its former account. Nobody deleted its text.


class Stored(NamedTuple):
    """See `models.Draft`."""

    id: DraftId
    account: AccountId
    revision: int
    uploaded_revision: int
    message: MessageId | None
    answers: MessageId | None
    discarded: Discarded
    updated_at: float
    subject: str
    recipients: str
    is_sending: bool  # A send of it is on its way or complete. One that is cancelled or refused gives it back.
    has_left_drafts: bool  # Its copy is no longer in the Drafts folder, and no send of it from here is the cause.

    @property
    def is_uploaded(self) -> bool:
        return self.uploaded_revision == self.revision


class _Bulk(msgspec.Struct):
    """The large parts of a letter that was opened from a message. Of other letters, only the enclosures are."""

    enclosures: tuple[Enclosure, ...]
    source: bytes


def _has_row(kind: str, wanted: Iterable[State]) -> str:
    return f"EXISTS (SELECT 1 FROM queue WHERE draft = d.id AND kind = '{kind}' AND +{state_in(wanted)})"


_IS_SENDING = _has_row("send", (State.HELD, *states.ACTIVE, State.COMPLETE))
_IS_BEING_REMOVED = _has_row("remove", (State.HELD, *states.ACTIVE))
_HAS_LEFT_DRAFTS = (
    f"d.message NOTNULL AND NOT {_IS_BEING_REMOVED} AND NOT EXISTS (SELECT 1 FROM message m CROSS JOIN visible v "
    "ON v.key = m.key JOIN folder f ON f.id = v.folder WHERE m.id = d.message AND f.role = 'drafts')"
)


def _stored(db: Database, where: str, *parameters: object) -> list[Stored]:
    columns = f"{', '.join(Stored._fields[:-2])}, {_IS_SENDING}, {_HAS_LEFT_DRAFTS}"
    return list(map(Stored._make, db.run(f"SELECT {columns} FROM draft d WHERE {where}", *parameters)))


def get(db: Database, draft: DraftId | None) -> Stored | None:
    return next(iter(_stored(db, "id = ?", draft)), None)


def undiscarded(db: Database, accounts: Iterable[AccountId]) -> list[Stored]:
    """Newest first."""
    return _stored(db, f"account IN {EACH} AND NOT discarded ORDER BY updated_at DESC", each(accounts))


def returned(db: Database, accounts: Iterable[AccountId]) -> list[DraftId]:
    """Those whose send has ended without leaving, and whose text the Drafts folder lacks or is about to."""
    # Looking only at the newest upload or send means that each return is answered with one upload at most.
    ended = (
        "SELECT kind = 'send' AND (state = 'cancelled' OR state = 'failed' AND not_before NOTNULL) FROM queue "
        "WHERE draft = d.id AND kind != 'remove' ORDER BY id DESC LIMIT 1"
    )
    lacking = f"d.message IS NULL OR d.uploaded_revision != d.revision OR {_IS_BEING_REMOVED}"
    where = f"account IN {EACH} AND NOT discarded AND ({ended}) AND NOT {_IS_SENDING} AND ({lacking})"
    return db.column(f"SELECT id FROM draft d WHERE {where}", each(accounts))


def behind(db: Database, message: MessageId) -> DraftId | None:
    """The draft whose copy this message is."""
    query = Draft.select(Draft.id).where(Draft.message == message, Draft.discarded == 0).order_by(Draft.id.desc())
    return next((draft.id for draft in db.fetch(query)), None)


def is_own_save(db: Database, message: MessageId) -> bool:
    """Whether Shep itself uploaded this message from a draft."""
    return bool(
        db.value("SELECT 1 FROM queue WHERE message = ? AND kind = 'save-draft' AND +state = 'complete'", message)
    )


def add(db: Database, account: AccountId, answers: MessageId | None = None) -> DraftId:
    """It has no text until `write` or `write_bytes`."""
    empty = {"revision": 0, "subject": "", "recipients": ""}
    draft = DraftId(db.change(Draft.insert(account=account, answers=answers, updated_at=time.time(), **empty)))
    db.run("INSERT INTO draft_bulk (draft, data) VALUES (?, x'')", draft)
    return draft


def _update(db: Database, draft: DraftId | None, **values: object) -> None:
    db.change(Draft.update(**values).where(Draft.id == draft))


def _write_bulk(db: Database, draft: DraftId, data: bytes) -> None:
    db.run("UPDATE draft_bulk SET data = ?1 WHERE draft = ?2 AND data != ?1", data, draft)


def write(db: Database, draft: DraftId, letter: Letter) -> None:
    """Makes a new revision."""
    text = msgspec.msgpack.encode(msgspec.structs.replace(letter, enclosures=(), source=b""))
    listed = {"subject": clean_line(letter.subject), "recipients": clean_line(letter.to or letter.cc or letter.bcc)}
    _update(db, draft, revision=Draft.revision + 1, updated_at=time.time(), letter=text, **listed)
    bulk = _Bulk(letter.enclosures, letter.source) if letter.source else letter.enclosures
    _write_bulk(db, draft, msgspec.msgpack.encode(bulk))


def write_bytes(db: Database, draft: DraftId, data: bytes, subject: str, recipients: str) -> None:
    """For mail that was handed over finished."""
    _update(db, draft, subject=clean_line(subject), recipients=recipients)
    _write_bulk(db, draft, data)


def write_sealed(db: Database, draft: DraftId, message: bytes, subject: str, recipients: str) -> None:
    """Makes a new revision, which is an encrypted message."""
    listed = {"subject": subject, "recipients": clean_line(recipients)}
    _update(db, draft, revision=Draft.revision + 1, updated_at=time.time(), letter=None, **listed)
    _write_bulk(db, draft, message)


def has_clear_text(db: Database, draft: DraftId) -> bool:
    return bool(db.value("SELECT letter NOTNULL FROM draft WHERE id = ?", draft))


def read(db: Database, draft: DraftId) -> Letter | bytes | None:
    """None once it has been erased."""
    for text, bulk in db.rows("SELECT letter, data FROM draft JOIN draft_bulk ON draft = id WHERE id = ?", draft):
        if text is None:
            return bytes(bulk)
        stored = msgspec.msgpack.decode(bulk, type=_Bulk | tuple[Enclosure, ...])
        large = stored if isinstance(stored, _Bulk) else _Bulk(stored, b"")
        letter = msgspec.msgpack.decode(text, type=Letter)
        return msgspec.structs.replace(letter, enclosures=large.enclosures, source=large.source)
    return None


def note_copy(db: Database, draft: DraftId | None, message: MessageId | None, revision: int) -> None:
    """The server has this revision as that message or, with None, has no copy."""
    _update(db, draft, message=message, uploaded_revision=revision)


def discard(db: Database, draft: DraftId) -> None:
    _update(db, draft, discarded=Discarded.BY_PERSON)


def move(db: Database, draft: Stored, account: AccountId) -> DraftId:
    """The draft keeps its id. Returns a stand-in, which takes over its copy and its rows in the former account."""
    stand_in = add(db, draft.account)
    _update(db, stand_in, revision=draft.revision, discarded=Discarded.MOVED)
    note_copy(db, stand_in, draft.message, draft.uploaded_revision)
    db.run("UPDATE queue SET draft = ? WHERE draft = ? AND kind != 'send'", stand_in, draft.id)
    _update(db, draft.id, account=account, message=None, uploaded_revision=0)
    return stand_in


def end_sends(db: Database, draft: DraftId) -> None:
    """Drops the bytes of its earlier sends, so that no retry or redo can bring one back."""
    sends = "SELECT group_id FROM queue WHERE draft = ? AND kind = 'send'"
    db.run(f"DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE group_id IN ({sends}))", draft)


def drop_spent(db: Database, account: AccountId) -> None:
    """Those that were discarded or sent, once no open row names them."""
    named = f"EXISTS (SELECT 1 FROM queue WHERE draft = d.id AND +{state_in(states.OPEN)})"
    spent = f"account = ? AND (discarded OR {_has_row('send', [State.COMPLETE])}) AND NOT {named}"
    db.delete_if_any("draft", f"id IN (SELECT id FROM draft d WHERE {spent})", account)
    db.delete_if_any("draft_bulk", "draft NOT IN (SELECT id FROM draft)")
