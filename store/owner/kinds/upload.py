"""create and update: APPEND, and for a draft the removal of the copy before."""

from collections.abc import Hashable, Sequence

import msgspec

from store.actions import states
from store.actions.kinds import Create
from store.actions.row import Row
from store.disk import files, queue
from store.disk.confirmed import changing
from store.disk.content import read_content, replace_content
from store.disk.sql import WANTED, state_in
from store.errors import ShepError
from store.mail.summary import summarize
from store.owner import tree
from store.owner.intake import Arrived, take_in, write_originals
from store.owner.kinds import evidence
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Later,
    Outcomes,
    Ready,
    Refused,
    Stale,
    Uncertain,
    dispatch_of,
    placements,
    receipts,
    refusal,
    was_pulled,
)
from store.owner.session import RemoteFolder, Session
from store.reader.drafts import DraftReader
from store.reader.reader import Reader
from store.remote import providers
from store.remote.imap import WHOLE
from store.remote.wire import Refusal


class Dispatch(msgspec.Struct, array_like=True):
    folder: int
    uidvalidity: int
    uidnext: int
    flags: list[str]
    revision: int = 0  # Of the draft.


class Receipt(msgspec.Struct, array_like=True):
    uid: int
    flags: str
    server_id: str | None
    arrived: int
    digest: bytes  # Of the bytes as the server keeps them, whose original is on disk by now.
    replaced: tuple[int, int] | None  # (UID, skip) of the draft's former copy.


