"""An account's IMAP server as the rest of this package sees it: the connection, and what this sync has learned."""

import time
from collections.abc import Iterable

from store.actions.action import Row
from store.backends.base import Backend
from store.backends.imap.client import Imap, Memory
from store.backends.imap.login import logged_in
from store.backends.session import Session
from store.disk import accounts, folders, placements
from store.disk.folders import ServerFolder
from store.errors import Refusal, TryLater
from store.terms import FolderId, MessageId, Role, Uid


class _StoredMemory(Memory):
    def __init__(self, session: Session, expunge_ignored_by: str | None) -> None:
        self._session, self.expunge_ignored_by = session, expunge_ignored_by

    def save(self) -> None:
        with self._session.db.write():
            accounts.note(self._session.db, self._session.account.id, expunge_ignored_by=self.expunge_ignored_by)


class ImapServer(Backend):
    def __init__(self, session: Session) -> None:
        self._client: Imap | None = None
        super().__init__(session)

    def begin(self) -> None:
        super().begin()
        self.retries_left = 200  # Commands to spend on finding the unreadable messages in a fetch.
        self.checked: set[FolderId] = set()  # Folders whose UIDs have been found to hold, over this connection.
        self.written: set[FolderId] = set()  # Folders that were opened for changes.
        self.has_listed = False  # Whether the folders have been brought up to date.
        self.unreadable: set[tuple[FolderId, Uid]] = set()  # The server gave no body for these.
        self.bad_folders: set[FolderId] = set()

    @property
    def client(self) -> Imap:
        if self._client is None:
            session, record = self.session, accounts.record(self.db, self.account.id)
            if (left := (record.retry_at or 0) - time.time()) > 0:
                raise TryLater(f"The server asked for a pause, of which {left:.0f} seconds are left.", left)
            settings, timeout = self.account.settings.imap, session.config.sync.timeout_seconds
            wire = session.with_secret(lambda secret: logged_in(settings, secret, timeout))
            self._client = Imap(wire, _StoredMemory(session, record.expunge_ignored_by))
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.wire.close()
            self._client = None
            self.checked.clear()

    def folders(self, role: Role | None = None) -> list[ServerFolder]:
        """All, or the one with a role if there is one."""
        return [each for each in folders.on_server(self.db, self.account.id) if role in (None, each.role)]

    def has_folder(self, folder: FolderId) -> bool:
        return folders.one_on_server(self.db, self.account.id, folder) is not None

    def folder(self, folder: FolderId | None) -> ServerFolder:
        if found := folders.one_on_server(self.db, self.account.id, folder):
            return found
        path = folders.paths(self.db).get(folder)
        raise Refusal(f"the folder {path} is not on the server: it was deleted, or could not be created")

    def placements(self, rows: Iterable[Row]) -> dict[MessageId | None, dict[FolderId, placements.Held]]:
        """Where the server is known to have each row's message."""
        found = placements.of_messages(self.db, (row.message for row in rows))
        for each in found.values():
            each.pop(self.account.gone_folder, None)
        return found

    def leave_out_folder(self, folder: ServerFolder, refusal: Refusal) -> None:
        self.bad_folders.add(folder.id)
        text = f"The folder {folder.path} could not be read: {refusal}"
        self.report.leave_out(f"folder {folder.id}", text, refusal.passing)
