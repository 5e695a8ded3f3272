"""Puts the drafts that came back from the outbox into the server's Drafts folder again."""

from store.owner.session import Session
from store.reader.drafts import DraftReader


def upload_returned(session: Session) -> None:
    if DraftReader(session.store).returned():
        from store.producer.drafts import Drafts

        Drafts(session.store, "sync").upload_returned()