class UploadKind(Kind):
    batch_size = 50

    def batch_key(self, row: Row) -> Hashable:
        assert isinstance(row.action, Create)
        return "upload", row.action.folder, row.action.role

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        first = rows[0].action
        assert isinstance(first, Create)
        folder = session.folder(first.folder) if first.folder else tree.role_folder(session, first.role or "")
        selected = evidence.open_folder(session, folder, (), write=True)
        uidnext = selected.status.uidnext or session.imap.status(folder.wire).uidnext
        placed = placements(session, rows)
        outcomes: Outcomes = {}
        for row in rows:
            assert isinstance(row.action, Create)
            if (row.action.restores_from and placed[row.message]) or self._is_filed(session, row.action):
                outcomes[row.id] = Done()
            elif row.draft and placed[row.message].get(folder.id, (0,))[0] < 0 and not was_pulled(session, row):
                outcomes[row.id] = Stale()  # After a UIDVALIDITY reset, the copy to replace has to be found first.
            else:
                held = [flag for flag in row.action.flags.split() if flag.startswith("\\") or selected.stores(flag)]
                outcomes[row.id] = Ready(Dispatch(folder.id, selected.status.uidvalidity, uidnext, held))
        return outcomes

    def _is_filed(self, session: Session, action: Create) -> bool:
        """Whether this is a Sent copy that the provider has made, or will."""
        account = session.account.settings
        if action.sent_message_id is None or account.sent_copy != "auto":
            return False
        if session.imap.provider.files_sent_mail or (
            account.smtp and providers.smtp_files_sent_mail(account.smtp.host)
        ):
            return True
        return session.imap.has_message_id(f"<{action.sent_message_id}>")

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        folder = session.folder(dispatch_of(rows[0], Dispatch).folder)
        outcomes: Outcomes = {}
        uids: dict[int, int | None] = {}
        for row in rows:
            if session.stop.is_set():
                outcomes[row.id] = Again()
                continue
            if row.draft is not None and not self._freeze_draft(session, row, row.draft):
                outcomes[row.id] = Done()
                continue
            try:
                raw, arrived = self._bytes(session, row)
            except ShepError as error:
                outcomes[row.id] = Refused(str(error))
                continue
            try:
                uids[row.id] = session.imap.append(folder.wire, raw, dispatch_of(row, Dispatch).flags, arrived)
            except Refusal as refused:
                outcomes[row.id] = refusal(str(refused))
        untold = [row for row in rows if row.id in uids and uids[row.id] is None]
        found = {row: uid for row, uid in uids.items() if uid}
        if untold:
            found |= self._search(session, folder, untold)[0].uids
            # The server took these and changed them. Only a pull can tell which they are.
            outcomes |= {row.id: Done() for row in untold if row.id not in found}
        return outcomes | self._finish(session, folder, [row for row in rows if row.id in found], found)

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        newest = max(dispatch_of(row, Dispatch).uidnext for row in rows)
        rows = [row for row in rows if dispatch_of(row, Dispatch).uidnext == newest]
        folder = session.folder(dispatch_of(rows[0], Dispatch).folder)
        arrivals, sought = self._search(session, folder, rows)
        outcomes: Outcomes = {}
        for row in rows:
            rewritten = row.id in sought and sought[row.id].message_id in arrivals.lookalikes - {""}
            if row.id not in sought or (arrivals.accounted and not rewritten):
                outcomes[row.id] = Again()
            else:
                outcomes[row.id] = Uncertain(
                    f"The reply was lost, and other mail has since passed through {folder.path}, "
                    "so the message may or may not have been saved"
                )
        return outcomes | self._finish(session, folder, [row for row in rows if row.id in arrivals.uids], arrivals.uids)

    def _search(
        self, session: Session, folder: RemoteFolder, rows: Sequence[Row]
    ) -> tuple[evidence.Arrivals, dict[int, evidence.Identity]]:
        sought = {}
        for row in rows:
            try:
                raw, _ = self._bytes(session, row)
            except ShepError:
                continue  # There was nothing to send.
            sought[row.id] = evidence.Identity(files.digest_of(raw), None, summarize(raw, 0).message_id)
        sent = dispatch_of(rows[0], Dispatch)
        return evidence.find_arrivals(session, folder, sent.uidvalidity, sent.uidnext, sought), sought

    def _bytes(self, session: Session, row: Row) -> tuple[bytes, int | None]:
        assert isinstance(row.action, Create)
        if row.action.original is not None:
            reader = Reader(session.store)
            raw = reader.raw(row.action.original)
            digest = session.db.value("SELECT digest FROM message WHERE id = ?", row.action.original)
            if files.digest_of(raw) != digest and not row.action.restores_from:  # The server's is about to go.
                raise ShepError("Its file on this device is damaged. Run `shep doctor --repair` and sync, then retry")
            return raw, reader.arrived(row.action.original)
        if (body := queue.body(session.db, row.id)) is None:
            raise ShepError("The message is no longer on this device")
        return body, None

    def _freeze_draft(self, session: Session, row: Row, draft: int) -> bool:
        """Done once the row is claimed, so that any later save stages a row of its own."""
        from store.mail.compose.build import build_draft

        if not session.db.value("SELECT 1 FROM draft WHERE id = ? AND NOT discarded", draft):
            return False
        saved = DraftReader(session.store).get(draft)
        raw = build_draft(saved.letter)
        dispatch = msgspec.structs.replace(dispatch_of(row, Dispatch), revision=saved.revision)
        row.dispatch = msgspec.json.encode(dispatch).decode()
        with session.db.write():
            session.db.run("INSERT OR REPLACE INTO body (row, data) VALUES (?, ?)", row.id, raw)
            session.db.run("UPDATE queue SET dispatch = ? WHERE id = ?", row.dispatch, row.id)
        return True

    def _finish(self, session: Session, folder: RemoteFolder, rows: Sequence[Row], uids: dict[int, int]) -> Outcomes:
        """Reads each message back, since a server may change what it is given, and clears a draft's former copy."""
        imap, account = session.imap, session.account
        if not rows:
            return {}
        placed = placements(session, rows)
        former = {
            row.id: placed[row.message][folder.id][0] for row in rows if row.draft and folder.id in placed[row.message]
        }
        # A server may answer with the UID that it already has for the same bytes.
        former = {row: uid for row, uid in former.items() if uid != uids[row]}
        present = evidence.open_folder(session, folder, former.values(), write=True).flags
        cleared = evidence.discard(session, present)
        outcomes: Outcomes = {}
        for row in rows:
            uid = uids[row.id]
            fetched = imap.fetch([uid], f"FLAGS INTERNALDATE {imap.id_item} {WHOLE}").get(uid)
            raw = (fetched and fetched.body) or self._bytes(session, row)[0]
            arrived = fetched.arrived if fetched else 0
            ((content, _),) = write_originals(str(session.db.data_dir), account.id, account.directory, [(raw, arrived)])
            skip = cleared.get(former.get(row.id, 0), WANTED)
            replaced = (
                (former[row.id], WANTED if isinstance(skip, Refused | Later) else skip) if row.id in former else None
            )
            held, server_id = (fetched.flags or "", fetched.server_id) if fetched else ("", None)
            outcomes[row.id] = Done(Receipt(uid, held, server_id, arrived, content.digest, replaced))
        return outcomes

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        db, account = session.db, session.account
        if any(isinstance(row.action, Create) and row.action.original for row in rows):
            queue.announce(db)  # Another account may be waiting to delete the original.
        for row, got in receipts(rows, Receipt):
            sent = dispatch_of(row, Dispatch)
            original = db.data_dir / files.original_path(account.directory, got.digest)
            if not original.exists():
                continue  # Deleted since the receipt. The next pull downloads the message.
            content = read_content(account.id, original.read_bytes(), got.arrived)
            digest = db.value("SELECT digest FROM message WHERE id = ?", row.message)
            if row.message is None or digest is None:
                arrived = Arrived(got.uid, got.flags, got.server_id, content)
                (row.message,), _ = take_in(db, account, sent.folder, session.folder(sent.folder).role, [arrived])
            else:
                with changing(db, account, [row.message]) as change:
                    if digest != got.digest:
                        # Wherever else the old bytes are, they are no longer this message.
                        others = placements(session, [row])[row.message].items()
                        change.retire((folder, uid, WANTED) for folder, (uid, _) in others if uid > 0)
                        change.drop((folder, uid) for folder, (uid, _) in others if uid < 0)
                        replace_content(db, account, row.message, content, got.server_id)
                    if got.replaced:
                        change.retire([(sent.folder, *got.replaced)])
                    change.place([(sent.folder, got.uid, row.message, got.flags)])
            self._link(session, row, sent.revision)

    def _link(self, session: Session, row: Row, revision: int) -> None:
        """The row, its draft and the rows that waited for the message now have one to name."""
        db = session.db
        waiting = state_in((states.QUEUED, states.HELD, states.FAILED))
        # Read afresh: a draft that moves to another account hands its rows to a stand-in.
        row.draft = db.value("UPDATE queue SET message = ? WHERE id = ? RETURNING draft", row.message, row.id)
        db.run(
            f"UPDATE queue SET message = ? WHERE (after = ? AND kind = 'remove' AND +message IS NULL "
            f"OR draft = ? AND kind != 'send') AND +{waiting}",
            row.message,
            row.id,
            row.draft,
        )
        db.run("UPDATE draft SET message = ?, uploaded_revision = ? WHERE id = ?", row.message, revision, row.draft)
