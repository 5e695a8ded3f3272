"""Drafts on this device."""

import msgspec

from store.actions import states
from store.disk.sql import EACH, each, state_in
from store.disk.store import Store
from store.errors import ShepError
from store.mail.compose.letter import Enclosure, Letter

IS_SENDING = (
    "EXISTS (SELECT 1 FROM queue WHERE draft = d.id AND kind = 'send' AND "
    f"+{state_in((states.HELD, *states.ACTIVE, states.COMPLETE))})"
)
"""Of a draft `d`. So a send that is cancelled or refused gives its draft back with no further step."""

IS_SUPERSEDED = (
    "d.message NOTNULL AND d.uploaded_revision = d.revision AND NOT EXISTS (SELECT 1 FROM message m "
    "CROSS JOIN visible v ON v.key = m.key JOIN folder f ON f.id = v.folder "
    "WHERE m.id = d.message AND f.role = 'drafts')"
)
"""All of its text reached the server, and that copy has since left the Drafts folder."""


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
                "SELECT id, account, revision, subject, recipients, updated_at, message, uploaded_revision "
                f"FROM draft d WHERE account IN {EACH} AND NOT discarded AND NOT {IS_SENDING} "
                f"AND NOT ({IS_SUPERSEDED}) ORDER BY updated_at DESC",
                each(found.id for found in self._store.named(account)),
            )
        return [
            DraftInfo(r[0], self._store.accounts[r[1]].name, r[2], r[3], r[4], r[5], r[6], r[7] == r[2]) for r in rows
        ]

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
            enclosures = msgspec.msgpack.decode(bulk, type=tuple[Enclosure, ...])
            letter = msgspec.structs.replace(msgspec.msgpack.decode(text, type=Letter), enclosures=enclosures)
        return Draft(draft, self._store.accounts[account].name, revision, letter, answers)
