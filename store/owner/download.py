"""Downloads the UIDs that scans left wanted: inbox first, newest first, in batches bounded by bytes."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from store.backends.imap import providers
from store.backends.imap.client import MESSAGE_ID, WHOLE
from store.backends.imap.responses import Fetched
from store.disk import files, journal
from store.disk.confirmed import changing
from store.disk.sql import EACH, TOO_OLD, WANTED, chunks, each
from store.errors import Refusal
from store.owner import fetching
from store.owner.session import RemoteFolder, Session

if TYPE_CHECKING:
    from store.disk.content import Content
    from store.owner.parser import Parser

BATCH_BYTES = 6 << 20
BATCH_MESSAGES = 3000
FIRST_STRETCH = 200  # Small, so that the newest mail shows at once.
LONGEST_STRETCH = 20_000
PARSER_FROM = 1500  # Messages. For fewer, starting a second process costs more than it saves.

IS_WANTED = f"message IS NULL AND skip = {WANTED}"


class Download:
    def __init__(self, session: Session, interrupted: Callable[[], bool]) -> None:
        """Once `interrupted`, `run` returns after the batch in hand, and can be called again."""
        self._session = session
        self._db = session.db
        self._interrupted = interrupted
        self._parser: Parser | None = None
        self._stretch = FIRST_STRETCH
        self._batch_bytes = BATCH_BYTES // 8
        self._done = self._total = 0
        self._held_back: dict[int, dict[int, str]] = {}  # Folder to UID to what the server said.

    def close(self) -> None:
        if self._parser:
            self._parser.close()

    def run(self) -> bool:
        """Returns whether everything has been downloaded that can be."""
        session = self._session
        wanted = dict(self._db.rows(f"SELECT folder, count(*) FROM placement WHERE {IS_WANTED} GROUP BY folder"))
        folders = [folder for folder in session.folders("synced") if folder.id not in session.bad_folders]
        self._done = session.report.downloaded
        self._total = self._done + sum(wanted.get(folder.id, 0) for folder in folders)
        for folder in folders:
            try:
                while folder.id in wanted and (flags := self._next_stretch(folder)):
                    if not self._download(folder, flags):
                        return False
            except Refusal as refusal:
                session.leave_out_folder(folder, refusal)
        return True

    def _next_stretch(self, folder: RemoteFolder) -> dict[int, str]:
        passed = each(uid for number, uid in self._session.unreadable if number == folder.id)
        sql = f"SELECT uid, flags FROM placement WHERE {IS_WANTED} AND folder = ? AND uid NOT IN {EACH}"
        return dict(self._db.rows(f"{sql} ORDER BY uid DESC LIMIT ?", folder.id, passed, self._stretch))

    def _download(self, folder: RemoteFolder, flags: dict[int, str]) -> bool:
        """Returns False if it was interrupted."""
        session, imap = self._session, self._session.imap
        is_open = imap.opened == (folder.wire, folder.status.uidvalidity)
        if not is_open and imap.select(folder.wire).status.uidvalidity != folder.status.uidvalidity:
            raise Refusal("it was rebuilt on the server during the download, and is read again at the next sync")
        described, refused = fetching.fetch(session, flags, f"RFC822.SIZE INTERNALDATE {imap.id_item}")
        self._stretch = min(self._stretch * 10, LONGEST_STRETCH)
        self._pass_over(folder, [uid for uid in flags if uid not in described], refused)
        for uid, fetched in described.items():
            fetched.flags = flags[uid]
        self._skip_old(folder, described)
        self._place_known(folder, described)
        if self._parser is None and len(described) >= PARSER_FROM:
            from store.owner.parser import Parser

            self._parser = Parser()

        batches = self._batches(described)
        parsing: deque[list[Fetched]] = deque()
        batch = next(batches, None)
        tags = session.imap.request((each_.uid for each_ in batch), WHOLE) if batch else []
        while batch:
            started = time.monotonic()
            received = self._receive(folder, batch, tags)
            # About two seconds' worth, so that on a slow link a staged action does not wait long for its turn.
            slow = time.monotonic() - started > 2
            self._batch_bytes = (
                max(self._batch_bytes // 2, 1 << 16) if slow else min(self._batch_bytes * 2, BATCH_BYTES)
            )
            # The server reads the next batch while this one is parsed and the one before it is indexed.
            if batch := None if self._interrupted() else next(batches, None):
                tags = session.imap.request((each_.uid for each_ in batch), WHOLE)
            self._parse(folder, received, parsing)
            while len(parsing) > (2 if batch else 0) and self._parser:
                self._store(folder, parsing.popleft(), self._parser.result())
        return next(batches, None) is None and not self._interrupted()

    def _batches(self, described: dict[int, Fetched]) -> Iterator[list[Fetched]]:
        batch: list[Fetched] = []
        size = 0
        for fetched in described.values():
            if batch and (size + fetched.size > self._batch_bytes or len(batch) == BATCH_MESSAGES):
                yield batch
                batch, size = [], 0
            batch.append(fetched)
            size += fetched.size
        if batch:
            yield batch

    def _receive(self, folder: RemoteFolder, batch: list[Fetched], tags: list[bytes]) -> list[tuple[Fetched, bytes]]:
        """Oldest first, so that ids rise with UIDs."""
        found, refused = fetching.collect(self._session, tags, [fetched.uid for fetched in batch], WHOLE)
        bodies = {each_.uid: found[each_.uid].body for each_ in batch if each_.uid in found}
        whole = {each_.uid for each_ in batch if each_.uid in bodies and (bodies[each_.uid] or not each_.size)}
        self._pass_over(folder, [fetched.uid for fetched in batch if fetched.uid not in whole], refused)
        return [(fetched, bodies[fetched.uid] or b"") for fetched in reversed(batch) if fetched.uid in whole]

    def _pass_over(self, folder: RemoteFolder, uids: list[int], refused: dict[int, str]) -> None:
        """For those that did not come. One that has gone since the scan is dropped by the next scan."""
        session = self._session
        session.unreadable.update((folder.id, uid) for uid in uids)
        silent = fetching.fetch(session, [uid for uid in uids if uid not in refused], "FLAGS")
        held_back = self._held_back.setdefault(folder.id, {})
        held_back |= dict.fromkeys(silent.found, "") | silent.refused | refused
        if uids and held_back:
            said = next(filter(None, held_back.values()), "")
            session.leave_out(
                f"unreadable {folder.id}",
                f"The server would not give {len(held_back):,} message{'s' * (len(held_back) > 1)} in {folder.path} "
                f"(UID {min(held_back)}{' and more' * (len(held_back) > 1)}){said and ': '}{said.rstrip('.')}. "
                "The rest was downloaded, and each sync asks again.",
                passing=not said or providers.will_pass(said),
            )

    def _parse(
        self, folder: RemoteFolder, received: list[tuple[Fetched, bytes]], parsing: deque[list[Fetched]]
    ) -> None:
        from store.owner.intake import write_originals

        account = self._session.account
        task = (
            str(self._db.data_dir),
            account.id,
            account.directory,
            [(raw, each_.arrived) for each_, raw in received],
        )
        batch = [fetched for fetched, _ in received]
        if self._parser:
            self._parser.submit(task)
            parsing.append(batch)
        else:
            self._store(folder, batch, write_originals(*task))

    def _store(self, folder: RemoteFolder, batch: list[Fetched], parsed: "list[tuple[Content, bool]]") -> None:
        from store.owner.intake import Arrived, take_in

        session, db = self._session, self._db
        arrived = [Arrived(f.uid, f.flags or "", f.server_id, *result) for f, result in zip(batch, parsed, strict=True)]
        with db.write():
            placed, created = take_in(db, session.account, folder.id, folder.role, arrived)
            announced = session.config.sync.new_mail_hook or (session.config.sync.notify and folder.filled)
            if announced and folder.role not in ("sent", "drafts"):
                fresh = set(created).intersection(
                    n for n, each_ in zip(placed, arrived, strict=True) if each_.fresh or folder.filled
                )
                db.run_many(
                    "INSERT INTO arrival (message, account, first_download) VALUES (?, ?, ?)",
                    [(message, session.account.id, not folder.filled) for message in fresh],
                )
            self._count(len(batch))
        journal.flush(db, session.account.id)
        session.report.downloaded += len(batch)
        session.report.again += len(batch) - len(created)

    def _count(self, done: int) -> None:
        self._done += done
        sql = "UPDATE account SET downloaded = ?, to_download = ? WHERE id = ?"
        self._db.run(sql, self._done, self._total, self._session.account.id)
        self._session.show_progress("download", self._done, self._total)

    def _skip_old(self, folder: RemoteFolder, described: dict[int, Fetched]) -> None:
        days = self._session.account.settings.download_days
        # After a UIDVALIDITY reset, old mail that is here already has to be found again.
        if days is None or self._db.value("SELECT 1 FROM placement WHERE folder = ? AND uid < 0", folder.id):
            return
        cutoff = time.time() - days * 86_400
        old = [described.pop(uid).uid for uid, fetched in list(described.items()) if fetched.arrived < cutoff]
        with self._db.write(durable=False):
            self._db.run(
                f"UPDATE placement SET skip = ? WHERE folder = ? AND uid IN {EACH}", TOO_OLD, folder.id, each(old)
            )
            self._count(len(old))

    def _place_known(self, folder: RemoteFolder, described: dict[int, Fetched]) -> None:
        """What the server's own id shows to be here already is not downloaded again."""
        session, db, account = self._session, self._db, self._session.account
        uids = {fetched.server_id: uid for uid, fetched in described.items() if fetched.server_id}
        known = {
            uids[server_id]: (message, message_id)
            for server_id, message, message_id, digest in db.rows(
                f"SELECT server_id, id, message_id, digest FROM message m WHERE server_id IN {EACH} AND +account = ? "
                "AND NOT EXISTS (SELECT 1 FROM placement WHERE message = m.id AND folder = ? AND uid > 0) "
                "ORDER BY gone_at IS NOT NULL",
                each(uids),
                account.id,
                folder.id,
            )
            if os.path.exists(db.data_dir / files.original_path(account.directory, digest))
        }
        if known and not session.imap.provider.labels:
            from store.mail.summary import summarize

            # Some servers make EMAILID from a weak checksum.
            headers = fetching.fetch(session, known, MESSAGE_ID).found
            known = {
                uid: known[uid]
                for uid, fetched in headers.items()
                if known[uid][1] and summarize(fetched.body or b"", 0).message_id == known[uid][1]
            }
        for part in chunks(list(known), BATCH_MESSAGES):
            with changing(db, account, (known[uid][0] for uid in part)) as change:
                change.place([(folder.id, uid, known[uid][0], described.pop(uid).flags or "") for uid in part])
                self._count(len(part))
            journal.flush(db, account.id)
