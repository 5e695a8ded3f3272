"""send: at most once. The dispatch is committed between the envelope and DATA."""

import time
from collections.abc import Hashable, Sequence

from store.actions import states
from store.actions.kinds import Send
from store.actions.row import Row
from store.backends.imap import providers
from store.backends.smtp.client import Deferred, Rejected, UnknownResult
from store.disk import queue
from store.disk.database import DiskError
from store.errors import Refusal, ShepError
from store.owner import copies
from store.owner.kinds import repeats
from store.owner.kinds.base import Done, Kind, Later, Outcomes, Ready, Refused, Uncertain, all_of
from store.owner.kinds.drafts import DRAFT_LEFT
from store.owner.session import RemoteFolder, Session
from store.owner.sought import Sought, stored

MOMENTS = 120  # Seconds. A send that is no older leaves even while IMAP is out of reach.


class SendKind(Kind):
    batch_size = 1

    def batch_key(self, row: Row) -> Hashable:
        return row.id

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        (row,) = rows
        assert isinstance(row.action, Send)
        wire = queue.body(session.db, row.id)
        if wire is None:
            return all_of(rows, Refused("It was reopened as a draft"))
        if objection := self._objection(session, row, row.action):
            return all_of(rows, objection)
        # A connection of its own, so that an envelope whose row was undone at the last moment is never completed.
        session.close("smtp")
        try:
            session.smtp.envelope(row.action.sender, row.action.recipients, wire)
        except Rejected as rejection:
            return all_of(rows, Refused(str(rejection)))
        except Deferred as deferral:
            return all_of(rows, Later(str(deferral)))
        return all_of(rows, Ready())

    def _objection(self, session: Session, row: Row, send: Send) -> Uncertain | Later | None:
        """Another device, or the store that this one is a backup of, may have sent it. Only the server can tell."""
        db = session.db
        if queue.is_insisted_on(db, row):
            return None
        drafts = _server_drafts(session, row)
        if not drafts and row.group == session.just_staged:
            return None
        try:
            if "imap" in session.failures:
                raise session.failures["imap"]
            if drafts and not copies.find(session, drafts, session.folders("role = 'drafts'"), one_will_do=True):
                return Uncertain(DRAFT_LEFT)
            if folder := _filed_since(session, row, send):
                return Uncertain(f"{folder.path} has this message already, so it has probably been sent")
        except DiskError:
            raise
        except ShepError as error:
            if not isinstance(error, Refusal):
                session.fail("imap", error)
            if not 0 <= time.time() - db.value("SELECT created_at FROM decision WHERE id = ?", row.group) < MOMENTS:
                # A refusal that may last must not hold up the outbox.
                lasting = isinstance(error, Refusal) and not providers.will_pass(str(error))
                return (Uncertain if lasting else Later)(
                    f"Shep cannot check that it has not been sent already: {error}"
                )
        return None

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        wire = queue.body(session.db, rows[0].id)
        assert wire is not None
        try:
            session.smtp.data(wire)
        except Rejected as rejection:
            return all_of(rows, Refused(str(rejection)))
        except Deferred as deferral:
            return all_of(rows, Later(str(deferral)))
        except UnknownResult as unknown:
            return all_of(rows, Uncertain(str(unknown)))
        return all_of(rows, Done())

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        return all_of(rows, Uncertain("Shep was stopped while sending, so the message may or may not have left"))


def _server_drafts(session: Session, send: Row) -> dict[int, Sought]:
    """The copy in Drafts that this send has yet to clear away, if there is one. Other devices can send that too."""
    where = f"decision = ? AND kind = 'remove' AND +message AND +state = '{states.QUEUED}'"
    return stored(session.store, {row.id: row.message for row in queue.load(session.db, where, send.group)})


def _filed_since(session: Session, row: Row, send: Send) -> RemoteFolder | None:
    """The folder with a copy that is newer than the row, and that no other row of this store accounts for."""
    db = session.db
    sent_before = f"message IS NULL AND state = '{states.COMPLETE}' AND kind = 'send' AND "
    sent_before += "json_extract(payload, '$.message_id') = ?"
    # A deliberate resend must not be held back by the first one's delivery to oneself.
    only_sent = db.value(f"SELECT 1 FROM queue INDEXED BY queue_other WHERE {sent_before}", send.message_id)
    folders = {
        folder.id: folder
        for folder in copies.every_folder(session)
        if folder.role == "sent" or not (only_sent or folder.role == "drafts" or folder.virtual)
    }
    sought = {row.id: Sought(send.message_id)}
    found = repeats.here_and_elsewhere(
        session, sought, [f for f in folders.values() if f.role == "sent"], folders.values()
    )
    return next((folders[copy.folder] for copy in found.get(row.id, ()) if repeats.is_new(session, row, copy)), None)
