"""One letter, from its first edit until it is sent, kept or discarded. Every composer works through this."""

from typing import NamedTuple

from store.disk.store import Store
from store.mail.compose.letter import Letter
from store.mail.compose.source import what_is_lost
from store.producer.drafts import StaleDraft
from store.producer.sending import Sending
from store.producer.staging import PLAIN, Options, Staged
from store.reader.drafts import Draft
from store.terms import MessageId, Origin


class Saved(NamedTuple):
    """What a save has done, besides keeping the text."""

    draft: Draft
    forked: bool  # The draft was changed, sent or discarded elsewhere, so the text is now a draft of its own.
    moved: bool  # Its From has taken it to another account.
    lost: str | None  # What the edits have cost of another program's draft.


class Writing:
    """Making one touches no disk. Its methods do, and only one thread at a time may call them."""

    def __init__(
        self, store: Store, origin: Origin, account: str, letter: Letter, answers: MessageId | None = None
    ) -> None:
        self.store, self._origin = store, origin
        self.account, self.letter, self.answers = account, letter, answers  # As last saved, or as it began.
        self.draft: Draft | None = None

    @classmethod
    def of(cls, store: Store, origin: Origin, draft: Draft) -> "Writing":
        writing = cls(store, origin, draft.account, draft.letter, draft.answers)
        writing.draft = draft
        return writing

    def save(self, letter: Letter, *, typing: bool = False) -> Saved:
        """With `typing`, the upload waits for a pause."""
        drafts, known = Sending(self.store, self._origin), self.draft
        try:
            draft = drafts.save(known.id, known.revision, letter, typing) if known else None
        except StaleDraft:
            draft = None
        forked = known is not None and draft is None
        draft = draft or drafts.create(self.account, letter, self.answers, typing)
        saved = Saved(draft, forked, draft.account != self.account, what_is_lost(letter))
        self.draft, self.account, self.letter = draft, draft.account, letter
        return saved

    def send(self, at: float | None = None, options: Options = PLAIN) -> Staged:
        """Sends `letter`. Raises StaleDraft if its draft has moved on."""
        sending = Sending(self.store, self._origin)
        if self.draft:
            return sending.send(self.draft.id, self.draft.revision, at, options)
        return sending.send_letter(self.account, self.letter, self.answers, at, options)

    def discard(self) -> None:
        """Raises StaleDraft if the draft has moved on, since it then holds text that was not seen here."""
        if self.draft:
            Sending(self.store, self._origin).discard(self.draft.id, self.draft.revision)
