"""A letter being written, and its draft in the store. It outlives its composer when it is set aside."""

from collections.abc import Callable
from typing import NamedTuple

from shep_tui.host import Host
from shep_tui.screens.ordered import explain
from store.errors import ShepError
from store.mail.compose.letter import Letter
from store.mail.compose.source import what_is_lost
from store.producer.drafts import Drafts, StaleDraft
from store.reader.drafts import Draft

FORKED = "This draft was changed, sent or discarded elsewhere, so your text is now a draft of its own."


class _Stored(NamedTuple):
    draft: Draft
    forked: bool


class Writing:
    """`letter` and `account` belong to the UI thread. `_draft` is changed by jobs on the writer alone, since one job
    cannot count on the callback of the one before it."""

    def __init__(
        self, host: Host, account: str, letter: Letter, answers: int | None = None, draft: Draft | None = None
    ) -> None:
        self.account, self.letter = account, letter
        self.place: tuple[str, tuple[int, int]] | None = None  # The focused field, and the cursor in the body.
        self.touched = False
        self.lost = ""  # What the edits have cost of another program's draft.
        self._host, self.answers, self._draft = host, answers, draft

    @classmethod
    def of(cls, host: Host, draft: Draft) -> "Writing":
        return cls(host, draft.account, draft.letter, draft.answers, draft)

    @property
    def draft_id(self) -> int | None:
        return self._draft.id if self._draft else None

    def save(self, *, typing: bool, then: Callable[[], None], failed: Callable[[str], None]) -> None:
        account, letter = self.account, self.letter

        def job() -> tuple[bool, str]:
            self._draft, forked = self._store(account, letter, typing)
            return forked, what_is_lost(letter) or ""

        def saved(result: tuple[bool, str]) -> None:
            forked, self.lost = result
            if forked:
                self._host.tell(FORKED, error=True)
            then()

        self._host.write(job, saved, lambda error: failed(explain(error)))

    def send(self, at: float, then: Callable[[], None], failed: Callable[[str], None]) -> None:
        """Saving is a job of its own, so that a letter which cannot be sent is still saved."""
        account, letter, touched = self.account, self.letter, self.touched
        obstacle = "The draft could not be saved, so it was not sent." if touched else None

        def save() -> None:
            nonlocal obstacle
            self._draft, forked = self._store(account, letter, typing=True)
            obstacle = f"{FORKED} Look in the Outbox before you send it." if forked else None

        def send() -> None:
            drafts = Drafts(self._host.store, "app")
            if obstacle:
                raise ShepError(obstacle)
            if self._draft:
                drafts.send(self._draft.id, self._draft.revision, at)
            else:
                drafts.send_letter(account, letter, self.answers, at)

        def refused(error: Exception) -> None:
            self.touched |= isinstance(error, StaleDraft)  # The next save keeps this text apart.
            failed(explain(error))

        if touched:
            self._host.write(save)
        self._host.write(send, lambda _: then(), refused)

    def discard(self) -> None:
        def job() -> None:
            if self._draft and not self._retire(self._draft):
                raise ShepError("The draft was changed, sent or discarded elsewhere, so it was left as it is there.")

        self._host.write(job)

    def _store(self, account: str, letter: Letter, typing: bool) -> _Stored:
        drafts, known = Drafts(self._host.store, "app"), self._draft
        stale = False
        if known:
            try:
                return _Stored(drafts.save(known.id, known.revision, letter, typing), False)
            except StaleDraft:
                stale = True
        return _Stored(drafts.create(account, letter, self.answers, typing), stale)

    def _retire(self, draft: Draft) -> bool:
        """Only this revision goes: a newer one holds text that was not seen here."""
        try:
            Drafts(self._host.store, "app").discard(draft.id, draft.revision)
        except StaleDraft:
            return False
        return True
