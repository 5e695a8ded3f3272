"""A draft as the message that is kept in the Drafts folder."""

import hashlib
from contextlib import suppress

from store.crypto.opening import is_encrypted
from store.disk import drafts, messages
from store.disk.database import Database
from store.disk.store import Store
from store.errors import ShepError
from store.mail.compose import encode
from store.mail.compose.block import HeaderBlock
from store.mail.compose.build import build_draft
from store.raw import Raw
from store.reader.drafts import DraftReader
from store.terms import KnownAccount, MessageId


def build(store: Store, draft: drafts.Stored) -> bytes:
    stored = None if drafts.has_clear_text(store.db, draft.id) else drafts.read(store.db, draft.id)
    if not (isinstance(stored, bytes) and is_encrypted(stored)):  # That goes as it is, so a sync needs no key.
        stored = build_draft(DraftReader(store).get(draft.id).letter)
    block = HeaderBlock.read(stored).without("message-id")
    return bytes(block.plus(encode.ids_field("Message-ID", [message_id(store.accounts[draft.account], draft)])))


def message_id(account: KnownAccount, draft: drafts.Stored | None) -> str:
    """For this revision. A restored copy of this store would give it the same."""
    unique = hashlib.sha256(repr(draft and (draft.id, draft.revision, draft.updated_at)).encode()).hexdigest()[:32]
    domain = account.settings.address.rpartition("@")[2]
    return f"{unique}@{domain if domain and domain.isascii() else 'draft.invalid'}"


def of_another_client(db: Database, copy: MessageId | None) -> Raw | None:
    """The bytes of a copy that is about to be replaced, if Shep did not write it. It may hold more than Shep writes."""
    if copy and not drafts.is_own_save(db, copy):
        with suppress(ShepError):
            return messages.raw(db, copy)
    return None
