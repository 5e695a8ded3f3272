"""Drafts, and handing them to the outbox."""

import hashlib
import time

import msgspec

from store.actions import flags, states
from store.actions.kinds import Create, Send, SetFlags
from store.actions.row import NewRow
from store.disk import queue, threads, unscrubbed
from store.disk.accounts import Account
from store.disk.folders import Folders
from store.disk.sql import state_in
from store.errors import BadConfig, ShepError, UsageError
from store.mail.compose.letter import Letter, Outgoing
from store.mail.text import clean_line
from store.producer.decisions import PLAIN, Decider, Options, Plan, Staged
from store.producer.draft_copies import DraftCopy
from store.reader.drafts import HAS_LEFT_DRAFTS, IS_SENDING, Bulk, Draft, DraftReader

TYPING_PAUSE_SECONDS = 15
"""While a draft is being typed, its upload waits for a pause this long."""


class StaleDraft(ShepError):
    """The draft has moved on. The caller still has its own text, and can save that as a new draft."""


class LeftDrafts(ShepError):
    """The draft's copy has left the Drafts folder, so its text may be out of date, or sent already."""


class Drafts(Decider):
    def create(self, account: str | None, letter: Letter, answers: int | None = None, typing: bool = False) -> Draft:
        """`answers` is the message that gets the answered flag once this is sent."""
        with self._db.write():
            draft = self._insert(self._store.only(account), answers=answers)
            return self.save(draft, 0, letter, typing)

    def save(self, draft: int, revision: int, letter: Letter, typing: bool = False) -> Draft:
        """Overwrites `revision`, and returns the new one. A From of another account moves the draft there."""
        with self._db.write():
            account = self._follow_sender(self._claim(draft, revision), draft, letter)
            self._write(draft, letter)
            self._copy(draft).upload(time.time() + TYPING_PAUSE_SECONDS if typing else None)
            answers = self._db.value("SELECT answers FROM draft WHERE id = ?", draft)
            return Draft(draft, account.name, revision + 1, letter, answers)

    def open_message(self, message: int) -> Draft:
        """The draft behind a message in the Drafts folder, which may have been written elsewhere."""
        with self._db.write():
            return self.reopen(self.behind_message(message))

    def behind_message(self, message: int) -> int:
        """Like `open_message`, but a queued send of the draft stays queued."""
        reader = DraftReader(self._store)
        with self._db.write():
            draft = reader.behind(message)
            if draft is None:
                found = reader.preview(message)
                draft = self._insert(self._store.only(found.account), message=message)
                self._write(draft, found.letter)
                self._db.run("UPDATE draft SET uploaded_revision = revision WHERE id = ?", draft)
            return draft

    def reopen(self, draft: int, revision: int | None = None) -> Draft:
        """For editing. A send of it that is queued, refused or undone ends for good."""
        with self._db.write():
            waiting = f"draft = ? AND kind = 'send' AND +{state_in((states.HELD, states.QUEUED))}"
            queue.abandon(self._db, queue.load(self._db, waiting, draft), states.CANCELLED)
            self._claim(draft, revision)
            self.upload_returned()
            return DraftReader(self._store).get(draft)

    def upload_returned(self) -> None:
        """Stages an upload of each draft that came back from the outbox, if the server lacks its text."""
        reader = DraftReader(self._store)
        if not reader.returned():
            return
        with self._db.write():
            for draft in reader.returned():
                self._copy(draft).call_off_removal()
            for draft in reader.returned():
                copy = self._copy(draft)
                copy.upload()
                copy.remove_if_retried()

    def discard(self, draft: int, revision: int | None = None) -> None:
        """For good, with its copy on the server. With `revision`, a draft that has moved on is refused."""
        with self._db.write():
            self._claim(draft, revision)
            self._db.run("UPDATE draft SET discarded = 1 WHERE id = ?", draft)
            self._copy(draft).remove("Discard a draft")
            uploaded = self._db.value("SELECT 1 FROM queue WHERE draft = ? AND attempts", draft)
            unscrubbed.note(self._db, words=bool(uploaded))

    def send(self, draft: int, revision: int | None, at: float | None = None, options: Options = PLAIN) -> Staged:
        """Freezes this revision, or with None the newest. It leaves no earlier than `at`."""
        request = ("send", draft, revision, options.typed_time)
        return self._decide(request, options, lambda: self._plan_draft(draft, revision, at, options))

    def send_message(self, message: int, revision: int | None, at: float | None, options: Options) -> Staged:
        """Like `send`, for a message in the Drafts folder. Only a send that is staged makes a draft of it."""

        def plan() -> Plan:
            return self._plan_draft(self.behind_message(message), revision, at, options)

        return self._decide(("send message", message, revision, options.typed_time), options, plan)

    def removal_for_redo(self, send: NewRow) -> list[NewRow]:
        """For a send that is being redone: the row that removes the copy that its draft has now."""
        assert send.draft is not None
        self._refuse_if_left(send.draft)
        copy = self._copy(send.draft)
        copy.call_off_removal()
        return copy.removal_for_send(send.not_before)

    def send_letter(
        self,
        account: str | None,
        letter: Letter,
        answers: int | None = None,
        at: float | None = None,
        options: Options = PLAIN,
    ) -> Staged:
        """Sends a letter that was never saved."""
        from store.mail.compose.build import build

        owner, outgoing = self._store.only(account), build(letter, at)

        def plan() -> Plan:
            draft = self._insert(owner, answers=answers)
            self._write(draft, letter)
            return self._plan_send(owner, draft, outgoing, at)

        typed = {name: value for name, value in msgspec.structs.asdict(letter).items() if name != "source"}
        return self._decide(("send", owner.id, typed, options.typed_time or at), options, plan)

    def send_bytes(
        self,
        data: bytes,
        account: str | None = None,
        *,
        sender: str | None = None,
        recipients: tuple[str, ...] = (),
        header_recipients: bool = True,
        at: float | None = None,
        options: Options = PLAIN,
    ) -> Staged:
        """Sends a finished message. Without `account`, its sender picks one."""
        from store.mail.compose.build import freeze, sender_of

        owner = self._store.only(account) if account else self.account_for(sender or "", sender_of(data))
        outgoing = freeze(
            data,
            sender=sender,
            recipients=recipients,
            header_recipients=header_recipients,
            default_sender=owner.settings.address,
            now=at,
        )

        def plan() -> Plan:
            draft = self._insert(owner, subject=outgoing.subject, recipients=", ".join(outgoing.recipients))
            self._db.run("UPDATE draft_bulk SET data = ? WHERE draft = ?", outgoing.copy, draft)
            return self._plan_send(owner, draft, outgoing, at)

        return self._decide(("send", owner.id, data, sender, recipients, options.typed_time or at), options, plan)

    def account_for(self, *senders: str) -> Account:
        """The account that owns one of the addresses. With no address at all, as from cron, the first that can send."""
        from store.mail.compose.identity import owns

        accounts = self._store.named(None)
        senders = tuple(sender for sender in senders if "@" in sender)
        for sender in senders:
            for account in accounts:
                if owns(account.settings, sender):
                    return account
        sending = [account for account in accounts if account.settings.smtp] or accounts
        if senders and len(sending) > 1:
            raise UsageError(f"No account has the address {senders[0]}. Add it to one's `aliases`, or use --account.")
        return sending[0]

    def writing_account(self, sender: str | None) -> Account:
        """The account for a new letter: the one that owns `sender`, as typed, else the only one that can send."""
        from store.mail.compose.addresses import split_entry

        if sender and (mailbox := split_entry(sender)) and "@" in mailbox.address:
            return self.account_for(mailbox.address)
        sending = [account for account in self._store.named(None) if account.settings.smtp]
        return sending[0] if len(sending) == 1 else self._store.only(None)

    def account_of(self, letter: Letter, usual: str) -> str:
        """`usual`, unless the letter's From was changed to an address that only another account owns."""
        from store.mail.compose.addresses import split_entry
        from store.mail.compose.identity import owns

        mailbox = split_entry(letter.sender)
        owners = [each.name for each in self._store.named(None) if mailbox and owns(each.settings, mailbox.address)]
        return owners[0] if owners and usual not in owners else usual

    def _follow_sender(self, account: Account, draft: int, letter: Letter) -> Account:
        """Moves the draft to the account that its From belongs to, and returns that."""
        owner = self._store.only(self.account_of(letter, account.name))
        if owner.id != account.id:
            self._copy(draft).leave_for(owner.id)
        return owner

    def _plan_draft(self, draft: int, revision: int | None, at: float | None, options: Options) -> Plan:
        from store.mail.compose.build import build

        account = self._claim(draft, revision)
        self._refuse_if_left(draft)
        letter = DraftReader(self._store).get(draft).letter
        if not letter.source:
            account = self._follow_sender(account, draft, letter)
        outgoing = build(letter, at, unique=self._shared_id(draft))
        if sent := threads.with_message_ids(self._db, account.id, [outgoing.message_id]):
            sql = "SELECT 1 FROM queue WHERE kind = 'send' AND json_extract(payload, '$.message_id') = ?"
            if not self._db.value(sql, outgoing.message_id):
                raise LeftDrafts(
                    f"Another device has sent this draft already, as message {sent[0]}. Change it to send it again."
                )
            outgoing = build(letter, at)  # A deliberate resend. Recipients would drop a repeated Message-ID.
        return self._plan_send(account, draft, outgoing, at, timed=options.typed_time is not None)

    def _shared_id(self, draft: int) -> str | None:
        """For a text that is on the server: the same on every device, so that each can find the others' send.

        It is not the copy's own Message-ID, which some programs take from the mail that the draft was made from.
        """
        uploaded = "SELECT message FROM draft WHERE id = ? AND uploaded_revision = revision"
        digest = self._db.value(f"SELECT digest FROM message WHERE id = ({uploaded})", draft)
        return hashlib.sha256(digest).hexdigest()[:32] if digest else None

    def _refuse_if_left(self, draft: int) -> None:
        sql = f"SELECT revision != uploaded_revision FROM draft d WHERE id = ? AND {HAS_LEFT_DRAFTS}"
        for has_newer_text in self._db.column(sql, draft):
            remedy = (
                "Your newer text is kept, and can be sent once a sync has put it in Drafts."
                if has_newer_text
                else f"`shep draft show d{draft}` prints the text here, and changing it with `shep draft edit "
                f"d{draft}` makes it a draft again."
            )
            raise LeftDrafts(
                f"Draft d{draft} has left the Drafts folder: another device may have changed, sent or deleted it. "
                f"Nothing was sent. Look in Drafts and Sent. {remedy}"
            )

    def _plan_send(
        self, account: Account, draft: int, outgoing: Outgoing, at: float | None, timed: bool = False
    ) -> Plan:
        if account.settings.smtp is None:
            raise BadConfig(f"The account {account.name} cannot send: it has no `smtp` in {self._store.config.path}.")
        subject = clean_line(outgoing.subject)
        send = Send(outgoing.sender, outgoing.recipients, outgoing.message_id, subject)
        filing = Create(
            self._role_folder(account, "sent"),
            role="sent",
            flags=flags.SEEN,
            sender=outgoing.sender,
            subject=subject,
            sent_message_id=outgoing.message_id,
        )
        following = [] if account.settings.sent_copy == "never" else [NewRow(account.id, filing, body=outgoing.copy)]
        for answered, owner in self._db.rows(
            "SELECT m.id, m.account FROM draft d JOIN message m ON m.id = d.answers "
            "WHERE d.id = ? AND m.gone_at IS NULL",
            draft,
        ):
            following.append(NewRow(owner, SetFlags(add=(flags.ANSWERED,)), answered))
        for row in following:
            row.after_index = 0
        following += self._copy(draft).removal_for_send(at, timed)
        first = NewRow(account.id, send, draft=draft, not_before=at, body=outgoing.wire)
        return Plan(f"Send “{subject or '(no subject)'}”", 1, [first, *following])

    def _copy(self, draft: int) -> DraftCopy:
        return DraftCopy(self._store, self._origin, draft)

    def _role_folder(self, account: Account, role: str) -> int | None:
        folder = Folders(self._store).with_role(account.id, role)
        return folder.id if folder else None

    def _insert(
        self,
        account: Account,
        answers: int | None = None,
        message: int | None = None,
        subject: str = "",
        recipients: str = "",
    ) -> int:
        draft = self._db.value(
            "INSERT INTO draft (account, revision, answers, message, updated_at, subject, recipients) "
            "VALUES (?, 0, ?, ?, ?, ?, ?) RETURNING id",
            account.id,
            answers,
            message,
            time.time(),
            clean_line(subject),
            recipients,
        )
        self._db.run("INSERT INTO draft_bulk (draft, data) VALUES (?, x'')", draft)
        return int(draft)

    def _write(self, draft: int, letter: Letter) -> None:
        self._db.run(
            "UPDATE draft SET revision = revision + 1, updated_at = ?, subject = ?, recipients = ?, letter = ? "
            "WHERE id = ?",
            time.time(),
            clean_line(letter.subject),
            clean_line(letter.to or letter.cc or letter.bcc),
            msgspec.msgpack.encode(msgspec.structs.replace(letter, enclosures=(), source=b"")),
            draft,
        )
        bulk = msgspec.msgpack.encode(Bulk(letter.enclosures, letter.source) if letter.source else letter.enclosures)
        self._db.run("UPDATE draft_bulk SET data = ?1 WHERE draft = ?2 AND data != ?1", bulk, draft)

    def _claim(self, draft: int, revision: int | None) -> Account:
        """Checks that the draft can be changed, and makes sure that no earlier send of it can come back."""
        found = self._db.rows(f"SELECT account, revision, discarded, {IS_SENDING} FROM draft d WHERE id = ?", draft)
        if not found or found[0][2] or found[0][0] not in self._store.accounts:
            raise StaleDraft(f"There is no draft d{draft}: it was sent or discarded.")
        account, current, _, sending = found[0]
        if sending:
            raise StaleDraft(f"Draft d{draft} is in the outbox or has been sent. `shep queue list` shows the outbox.")
        if revision is not None and revision != current:
            raise StaleDraft(f"Draft d{draft} has changed: it is at revision {current}, not {revision}.")
        refused = queue.load(self._db, f"draft = ? AND kind = 'send' AND +state = '{states.FAILED}'", draft)
        queue.abandon(self._db, refused, states.CANCELLED)
        self._copy(draft).call_off_removal()
        self._db.run(
            "DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE decision IN "
            "(SELECT decision FROM queue WHERE draft = ? AND kind = 'send'))",
            draft,
        )
        return self._store.accounts[account]
