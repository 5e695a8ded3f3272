"""Keeps what a connection found out about its server in the account's row."""

from store.backends.imap.client import Memory
from store.disk.database import Database


class StoredMemory(Memory):
    def __init__(self, db: Database, account: int) -> None:
        self._db, self._account = db, account
        self.expunge_ignored_by = db.value("SELECT expunge_ignored_by FROM account WHERE id = ?", account)

    def save(self) -> None:
        sql = "UPDATE account SET expunge_ignored_by = ? WHERE id = ?"
        with self._db.write():
            self._db.run(sql, self.expunge_ignored_by, self._account)
