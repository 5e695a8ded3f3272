"""Saves, reopens and discards drafts."""

import time

from msgspec.structs import replace

from store.actions import states
from store.actions.kinds.save_draft import SaveDraft
from store.actions.kinds.send import Send
from store.crypto.opening import is_encrypted
from store.disk import drafts, find_rows, queue, unscrubbed
from store.errors import ShepError
from store.mail.compose.identity import is_to_be_encrypted
from store.mail.compose.letter import Letter
from store.mail.compose.payload import HIDDEN_SUBJECT
from store.mail.compose.reopening import from_message
from store.mail.incoming import loaded
from store.producer.draft_copies import TYPING_PAUSE_SECONDS, DraftCopy, upload_returned
from store.producer.senders import sending_account
from store.producer.staging import Stager
from store.reader.drafts import Draft, DraftReader
from store.reader.reader import Reader
from store.terms import DraftId, KnownAccount, MessageId, RowId, State


class StaleDraft(ShepError):
    """The draft has moved on. The caller still has its own text, and can save that as a new draft."""


class Drafts(Stager):
    def create(
        self, account: str | None, letter: Letter, answers: MessageId | None = None, typing: bool = False
    ) -> Draft:
        """`answers` is the message that is marked answered or forwarded once this is sent."""
        with self._db.write():
            return self.save(drafts.add(self._db, self._store.only(account).id, answers), 0, letter, typing)

    def save(self, draft: DraftId, revision: int, letter: Letter, typing: bool = False) -> Draft:
        """Overwrites `revision`, and returns the new one. A From of another account moves the draft there."""
        with self._db.write():
            stored = self._claim(draft, revision)
            account = self._follow_sender(stored, letter)
            was_clear = self._write(draft, account, letter)
            self._copy(draft).upload(time.time() + TYPING_PAUSE_SECONDS if typing and not was_clear else None)
            return Draft(draft, account.name, revision + 1, letter, stored.answers)

    def open_message(self, message: MessageId) -> Draft:
        """The draft behind a message in the Drafts folder, which may have been written elsewhere."""
        with self._db.write():
            return self.reopen(self.behind_message(message))

    def behind_message(self, message: MessageId) -> DraftId:
        """Like `open_message`, but a queued send of the draft stays queued."""
        with self._db.write():
            if (draft := drafts.behind(self._db, message)) is None:
                name, raw = DraftReader(self._store).in_drafts_folder(message)
                draft = drafts.add(self._db, self._store.only(name).id)
                if is_encrypted(raw):
                    entry = Reader(self._store).message(message)
                    drafts.write_sealed(self._db, draft, loaded(raw, " for a draft"), entry.subject, entry.to_names)
                else:
                    drafts.write(self._db, draft, from_message(raw))
                drafts.note_copy(self._db, draft, message, 1)
            return draft

    def reopen(self, draft: DraftId, revision: int | None = None) -> Draft:
        """For editing, after `take_back`."""
        with self._db.write():
            self.take_back(draft, revision)
            return DraftReader(self._store).get(draft)

    def take_back(self, draft: DraftId, revision: int | None = None) -> None:
        """A send of it that is queued, refused or undone ends for good."""
        with self._db.write():
            waiting = find_rows.on_draft(self._db, draft, states.UNSTARTED)
            queue.abandon(self._db, [row for row in waiting if row.action.reaches_others], State.CANCELLED)
            self._claim(draft, revision)
            upload_returned(self._store, self._origin)

    def withdraw(self, send: RowId) -> None:
        """Ends a send that has no draft to reopen, as a bounce has none."""
        with self._db.write():
            waiting = [
                row for row in find_rows.by_id(self._db, [send]) if row.state in (*states.UNSTARTED, State.FAILED)
            ]
            if not waiting:
                raise ShepError("It has left, or may have.")
            queue.abandon(self._db, waiting, State.CANCELLED)

    def discard(self, draft: DraftId, revision: int | None = None) -> None:
        """For good, with its copy on the server. With `revision`, a draft that has moved on is refused."""
        with self._db.write():
            self._claim(draft, revision)
            drafts.discard(self._db, draft)
            self._copy(draft).remove("Discard a draft")
            unscrubbed.note(self._db, words=any(row.attempts for row in find_rows.on_draft(self._db, draft)))

    def _write(self, draft: DraftId, account: KnownAccount, letter: Letter) -> bool:
        """Makes a new revision. Returns whether that is the first to be encrypted, after one that was not."""
        if not is_to_be_encrypted(account.settings, letter):
            drafts.write(self._db, draft, letter)
            return False
        from store.crypto.letters import sealed_draft  # Most drafts need nothing of gpg.

        was_clear, recipients = drafts.has_clear_text(self._db, draft), letter.to or letter.cc or letter.bcc
        drafts.write_sealed(self._db, draft, sealed_draft(account.settings, letter), HIDDEN_SUBJECT, recipients)
        if was_clear:
            saves = self._copy(draft).rows(SaveDraft, *State)
            for row in saves:
                queue.rewrite(self._db, row, replace(row.action_as(SaveDraft), subject=HIDDEN_SUBJECT))
            unscrubbed.note(self._db, words=any(row.attempts for row in saves))
        return was_clear

    def _follow_sender(self, draft: drafts.Stored, letter: Letter) -> KnownAccount:
        """Moves the draft to the account that its From belongs to, and returns that."""
        owner = sending_account(self._store, letter.sender, usual=self._store.accounts[draft.account].name)
        if owner.id != draft.account:
            self._copy(draft.id).leave_for(owner.id)
        return owner

    def _copy(self, draft: DraftId) -> DraftCopy:
        return DraftCopy(self._store, self._origin, draft)

    def _claim(self, draft: DraftId, revision: int | None) -> drafts.Stored:
        """Checks that the draft can be changed, and makes sure that no earlier send of it can come back."""
        stored = drafts.get(self._db, draft)
        if stored is None or stored.discarded or stored.account not in self._store.accounts:
            raise StaleDraft(f"There is no draft d{draft}: it was sent or discarded.")
        if stored.is_sending:
            raise StaleDraft(f"Draft d{draft} is in the outbox or has been sent. `shep queue list` shows the outbox.")
        if revision not in (None, stored.revision):
            raise StaleDraft(f"Draft d{draft} has changed: it is at revision {stored.revision}, not {revision}.")
        copy = self._copy(draft)
        queue.abandon(self._db, copy.rows(Send, State.FAILED), State.CANCELLED)
        copy.call_off_removal()
        drafts.end_sends(self._db, draft)
        return stored
