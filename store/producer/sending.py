"""Puts mail in the outbox. Whatever it starts as, it becomes frozen bytes, mostly with a draft, and takes one path."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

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
from store.mail.compose.identity import is_to_be_encrypted, is_to_be_signed
from store.mail.compose.letter import AS_WRITTEN, Envelope, Letter, Outgoing
from store.mail.text import clean_line
from store.producer.draft_copies import LeftDrafts
from store.producer.drafts import Drafts, StaleDraft
from store.producer.senders import sending_account
from store.producer.staging import PLAIN, Options, Staged
from store.reader.drafts import Draft, DraftReader
from store.reader.reader import Reader
from store.terms import AccountId, DraftId, KnownAccount, MessageId, Role

# Keys are stored with a hash of these, so what joins them must not change the hash of a letter that lacks it.
_ASKED = ("sender", "to", "cc", "bcc", "subject", "body", "enclosures", "in_reply_to", "references", "markdown")


class Sealed(NamedTuple):
    """A letter that is signed or encrypted, and ready to be queued."""

    draft: Draft  # Its id is 0 if it is not stored.
    outgoing: Outgoing


class Choice(NamedTuple):
    """What a person says of a draft's protection as they send it. None leaves it as the draft has it."""

    sign: bool | None = None
    encrypt: bool | None = None
    accepted: tuple[str, ...] | None = None

    def made(self, letter: Letter) -> Letter:
        return replace(letter, **{name: value for name, value in self._asdict().items() if value is not None})


AS_SAVED = Choice()


