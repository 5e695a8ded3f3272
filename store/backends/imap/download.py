"""Downloads the UIDs that scans left wanted: inbox first, newest first, in batches bounded by bytes."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from store.backends.imap import fetching, providers
from store.backends.imap.client import MESSAGE_ID, WHOLE
from store.backends.imap.responses import Fetched
from store.backends.imap.server import ImapServer
from store.backends.sought import identity
from store.chunks import chunks
from store.disk import accounts, arrivals, files, journal, messages, placements
from store.disk.confirmed import changing
from store.disk.content import Content
from store.disk.intake import Arrived, take_in, write_originals
from store.errors import Refusal
from store.mail.text import counted
from store.raw import Raw
from store.terms import FolderId, Role, ServerFolder, Uid

if TYPE_CHECKING:
    from store.backends.parser import Parser

BATCH_BYTES = 6 << 20
BATCH_MESSAGES = 3000
FIRST_STRETCH = 200  # Small, so that the newest mail shows at once.
LONGEST_STRETCH = 20_000
_OWN_MAIL = Role.SENT, Role.DRAFTS
PARSER_FROM = 1500  # Messages. For fewer, starting a second process costs more than it saves.


class Download:
    def __init__(self, server: ImapServer, interrupted: Callable[[], bool]) -> None:
        """Once `interrupted`, `run` returns after the batch in hand, and can be called again."""
        self._server = server
        self._db = server.db
        self._interrupted = interrupted
        self._parser: Parser | None = None
        self._stretch = FIRST_STRETCH
        self._batch_bytes = BATCH_BYTES // 8
        self._done = self._total = 0
        self._held_back: dict[FolderId, dict[Uid, str]] = {}  # Folder to UID to what the server said.

    def close(self) -> None:
        if self._parser:
            self._parser.close()

    def run(self) -> bool:
        """Returns whether everything has been downloaded that can be."""
        server = self._server
        wanted = placements.wanted_counts(self._db)
        folders = [folder for folder in server.folders() if folder.synced and folder.id not in server.bad_folders]
        self._done = server.report.downloaded
        self._total = self._done + sum(wanted.get(folder.id, 0) for folder in folders)
        for folder in folders:
            try:
                while folder.id in wanted and (flags := self._next_stretch(folder)):
                    if not self._download(folder, flags):
                        return False
            except Refusal as refusal:
                server.leave_out_folder(folder, refusal)
        return True

    def _next_stretch(self, folder: ServerFolder) -> dict[Uid, str]:
        passed = (uid for number, uid in self._server.unreadable if number == folder.id)
        return placements.wanted(self._db, folder.id, passed, self._stretch)

    def _download(self, folder: ServerFolder, flags: dict[Uid, str]) -> bool:
        """Returns False if it was interrupted."""
        server, client = self._server, self._server.client
        is_open = client.opened == (folder.wire, folder.status.uidvalidity)
        if not is_open and client.select(folder.wire).status.uidvalidity != folder.status.uidvalidity:
            raise Refusal("it was rebuilt on the server during the download, and is read again at the next sync")
        described, refused = fetching.fetch(server, flags, f"RFC822.SIZE INTERNALDATE {client.id_item}")
        self._stretch = min(self._stretch * 10, LONGEST_STRETCH)
        self._pass_over(folder, [uid for uid in flags if uid not in described], refused)
        for uid, fetched in described.items():
            fetched.flags = flags[uid]
        self._skip_old(folder, described)
        self._place_known(folder, described)
        if self._parser is None and len(described) >= PARSER_FROM:
            from store.backends.parser import Parser  # Slow to load, and only for a large download.

            self._parser = Parser()

        batches = self._batches(described)
        parsing: deque[list[Fetched]] = deque()
        batch = next(batches, None)
        tags = server.client.request((each.uid for each in batch), WHOLE) if batch else []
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
                tags = server.client.request((each.uid for each in batch), WHOLE)
            self._parse(folder, received, parsing)
            while len(parsing) > (2 if batch else 0) and self._parser:
                self._store(folder, parsing.popleft(), self._parser.result())
        return next(batches, None) is None and not self._interrupted()

    def _batches(self, described: dict[Uid, Fetched]) -> Iterator[list[Fetched]]:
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

    def _receive(self, folder: ServerFolder, batch: list[Fetched], tags: list[bytes]) -> list[tuple[Fetched, Raw]]:
        """Oldest first, so that ids rise with UIDs."""
        found, refused = fetching.collect(self._server, tags, [fetched.uid for fetched in batch], WHOLE)
        bodies = {each.uid: found[each.uid].body for each in batch if each.uid in found}
        whole = {each.uid for each in batch if each.uid in bodies and (bodies[each.uid] or not each.size)}
        self._pass_over(folder, [fetched.uid for fetched in batch if fetched.uid not in whole], refused)
        return [(fetched, bodies[fetched.uid] or b"") for fetched in reversed(batch) if fetched.uid in whole]

    def _pass_over(self, folder: ServerFolder, uids: list[Uid], refused: dict[Uid, str]) -> None:
        """For those that did not come. One that has gone since the scan is dropped by the next scan."""
        server = self._server
        server.unreadable.update((folder.id, uid) for uid in uids)
        silent = fetching.fetch(server, [uid for uid in uids if uid not in refused], "FLAGS")
        held_back = self._held_back.setdefault(folder.id, {})
        held_back |= dict.fromkeys(silent.found, "") | silent.refused | refused
        if uids and held_back:
            said = next(filter(None, held_back.values()), "")
            server.report.leave_out(
                f"unreadable {folder.id}",
                f"The server would not give {counted(len(held_back))} in {folder.path} "
                f"(UID {min(held_back)}{' and more' * (len(held_back) > 1)}){said and ': '}{said.rstrip('.')}. "
                "The rest was downloaded, and each sync asks again.",
                passing=not said or providers.refusal(said).will_pass,
            )

    def _parse(self, folder: ServerFolder, received: list[tuple[Fetched, Raw]], parsing: deque[list[Fetched]]) -> None:
        account = self._server.account
        raws = [(raw, each.arrived) for each, raw in received]
        task = str(self._db.data_dir), account.id, account.directory, raws
        batch = [fetched for fetched, _ in received]
        if self._parser and all(isinstance(raw, bytes) for raw, _ in raws):
            self._parser.submit(task)
            parsing.append(batch)
        else:
            self._store(folder, batch, write_originals(*task))

    def _store(self, folder: ServerFolder, batch: list[Fetched], parsed: list[tuple[Content, bool]]) -> None:
        server, db = self._server, self._db
        arrived = [Arrived(f.uid, f.flags or "", f.server_id, *result) for f, result in zip(batch, parsed, strict=True)]
        with db.write():
            placed, created = take_in(db, server.account, folder.id, folder.role, arrived)
            settings = server.session.config.sync
            if (settings.new_mail_hook or (settings.notify and folder.filled)) and folder.role not in _OWN_MAIL:
                fresh = {message for message, each in zip(placed, arrived, strict=True) if each.fresh or folder.filled}
                arrivals.add(db, server.account.id, fresh.intersection(created), first_download=not folder.filled)
            self._count(len(batch))
        journal.flush(db, server.account.id)
        server.report.downloaded += len(batch)
        server.report.again += len(batch) - len(created)

    def _count(self, done: int) -> None:
        self._done += done
        accounts.note(self._db, self._server.account.id, downloaded=self._done, to_download=self._total)
        self._server.session.show_progress("download", self._done, self._total)

    def _skip_old(self, folder: ServerFolder, described: dict[Uid, Fetched]) -> None:
        days = self._server.account.settings.download_days
        # After a UIDVALIDITY reset, old mail that is here already has to be found again.
        if days is None or placements.has_unbound(self._db, folder.id):
            return
        cutoff = time.time() - days * 86_400
        old = [described.pop(uid).uid for uid, fetched in list(described.items()) if fetched.arrived < cutoff]
        with self._db.write(durable=False):
            placements.skip_as_too_old(self._db, folder.id, old)
            self._count(len(old))

    def _place_known(self, folder: ServerFolder, described: dict[Uid, Fetched]) -> None:
        """What the server's own id shows to be here already is not downloaded again."""
        server, db, account = self._server, self._db, self._server.account
        uids = {fetched.server_id: uid for uid, fetched in described.items() if fetched.server_id}
        known = {
            uids[each.server_id or ""]: each
            for each in messages.with_server_ids(db, account.id, uids, outside=folder.id)
            if os.path.exists(db.data_dir / files.original_path(account.directory, each.digest))
        }
        if known and not server.client.provider.exact_ids:
            # Some servers make EMAILID from a weak checksum.
            headers = fetching.fetch(server, known, MESSAGE_ID).found
            known = {
                uid: known[uid]
                for uid, fetched in headers.items()
                if known[uid].message_id and identity(fetched.body or b"").message_id == known[uid].message_id
            }
        for part in chunks(list(known), BATCH_MESSAGES):
            with changing(db, account, (known[uid].id for uid in part)) as change:
                change.place([(folder.id, uid, known[uid].id, described.pop(uid).flags or "") for uid in part])
                self._count(len(part))
