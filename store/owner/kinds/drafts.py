"""What the kinds need to know about a draft's copy on the server."""

import hashlib

from store.actions import states
from store.actions.row import Row
from store.disk.database import Database
from store.owner.session import Session
from store.reader.drafts import DraftReader

DRAFT_LEFT = "Its draft is no longer on the server, so another device may have changed it, or sent it already"


def is_own_save(db: Database, message: int) -> bool:
    """Whether Shep itself uploaded this message from a draft. Another client's may hold more than Shep can write."""
    sql = "SELECT 1 FROM queue WHERE message = ? AND +draft AND kind IN ('create', 'update') AND +state = ?"
    return bool(db.value(sql, message, states.COMPLETE))


def save_of(session: Session, draft: int) -> tuple[int, str]:
    """The draft's revision, and a Message-ID for that, which a restored copy of this store would give it too."""
    revision, updated_at = (session.db.rows("SELECT revision, updated_at FROM draft WHERE id = ?", draft) or [(0, 0)])[
        0
    ]
    unique = hashlib.sha256(repr((draft, revision, updated_at)).encode()).hexdigest()[:32]
    domain = session.account.settings.address.rpartition("@")[2]
    return revision, f"{unique}@{domain if domain.isascii() else 'draft.invalid'}"


def frozen(session: Session, draft: int, message_id: str) -> bytes:
    """The draft as it stands, for the Drafts folder."""
    from store.mail.compose import encode
    from store.mail.compose.block import HeaderBlock
    from store.mail.compose.build import build_draft

    block = HeaderBlock.read(build_draft(DraftReader(session.store).get(draft).letter))
    return bytes(block.without("message-id").plus(encode.ids_field("Message-ID", [message_id])))


def tell_if_overtaken(session: Session, upload: Row) -> None:
    """For an upload whose draft has no copy in Drafts. If it had one, another device has been at it."""
    sql = "SELECT 1 FROM draft WHERE id = ? AND message = ? AND uploaded_revision AND NOT discarded"
    if session.db.value(sql, upload.draft, upload.message):
        session.alert(
            f"draft {upload.draft}",
            f"While draft d{upload.draft} was being changed here, another device changed, sent or deleted it. "
            "Your text is kept in Drafts. Look in Drafts and Sent before you send it.",
        )
