"""One letter, from its first edit until it is sent, kept or discarded. Every composer works through this."""

from typing import NamedTuple

from msgspec.structs import replace

from store.accounts.settings import Account
from store.disk.store import Store
from store.mail.compose.identity import is_to_be_encrypted, is_to_be_signed
from store.mail.compose.letter import Letter
from store.mail.compose.source import what_is_lost
from store.producer.drafts import StaleDraft
from store.producer.senders import sending_account
from store.producer.sending import Sealed, Sending
from store.producer.staging import PLAIN, Options, Staged
from store.reader.drafts import Draft
from store.terms import DraftId, MessageId, Origin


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

    def seal(self, at: float | None = None) -> Sealed | None:
        """Signs and encrypts `letter`, if it is to be. It needs no transaction, and may raise Locked or MissingKeys."""
        draft = self.draft or Draft(DraftId(0), self.account, 0, self.letter)
        return Sending(self.store, self._origin).seal(replace(draft, letter=self.letter), at)

    def send(self, at: float | None = None, options: Options = PLAIN, sealed: Sealed | None = None) -> Staged:
        """Sends `letter`, which is sealed first if need be. Raises StaleDraft if its draft has moved on."""
        sending = Sending(self.store, self._origin)
        if self.draft:
            return sending.send(self.draft.id, self.draft.revision, at, options, sealed=sealed or self.seal(at))
        return sending.send_letter(self.account, self.letter, self.answers, at, options, sealed)

    def protection(self, letter: Letter) -> str:
        """In words, such as "signed", or "" if it has none."""
        account = self._settings(letter)
        words = {"encrypted": is_to_be_encrypted(account, letter), "signed": is_to_be_signed(account, letter)}
        return " and ".join(word for word, holds in words.items() if holds)

    def is_signed(self, letter: Letter) -> bool:
        """Whether the letter is to be signed."""
        return is_to_be_signed(self._settings(letter), letter)

    def is_secret(self, letter: Letter) -> bool:
        """Whether the letter is to be encrypted, so that none of it may be stored in clear."""
        return is_to_be_encrypted(self._settings(letter), letter)

    def require_own_key(self, letter: Letter) -> None:
        """Raises if the letter could not be saved as an encrypted draft. It is for before any text is written."""
        from store.crypto.protection import key_for_drafts  # Most letters need nothing of gpg.

        key_for_drafts(self._settings(letter), letter)

    def _settings(self, letter: Letter) -> Account:
        return sending_account(self.store, letter.sender, usual=self.account).settings

    def discard(self) -> None:
        """Raises StaleDraft if the draft has moved on, since it then holds text that was not seen here."""
        if self.draft:
            Sending(self.store, self._origin).discard(self.draft.id, self.draft.revision)