class Sending(Drafts):
    """Sealing may wait for a passphrase, so it is done before the transaction that queues the mail."""

    def seal(self, draft: Draft, at: float | None, copy: MessageId | None = None) -> Sealed | None:
        """None for a letter that is neither signed nor encrypted. `copy` is for one that is only in Drafts."""
        letter, account = draft.letter, self._store.only(draft.account)
        account = account if letter.source else sending_account(self._store, letter.sender, usual=account.name)
        if not _is_protected(account, letter):
            return None
        from store.crypto.sealing import seal  # Most mail needs nothing of gpg.

        self._require_smtp(account)
        if stored := drafts.get(self._db, draft.id):
            copy = _uploaded_copy(stored, account.id)
        return Sealed(draft, seal(account.settings, letter, self._outgoing(letter, account.id, copy, at)))

    def send(
        self,
        draft: DraftId,
        revision: int | None,
        at: float | None = None,
        options: Options = PLAIN,
        choice: Choice = AS_SAVED,
        sealed: Sealed | None = None,
    ) -> Staged:
        """Freezes this revision, or with None the newest. It leaves no earlier than `at`."""
        request = ("send", draft, revision, options.typed_time, *_asked(choice))
        if first := self._repeated(request, options):
            return first
        if sealed is None and (stored := drafts.get(self._db, draft)) and not (stored.is_sending or stored.discarded):
            sealed = self.seal(_chosen(DraftReader(self._store).get(draft), choice), at)
        return self._stage(request, options, lambda: self._freeze(draft, revision, at, options, choice, sealed))

    def send_message(
        self, message: MessageId, revision: int | None, at: float | None, options: Options, choice: Choice = AS_SAVED
    ) -> Staged:
        """Like `send`, for a message in the Drafts folder. Only a send that is staged makes a draft of it."""
        reader, draft = DraftReader(self._store), drafts.behind(self._db, message)
        with suppress(ShepError):  # Format 1 stored the key under the draft.
            if draft and (first := self._repeated(("send", draft, revision, options.typed_time), options)):
                return first
        request = ("send message", message, revision, options.typed_time, *_asked(choice))
        if first := self._repeated(request, options):
            return first
        sealed = self.seal(_chosen(reader.get(draft) if draft else reader.preview(message), choice), at, message)

        def plan() -> Plan:
            return self._freeze(self.behind_message(message), revision, at, options, choice, sealed)

        return self._stage(request, options, plan)

    def send_letter(
        self,
        account: str | None,
        letter: Letter,
        answers: MessageId | None = None,
        at: float | None = None,
        options: Options = PLAIN,
        sealed: Sealed | None = None,
    ) -> Staged:
        """Sends a letter that was never saved."""
        owner = sending_account(self._store, letter.sender, usual=self._store.only(account).name)
        self._require_smtp(owner)  # One without it may have no address either, which is the lesser news.
        typed = {name: getattr(letter, name) for name in (*_ASKED, *["headers"] * bool(letter.headers))}
        typed |= {"references": ()} if letter.forwards else {}
        request = ("send", owner.id, typed, options.typed_time or at, *_asked(Choice(letter.sign, letter.encrypt)))
        if first := self._repeated(request, options):
            return first
        sealed = sealed or self.seal(Draft(DraftId(0), owner.name, 0, letter), at)
        outgoing = sealed.outgoing if sealed else self._build(letter, at)

        def plan() -> Plan:
            draft = drafts.add(self._db, owner.id, answers)
            self._write(draft, owner, letter)
            return self._plan(draft, outgoing, at, letter)

        return self._stage(request, options, plan)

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

    def _repeated(self, request: object, options: Options) -> Staged | None:
        """The first result under its key, for which no secret key is needed."""
        with self._db.read():
            return self._first_result(request, options)

    def _freeze(
        self,
        draft: DraftId,
        revision: int | None,
        at: float | None,
        options: Options,
        choice: Choice,
        sealed: Sealed | None,
    ) -> Plan:
        stored = self._claim(draft, revision)
        self._copy(draft).refuse_if_left()
        letter = sealed.draft.letter if sealed else choice.made(DraftReader(self._store).get(draft).letter)
        account = self._store.accounts[stored.account] if letter.source else self._follow_sender(stored, letter)
        if sealed.draft.revision != stored.revision if sealed else _is_protected(account, letter):
            raise StaleDraft(f"Draft d{draft} was changed while it was being sent. Nothing was sent.")
        copy = _uploaded_copy(stored, account.id)
        outgoing = sealed.outgoing if sealed else self._outgoing(letter, account.id, copy, at)
        if choice != AS_SAVED:  # So that it still holds if the send is undone.
            self._write(draft, account, letter)
        return self._plan(draft, outgoing, at, letter, timed=options.typed_time is not None)

    def _outgoing(self, letter: Letter, account: AccountId, copy: MessageId | None, at: float | None) -> Outgoing:
        # A text that is on the server gets the same Message-ID on every device, so that each can find the others' send.
        # It is not the copy's own, which some programs take from the mail that the draft was made from.
        uploaded = messages.one(self._db, copy)
        digest = uploaded and messages.digest_at_hand(self._db, uploaded)
        outgoing = self._build(letter, at, hashlib.sha256(digest).hexdigest()[:32] if digest else None)
        if sent := messages.with_message_ids(self._db, account, [outgoing.message_id]):
            if not find_rows.has_send(self._db, outgoing.message_id):
                raise LeftDrafts(
                    f"Another device has sent this draft already, as message {sent[0].id}. Change it to send it again."
                )
            return self._build(letter, at)  # A deliberate resend. Recipients would drop a repeated Message-ID.
        return outgoing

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
        # These wait for the first, so that a refusal of that leaves a draft of which nothing has gone out.
        for address, wire in outgoing.blind:
            blind = replace(send, recipients=(address,))
            rows.append(NewRow(account.id, blind, after_index=0, not_before=at, body=wire))
        if account.settings.sent_copy != "never":
            sent = folders.in_view(self._store).with_role(account.id, Role.SENT)
            filing = FileSent(sent.id if sent else None, flags.SEEN, outgoing.sender, subject)
            rows.append(NewRow(account.id, filing, after_index=0, body=outgoing.copy))
        return rows


def _is_protected(account: KnownAccount, letter: Letter) -> bool:
    return is_to_be_signed(account.settings, letter) or is_to_be_encrypted(account.settings, letter)


def _chosen(draft: Draft, choice: Choice) -> Draft:
    return replace(draft, letter=choice.made(draft.letter))


def _asked(choice: Choice) -> list[bool | None]:
    """What it adds to the request that a key is stored with."""
    return [choice.sign, choice.encrypt] if choice.sign or choice.encrypt else []


def _uploaded_copy(draft: drafts.Stored, account: AccountId) -> MessageId | None:
    return draft.message if draft.is_uploaded and draft.account == account else None
