"""Drafts, and handing them to the outbox."""

import time

import msgspec

from store.actions import flags, states
from store.actions.kinds import Create, Remove, Send, SetFlags, Update
from store.actions.row import NewRow
from store.disk import queue
from store.disk.accounts import Account
from store.disk.folders import Folders
from store.disk.projection import viewed_places
from store.disk.sql import state_in
from store.errors import BadConfig, ShepError, UsageError
from store.mail.compose.letter import Letter, Outgoing
from store.mail.text import clean_line
from store.producer.decisions import PLAIN, Decider, Options, Plan, Staged
from store.reader.drafts import IS_SENDING, Draft, DraftReader
from store.reader.reader import Reader

TYPING_PAUSE_SECONDS = 15
"""While a draft is being typed, its upload waits for a pause this long."""


class StaleDraft(ShepError):
    """The draft has moved on. The caller still has its own text, and can save that as a new draft."""


class Drafts(Decider):
    def create(self, account: str | None, letter: Letter, answers: int | None = None, typing: bool = False) -> Draft:
        """`answers` is the message that gets the answered flag once this is sent."""
        with self._db.write():
            draft = self._insert(self._store.only(account), answers=answers)
            return self.save(draft, 0, letter, typing)

    def save(self, draft: int, revision: int, letter: Letter, typing: bool = False) -> Draft:
        """Overwrites `revision`, and returns the new one."""
        with self._db.write():
            account = self._claim(draft, revision)
            self._write(draft, letter)
            self._stage_upload(account, draft, letter, time.time() + TYPING_PAUSE_SECONDS if typing else None)
            answers = self._db.value("SELECT answers FROM draft WHERE id = ?", draft)
            return Draft(draft, account.name, revision + 1, letter, answers)

    def open_message(self, message: int) -> Draft:
        """The draft behind a message in the Drafts folder, which may have been written elsewhere."""
        with self._db.write():
            return self.reopen(self.behind_message(message))

    def behind_message(self, message: int) -> int:
        """Like `open_message`, but a queued send of the draft stays queued."""
        from store.mail.compose.start import from_message

        reader = Reader(self._store)
        with self._db.write():
            draft = self._db.value("SELECT max(id) FROM draft WHERE message = ? AND NOT discarded", message)
            if draft is None:
                entry = reader.message(message)
                if entry.folder.role != "drafts":
                    raise UsageError(f"Message {message} is not in the Drafts folder.")
                draft = self._insert(self._store.accounts[entry.folder.account_id], message=message)
                self._write(draft, from_message(reader.raw(message)))
                self._db.run("UPDATE draft SET uploaded_revision = revision WHERE id = ?", draft)
            return int(draft)

    def reopen(self, draft: int, revision: int | None = None) -> Draft:
        """For editing. A send of it that is queued, refused or undone ends for good."""
        with self._db.write():
            waiting = f"draft = ? AND kind = 'send' AND +{state_in((states.HELD, states.QUEUED))}"
            queue.abandon(self._db, queue.load(self._db, waiting, draft), states.CANCELLED)
            account = self._claim(draft, revision)
            reopened = DraftReader(self._store).get(draft)
            # Sending stopped its upload, which may have left the server with older text.
            if self._db.value(
                "SELECT 1 FROM draft d WHERE id = ? AND message AND revision != uploaded_revision AND NOT EXISTS "
                f"(SELECT 1 FROM queue WHERE draft = d.id AND +{state_in(states.OPEN)})",
                draft,
            ):
                self._stage_upload(account, draft, reopened.letter, None)
            return reopened

    def discard(self, draft: int, revision: int | None = None) -> None:
        """For good, with its copy on the server. With `revision`, a draft that has moved on is refused."""
        with self._db.write():
            account = self._claim(draft, revision)
            self._db.run("UPDATE draft SET discarded = 1 WHERE id = ?", draft)
            if rows := self._retire(account, draft):
                queue.add(self._db, queue.new_group(self._db, self._origin, "Discard a draft", 1, step=False), rows)

    def send(self, draft: int, revision: int | None, at: float | None = None, options: Options = PLAIN) -> Staged:
        """Freezes this revision, or with None the newest. It leaves no earlier than `at`."""
        from store.mail.compose.build import build

        def plan() -> Plan:
            account = self._claim(draft, revision)
            return self._plan_send(account, draft, build(DraftReader(self._store).get(draft).letter, at), at)

        return self._decide(("send", draft, revision, options.typed_time), options, plan)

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

        return self._decide(("send", owner.id, letter, options.typed_time or at), options, plan)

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

    def _plan_send(self, account: Account, draft: int, outgoing: Outgoing, at: float | None) -> Plan:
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
        following += self._retire(account, draft)
        for answered, owner in self._db.rows(
            "SELECT m.id, m.account FROM draft d JOIN message m ON m.id = d.answers "
            "WHERE d.id = ? AND m.gone_at IS NULL",
            draft,
        ):
            following.append(NewRow(owner, SetFlags(add=(flags.ANSWERED,)), answered))
        for row in following:
            row.after_index = 0
        first = NewRow(account.id, send, draft=draft, not_before=at, body=outgoing.wire)
        return Plan(f"Send “{subject or '(no subject)'}”", 1, [first, *following])

    def _retire(self, account: Account, draft: int) -> list[NewRow]:
        """Stops uploading the draft. Returns the row that removes its copy on the server, if there may be one."""
        unsent = f"draft = ? AND kind IN ('create', 'update') AND +{state_in((states.QUEUED, states.FAILED))}"
        queue.abandon(self._db, queue.load(self._db, unsent, draft), states.CANCELLED)
        message = self._db.value("SELECT message FROM draft WHERE id = ?", draft)
        folder = self._role_folder(account, "drafts")
        if not self._uploading(draft) and (
            not message or folder not in viewed_places(self._db, [message]).get(message, ())
        ):
            return []
        return [NewRow(account.id, Remove(folder), message, draft)]

    def _uploading(self, draft: int) -> bool:
        sql = f"SELECT 1 FROM queue WHERE draft = ? AND kind IN ('create', 'update') AND +{state_in(states.IN_FLIGHT)}"
        return bool(self._db.value(sql, draft))

    def _stage_upload(self, account: Account, draft: int, letter: Letter, not_before: float | None) -> None:
        message = self._db.value("SELECT message FROM draft WHERE id = ?", draft)
        action = (Update if message or self._uploading(draft) else Create)(
            self._role_folder(account, "drafts"),
            role="drafts",
            flags=flags.normalise((flags.DRAFT, flags.SEEN)),
            sender=account.settings.address,
            subject=clean_line(letter.subject),
        )
        waiting = f"draft = ? AND kind IN ('create', 'update') AND +{state_in((states.QUEUED, states.FAILED))}"
        for row in queue.load(self._db, waiting, draft):
            queue.rewrite(self._db, row, action)
            self._db.run("UPDATE queue SET not_before = ?, kind = ? WHERE id = ?", not_before, action.kind, row.id)
            if row.state == states.FAILED:
                queue.transition(self._db, [row], states.QUEUED)
            queue.announce(self._db)
            return
        group = queue.new_group(self._db, self._origin, "Save a draft", 1, step=False)
        queue.add(self._db, group, [NewRow(account.id, action, message, draft, not_before=not_before)])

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
            msgspec.msgpack.encode(msgspec.structs.replace(letter, enclosures=())),
            draft,
        )
        bulk = msgspec.msgpack.encode(letter.enclosures)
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
        self._db.run(
            "DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE decision IN "
            "(SELECT decision FROM queue WHERE draft = ? AND kind = 'send'))",
            draft,
        )
        return self._store.accounts[account]
