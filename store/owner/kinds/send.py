"""send: at most once. The dispatch is committed between the envelope and DATA."""

from collections.abc import Hashable, Sequence

from store.actions.kinds import Send
from store.actions.row import Row
from store.disk import queue
from store.owner.kinds.base import Done, Kind, Later, Outcomes, Ready, Refused, Uncertain, all_of
from store.owner.session import Session
from store.remote.smtp import Deferred, Rejected, UnknownResult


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
        # A connection of its own, so that an envelope whose row was undone at the last moment is never completed.
        session.close("smtp")
        try:
            session.smtp.envelope(row.action.sender, row.action.recipients, wire)
        except Rejected as rejection:
            return all_of(rows, Refused(str(rejection)))
        except Deferred as deferral:
            return all_of(rows, Later(str(deferral)))
        return all_of(rows, Ready())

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
