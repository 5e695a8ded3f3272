"""Saves, sends and discards an open draft on the writer thread, and words what goes wrong."""

from collections.abc import Callable

from shep_tui.model.drafts import OpenDraft
from shep_tui.model.lanes import Failed
from shep_tui.model.session import Session
from store.errors import ShepError
from store.producer.drafts import StaleDraft
from store.producer.writing import Saved

FORKED = "This draft was changed, sent or discarded elsewhere, so your text is now a draft of its own."


def save(session: Session, draft: OpenDraft, then: Callable[[], object], failed: Failed, *, typing: bool) -> None:
    letter = draft.letter

    def saved(result: Saved) -> None:
        draft.lost = result.lost or ""
        if result.forked:
            session.toasts.tell(FORKED, error=True)
        then()

    session.write(lambda: draft.writing.save(letter, typing=typing), saved, failed)


def send(session: Session, draft: OpenDraft, at: float, then: Callable[[None], object], failed: Failed) -> None:
    """Saves in a job of its own first, so that a letter which cannot be sent is still saved."""
    letter, writing = draft.letter, draft.writing
    obstacle = "The draft could not be saved, so it was not sent." if draft.touched else None

    def save_first() -> None:
        nonlocal obstacle
        forked = writing.save(letter, typing=True).forked
        obstacle = f"{FORKED} Look in the Outbox before you send it." if forked else None

    def queue() -> None:
        if obstacle:
            raise ShepError(obstacle)
        writing.letter = letter
        writing.send(at)

    def refused(error: Exception) -> None:
        draft.touched |= isinstance(error, StaleDraft)  # The next save keeps this text apart.
        failed(error)

    if draft.touched:
        session.write(save_first)
    session.write(queue, then, refused)


def discard(session: Session, draft: OpenDraft) -> None:
    def job() -> None:
        try:
            draft.writing.discard()
        except StaleDraft:
            raise ShepError("The draft was changed, sent or discarded elsewhere, so it was left as it is.") from None

    session.write(job)
