"""Drafts on this device."""

import builtins

import msgspec

from store.actions import states
from store.disk.sql import EACH, each, state_in
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose.letter import Enclosure, Letter

IS_SENDING = (
    "EXISTS (SELECT 1 FROM queue WHERE draft = d.id AND kind = 'send' AND "
    f"+{state_in((states.HELD, *states.ACTIVE, states.COMPLETE))})"
)
"""Of a draft `d`. So a send that is cancelled or refused gives its draft back with no further step."""

_IS_BEING_REMOVED = (
    "EXISTS (SELECT 1 FROM queue WHERE draft = d.id AND kind = 'remove' AND "
    f"+{state_in((states.HELD, *states.ACTIVE))})"
)

HAS_LEFT_DRAFTS = (
    f"d.message NOTNULL AND NOT {_IS_BEING_REMOVED} AND NOT EXISTS (SELECT 1 FROM message m "
    "CROSS JOIN visible v ON v.key = m.key JOIN folder f ON f.id = v.folder "
    "WHERE m.id = d.message AND f.role = 'drafts')"
)
"""Its copy is no longer in the Drafts folder, and no send of it from here is the cause."""

IS_SUPERSEDED = f"d.uploaded_revision = d.revision AND {HAS_LEFT_DRAFTS}"
"""All of its text reached the server, and that copy has since left the Drafts folder."""

# Looking only at the newest upload or send means that each return is answered with one upload at most.
_HAS_RETURNED = (
    "(SELECT kind = 'send' AND (state = 'cancelled' OR state = 'failed' AND not_before NOTNULL) FROM queue "
    "WHERE draft = d.id AND kind != 'remove' "
    f"ORDER BY id DESC LIMIT 1) AND NOT {IS_SENDING} AND "
    f"(d.message IS NULL OR d.uploaded_revision != d.revision OR {_IS_BEING_REMOVED})"
)


class Bulk(msgspec.Struct):
    """The large parts of a letter that was opened from a message. Of other letters, only the enclosures are."""

    enclosures: tuple[Enclosure, ...]
    source: bytes


_BULK = msgspec.msgpack.Decoder(Bulk | tuple[Enclosure, ...])


class DraftInfo(msgspec.Struct):
    id: int
    account: str
    revision: int
    subject: str
    recipients: str
    updated_at: float
    message: int | None  # Its copy in the Drafts folder.
    synced: bool


class Draft(msgspec.Struct):
    id: int
    account: str
    revision: int
    letter: Letter
    answers: int | None = None  # The message that gets the answered flag once this is sent.


class DraftReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def list(self, account: str | None = None) -> list[DraftInfo]:
        """Editable drafts, newest first."""
        with self._db.read():
            rows = self._db.rows(
                "SELECT id, account, revision, subject, recipients, updated_at, message, "
                "message NOTNULL AND uploaded_revision = revision "
                f"FROM draft d WHERE account IN {EACH} AND NOT discarded AND NOT {IS_SENDING} "
                f"AND NOT ({IS_SUPERSEDED}) ORDER BY updated_at DESC",
                each(found.id for found in self._store.named(account)),
            )
        return [
            DraftInfo(r[0], self._store.accounts[r[1]].name, r[2], r[3], r[4], r[5], r[6], bool(r[7])) for r in rows
        ]

    def returned(self) -> builtins.list[int]:
        """Drafts whose send has ended without leaving, and whose text the Drafts folder lacks or is about to."""
        with self._db.read():
            return self._db.column(
                f"SELECT id FROM draft d WHERE account IN {EACH} AND NOT discarded AND {_HAS_RETURNED}",
                each(self._store.accounts),
            )

    def behind(self, message: int) -> int | None:
        """The draft whose copy this message is."""
        with self._db.read():
            found: int | None = self._db.value("SELECT max(id) FROM draft WHERE message = ? AND NOT discarded", message)
        return found

    def preview(self, message: int) -> Draft:
        """The draft that a message in the Drafts folder would become. It is not stored, and its id is 0."""
        from store.mail.compose.start import from_message
        from store.reader.reader import Reader

        reader = Reader(self._store)
        folder = reader.message(message).folder
        if folder.role != "drafts":
            raise UsageError(f"Message {message} is not in the Drafts folder.")
        return Draft(0, self._store.accounts[folder.account_id].name, 1, from_message(reader.raw(message)))

    def get(self, draft: int) -> Draft:
        with self._db.read():
            found = self._db.rows(
                "SELECT account, revision, letter, data, answers FROM draft JOIN draft_bulk ON draft = id "
                f"WHERE id = ? AND NOT discarded AND account IN {EACH}",
                draft,
                each(self._store.accounts),
            )
        if not found:
            raise ShepError(f"There is no draft d{draft}: it was sent or discarded. `shep draft list` shows the rest.")
        account, revision, text, bulk, answers = found[0]
        if text is None:
            from store.mail.compose.start import from_message

            letter = from_message(bulk)
        else:
            stored = _BULK.decode(bulk)
            large = stored if isinstance(stored, Bulk) else Bulk(stored, b"")
            letter = msgspec.msgpack.decode(text, type=Letter)
            letter = msgspec.structs.replace(letter, enclosures=large.enclosures, source=large.source)
        return Draft(draft, self._store.accounts[account].name, revision, letter, answers)
