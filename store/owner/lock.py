"""Only the holder of an account's owner lock changes its server or its maildirs."""

from collections.abc import Iterator
from contextlib import contextmanager

from store.disk.store import Store
from store.files import file_lock, make_directory
from store.terms import KnownAccount


@contextmanager
def owner_lock(store: Store, account: KnownAccount, *, wait: bool = False) -> Iterator[bool]:
    """Yields whether the lock was had."""
    directory = store.config.data_dir / "locks"
    with store.db.explained():
        make_directory(directory)
        with file_lock(directory / account.directory, wait=wait) as held:
            yield held
