"""The folders that gone mail was in. A restore makes again those that the server has lost too."""

from functools import cache

import msgspec

from store.actions.kinds import FolderCreate
from store.actions.row import NewRow
from store.disk.folders import DISCARDED, Folder, Folders
from store.disk.store import Store


class FormerFolders:
    def __init__(self, store: Store, folders: Folders) -> None:
        self.creations: list[NewRow] = []  # To be staged ahead of the uploads.
        self._db, self._folders = store.db, folders
        self._today = cache(self._find_or_make)
        self._made: dict[tuple[int, str], int] = {}

    def of(self, message: int, gone: Folder) -> list[int]:
        """The main one first. Empty if none is known."""
        main, others = self._db.rows("SELECT gone_from, gone_also FROM message WHERE id = ?", message)[0]
        homes = [self._today(main)] if main is not None else []
        for folder in map(self._today, msgspec.json.decode(others) if others else ()):
            known = self._folders.by_id.get(folder)
            # A virtual folder fills itself, and Gmail's trash would take the other labels off.
            if folder not in homes and not (known and (known.virtual or (gone.labels and known.role in DISCARDED))):
                homes.append(folder)
        return homes

    def _find_or_make(self, folder: int) -> int:
        if folder in self._folders.by_id:
            return folder
        account, path = self._db.rows("SELECT account, path FROM folder WHERE id = ?", folder)[0]
        if successor := self._folders.lookup(account, path):
            return successor.id
        if self._made.setdefault((account, path), folder) == folder:
            self.creations.append(NewRow(account, FolderCreate(folder, path)))
        return self._made[account, path]
