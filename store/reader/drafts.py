"""Drafts on this device."""

import msgspec

from store.crypto.opening import is_encrypted
from store.disk import drafts
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose.letter import Letter
from store.mail.compose.reopening import from_message
from store.raw import Raw
from store.reader.reader import Reader
from store.terms import DraftId, MessageId, Role


class DraftInfo(msgspec.Struct):
    id: DraftId
    account: str
    revision: int
    subject: str
    recipients: str
    updated_at: float
    message: MessageId | None  # Its copy in the Drafts folder.
    synced: bool


class Draft(msgspec.Struct):
    id: DraftId
    account: str
    revision: int
    letter: Letter
    answers: MessageId | None = None  # The message that is marked answered or forwarded once this is sent.


class DraftReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def list(self, account: str | None = None) -> list[DraftInfo]:
        """Editable drafts, newest first. One whose whole text has reached Drafts and left it again is not."""
        with self._db.read():
            stored = drafts.undiscarded(self._db, (found.id for found in self._store.named(account)))
        found = []
        for each in stored:
            if not each.is_sending and not (each.is_uploaded and each.has_left_drafts):
                name, synced = self._store.accounts[each.account].name, each.message is not None and each.is_uploaded
                listed = each.revision, each.subject, each.recipients, each.updated_at, each.message
                found.append(DraftInfo(each.id, name, *listed, synced))
        return found

    def behind(self, message: MessageId) -> DraftId | None:
        """The draft whose copy this message is."""
        with self._db.read():
            return drafts.behind(self._db, message)

    def preview(self, message: MessageId, decrypt: bool = True) -> Draft:
        """The draft that a message in the Drafts folder would become. It is not stored, and its id is 0."""
        account, raw = self.in_drafts_folder(message)
        return Draft(DraftId(0), account, 1, _letter(raw, decrypt))

    def in_drafts_folder(self, message: MessageId) -> tuple[str, Raw]:
        """Its account and its bytes."""
        reader = Reader(self._store)
        folder = reader.message(message).folder
        if folder.role != Role.DRAFTS:
            raise UsageError(f"Message {message} is not in the Drafts folder.")
        return folder.account, reader.raw(message)

    def get(self, draft: DraftId, decrypt: bool = True) -> Draft:
        """To decrypt an encrypted one may raise Locked. Without that, it has only the headers that are outside."""
        with self._db.read():
            stored, text = drafts.get(self._db, draft), drafts.read(self._db, draft)
        if stored is None or text is None or stored.discarded or stored.account not in self._store.accounts:
            raise ShepError(f"There is no draft d{draft}: it was sent or discarded. `shep draft list` shows the rest.")
        letter = _letter(text, decrypt) if isinstance(text, bytes) else text
        return Draft(draft, self._store.accounts[stored.account].name, stored.revision, letter, stored.answers)


def _letter(raw: Raw, decrypt: bool) -> Letter:
    if not (decrypt and is_encrypted(raw)):
        return from_message(raw)
    from store.crypto.letters import reopened  # Most drafts need nothing of gpg.

    return reopened(raw)
