"""Puts mail in the outbox. Whatever it starts as, it becomes frozen bytes, mostly with a draft, and takes one path."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from store.actions import flags
from store.actions.action import NewRow
from store.actions.intents.base import Plan
from store.actions.kinds.file_sent import FileSent
from store.actions.kinds.send import Send
from store.actions.kinds.set_flags import MARK_ANSWERED, MARK_FORWARDED
from store.disk import drafts, find_rows, folders, messages
from store.errors import BadConfig, ShepError
from store.mail.compose.bounce import bounce
from store.mail.compose.build import build
from store.mail.compose.finished import freeze, sender_of
from store.mail.compose.letter import AS_WRITTEN, Envelope, Letter, Outgoing
from store.mail.text import clean_line
from store.producer.draft_copies import LeftDrafts
from store.producer.drafts import Drafts
from store.producer.senders import sending_account
from store.producer.staging import PLAIN, Options, Staged
from store.reader.drafts import DraftReader
from store.reader.reader import Reader
from store.terms import DraftId, KnownAccount, MessageId, Role

# Keys are stored with a hash of these, so what joins them must not change the hash of a letter that lacks it.
_ASKED = ("sender", "to", "cc", "bcc", "subject", "body", "enclosures", "in_reply_to", "references", "markdown")


class Sending(Drafts):
    def send(self, draft: DraftId, revision: int | None, at: float | None = None, options: Options = PLAIN) -> Staged:
        """Freezes this revision, or with None the newest. It leaves no earlier than `at`."""
        request = ("send", draft, revision, options.typed_time)
        return self._stage(request, options, lambda: self._freeze(draft, revision, at, options))

    def send_message(self, message: MessageId, revision: int | None, at: float | None, options: Options) -> Staged:
        """Like `send`, for a message in the Drafts folder. Only a send that is staged makes a draft of it."""
        if options.key is not None and (draft := drafts.behind(self._db, message)):
            with suppress(ShepError), self._db.read():  # Format 1 stored the key under the draft.
                if first := self._first_result(("send", draft, revision, options.typed_time), options):
                    return first
        request = ("send message", message, revision, options.typed_time)
        return self._stage(request, options, lambda: self._freeze(self.behind_message(message), revision, at, options))

    def send_letter(
        self,
        account: str | None,
        letter: Letter,
        answers: MessageId | None = None,
        at: float | None = None,
        options: Options = PLAIN,
    ) -> Staged:
        """Sends a letter that was never saved."""
        owner = sending_account(self._store, letter.sender, usual=self._store.only(account).name)
        self._require_smtp(owner)  # One without it may have no address either, which is the lesser news.
        outgoing = self._build(letter, at)

        def plan() -> Plan:
            draft = drafts.add(self._db, owner.id, answers)
            drafts.write(self._db, draft, letter)
            return self._plan(draft, outgoing, at, letter)

        typed = {name: getattr(letter, name) for name in (*_ASKED, *["headers"] * bool(letter.headers))}
        typed |= {"references": ()} if letter.forwards else {}
        return self._stage(("send", owner.id, typed, options.typed_time or at), options, plan)

    def send_bytes(
        self, data: bytes, envelope: Envelope = AS_WRITTEN, at: float | None = None, options: Options = PLAIN
    ) -> Staged:
        """Sends a finished message."""
        sender, recipients, account = envelope.sender, envelope.recipients, envelope.account
        owner = self._store.only(account) if account else sending_account(self._store, sender, sender_of(data))
        outgoing = freeze(data, owner.settings.address, envelope, at)

        def plan() -> Plan:
            draft = drafts.add(self._db, owner.id)
            drafts.write_bytes(self._db, draft, outgoing.copy, outgoing.subject, ", ".join(outgoing.recipients))
            return self._plan(draft, outgoing, at)

        return self._stage(("send", owner.id, data, sender, recipients, options.typed_time or at), options, plan)

    def bounce(
        self, message: MessageId, to: Sequence[str], sender: str = "", at: float | None = None, options: Options = PLAIN
    ) -> Staged:
        """Passes a message on unchanged. It has no draft, which would be its author's, to the same people."""
        reader = Reader(self._store)
        owner = sending_account(self._store, sender, usual=reader.message(message).folder.account)
        outgoing = bounce(reader.raw(message), owner.settings, to, sender, at)
        label = f"Bounce “{clean_line(outgoing.subject) or '(no subject)'}”"
        request = ("bounce", message, to, sender, options.typed_time or at)
        return self._stage(request, options, lambda: Plan(label, 1, self.mail_rows(owner, outgoing, at, None)))

    def _build(self, letter: Letter, at: float | None, unique: str | None = None) -> Outgoing:
        return build(letter, at, wrap=self._store.config.compose.wrap, unique=unique)

    def _freeze(self, draft: DraftId, revision: int | None, at: float | None, options: Options) -> Plan:
        stored = self._claim(draft, revision)
        self._copy(draft).refuse_if_left()
        letter = DraftReader(self._store).get(draft).letter
        account = stored.account if letter.source else self._follow_sender(stored, letter).id
        # A text that is on the server gets the same Message-ID on every device, so that each can find the others' send.
        # It is not the copy's own, which some programs take from the mail that the draft was made from.
        copy = messages.one(self._db, stored.message) if stored.is_uploaded and account == stored.account else None
        digest = copy and messages.digest_at_hand(self._db, copy)
        outgoing = self._build(letter, at, hashlib.sha256(digest).hexdigest()[:32] if digest else None)
        if sent := messages.with_message_ids(self._db, account, [outgoing.message_id]):
            if not find_rows.has_send(self._db, outgoing.message_id):
                raise LeftDrafts(
                    f"Another device has sent this draft already, as message {sent[0].id}. Change it to send it again."
                )
            outgoing = self._build(letter, at)  # A deliberate resend. Recipients would drop a repeated Message-ID.
        return self._plan(draft, outgoing, at, letter, timed=options.typed_time is not None)

    def _plan(
        self, draft: DraftId, outgoing: Outgoing, at: float | None, letter: Letter | None = None, timed: bool = False
    ) -> Plan:
        """The send and its Sent copy, the mark on what the letter answers, and the removal of the draft's copy."""
        stored = drafts.get(self._db, draft)
        assert stored is not None
        rows = self.mail_rows(self._store.accounts[stored.account], outgoing, at, draft)
        if letter and (answered := self._answered(stored, letter)) and answered.gone_at is None:
            mark = MARK_FORWARDED if letter.forwards else MARK_ANSWERED
            rows.append(NewRow(answered.account, mark, answered.id, after_index=0))
        rows += self._copy(draft).removal_for_send(at, timed)
        return Plan(f"Send “{clean_line(outgoing.subject) or '(no subject)'}”", 1, rows)

    def _answered(self, draft: drafts.Stored, letter: Letter) -> messages.Stored | None:
        """A draft from another device knows that only by its Message-ID."""
        named = letter.references[-1:] if letter.forwards else [letter.in_reply_to] * bool(letter.in_reply_to)
        if draft.answers is not None or not named:
            return messages.one(self._db, draft.answers)
        return next(iter(messages.with_message_ids(self._db, draft.account, named)), None)

    def _require_smtp(self, account: KnownAccount) -> None:
        if account.settings.smtp is None:
            raise BadConfig(f"The account {account.name} cannot send: it has no `smtp` in {self._store.config.path}.")

    def mail_rows(
        self, account: KnownAccount, outgoing: Outgoing, at: float | None, draft: DraftId | None
    ) -> list[NewRow]:
        self._require_smtp(account)
        subject = clean_line(outgoing.subject)
        send = Send(outgoing.sender, outgoing.recipients, outgoing.message_id, subject)
        rows = [NewRow(account.id, send, draft=draft, not_before=at, body=outgoing.wire)]
        if account.settings.sent_copy != "never":
            sent = folders.in_view(self._store).with_role(account.id, Role.SENT)
            filing = FileSent(sent.id if sent else None, flags.SEEN, outgoing.sender, subject)
            rows.append(NewRow(account.id, filing, after_index=0, body=outgoing.copy))
        return rows
