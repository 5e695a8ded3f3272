"""An open store. The roles (reader, producer, owner) are built on one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Self

from store.accounts.settings import Config
from store.disk import accounts
from store.disk.database import Database
from store.errors import BadConfig, UsageError
from store.files import file_lock, make_directory
from store.terms import KnownAccount


class Store:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.db = Database(config.data_dir)
        with self.db.explained():
            self.accounts = accounts.register(self.db, config)
        self.db.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.db.close()

    def named(self, name: str | None) -> list[KnownAccount]:
        """The account with this name, or all of them."""
        if not self.accounts:
            raise BadConfig(f"There is no account in {self.config.path} yet. Run `shep account add`.")
        found = [account for account in self.accounts.values() if name is None or account.name.lower() == name.lower()]
        if not found:
            raise UsageError(f"There is no account named {name!r}. The accounts are: {self._names()}.")
        return found

    def only(self, name: str | None) -> KnownAccount:
        found = self.named(name)
        if len(found) > 1:
            raise UsageError(f"Say which account, with --account: {self._names()}.")
        return found[0]

    def unconfirmed_change(self, name: str) -> str | None:
        """How the account's servers have changed since a person last confirmed them."""
        with self.db.read():
            return accounts.unconfirmed_change(self.db, self.only(name))

    def confirm(self, name: str) -> None:
        accounts.confirm_servers(self.db, self.only(name))

    def _names(self) -> str:
        return ", ".join(account.name for account in self.accounts.values())

    @contextmanager
    def sync_lock(self, account: KnownAccount, *, wait: bool = False) -> Iterator[bool]:
        """Only its holder, the owner, changes the account's server or maildirs. Yields whether the lock was had."""
        with self._lock(account.directory, wait) as held:
            yield held

    def calendar_lock(self, account: KnownAccount) -> AbstractContextManager[bool]:
        """As `sync_lock`, for the account's calendars. They have their own, so that they never hold up its mail."""
        return self._lock(f".calendar-{account.id}", False)

    @property
    def local_calendar_folder(self) -> Path:
        return self.config.data_dir / "calendars" / "local"

    @property
    def local_calendar_account(self) -> KnownAccount | None:
        """The one whose syncs also serve the local calendar: the config's first that is enabled."""
        names = [name for name, account in self.config.accounts.items() if account.enabled]
        return next((account for name in names for account in self.accounts.values() if account.name == name), None)

    def opening_lock(self, account: KnownAccount) -> AbstractContextManager[bool]:
        """Held while a person waits for a body, so that a sync leaves them the link. It does not wait."""
        return self._lock(f".opening-{account.id}", False)

    @contextmanager
    def _lock(self, name: str, wait: bool) -> Iterator[bool]:
        with self.db.explained():
            make_directory(directory := self.config.data_dir / "locks")
            with file_lock(directory / name, wait=wait) as held:
                yield held
