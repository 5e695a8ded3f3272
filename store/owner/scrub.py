"""Clears the traces of purged mail from the index and the log. Each part can be cut off and done again."""

import os
import shutil
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from store.backends.session import Session
from store.chunks import chunks
from store.disk import accounts, files, free_space, messages, segments, unscrubbed, viewing
from store.disk.content import destroy
from store.disk.store import Store
from store.disk.traces import Traces
from store.errors import TryLater
from store.files import file_lock
from store.log import redact
from store.terms import AccountId

PAUSE_SECONDS = 0.015  # SQLite has no queue for its write lock, so others get it only while it lies free.


class NotScrubbed(TryLater):
    def __init__(self, store: Store, reason: str) -> None:
        super().__init__(f"Deleted mail may still have traces in {store.db.path}: {reason}. The next sync tries again.")


@contextmanager
def afterwards(session: Session, drain: Callable[[], None], *, pulling: bool) -> Iterator[None]:
    """Around a pass. One that only applies the queue, as for a send, scrubs only if it purged something itself."""
    db = session.db
    before = unscrubbed.owed(db)
    yield
    if unscrubbed.owed(db) in (0, 0 if pulling else before):
        return
    staged = db.staged()
    try:
        with closing(steps(session.store)) as remaining:
            for _ in remaining:
                if session.stop.is_set():
                    return
                if db.staged() != staged:  # In a large store this takes a while, and the queue must not wait for it.
                    staged = db.staged()
                    drain()
    except NotScrubbed as problem:
        session.report.leave_out("scrub", str(problem), True)


def index_lock(store: Store) -> AbstractContextManager[bool]:
    """The lock under which a scrub or a reindex works on the full-text tables. It does not wait."""
    return file_lock(store.db.data_dir / "locks" / ".scrub", wait=False)


def scrub(store: Store) -> None:
    """Raises NotScrubbed."""
    for _ in steps(store):
        pass


def steps(store: Store) -> Generator[None, None, None]:
    """Yields between short transactions, and while another account's sync is doing the work."""
    while unscrubbed.owed(store.db):
        with index_lock(store) as held:
            for _ in _round(store) if held else [None]:
                time.sleep(PAUSE_SECONDS)
                yield


def _round(store: Store) -> Iterator[None]:
    db = store.db
    yield from _finish_purges(store)
    if not (owed := unscrubbed.owed(db)):
        return
    viewing.sweep(db)
    traces = Traces(db)
    with db.explained():
        redact(store.config, traces.phrases(), traces.addresses())  # First, since only the rows know what to look for.
    yield from traces.remove()
    if owed & unscrubbed.WORDS:
        try:
            yield from segments.drop_deleted_words(db)
        except segments.UnknownLayout as problem:
            raise NotScrubbed(store, str(problem)) from None
        unscrubbed.settle(db, owed, owed + 1)
        if unscrubbed.owed(db) != (owed := owed + 1):
            return
    if reason := free_space.wipe(db.path, free_space.PATIENCE_SECONDS):
        raise NotScrubbed(store, reason)
    unscrubbed.settle(db, owed, 0)


def _finish_purges(store: Store) -> Iterator[None]:
    """Deletes the mail of accounts that were removed with it. Yields between transactions."""
    db = store.db
    for removed in accounts.being_purged(db):
        # Its settings are gone, and destroying mail needs none.
        account = next(iter(store.accounts.values()))._replace(id=AccountId(removed.id), directory=removed.directory)
        for part in chunks(messages.ids(db, account.id), 200):
            with db.write():
                destroy(db, account, part, erase=True)
            yield
        with db.explained():
            for area in ("mail", "originals"):
                _delete_mail(db.data_dir / area / account.directory)
        with db.write():
            accounts.end_purge(db, account.id)


def _delete_mail(directory: Path) -> None:
    """Behind a link there may be other things too, so only Shep's own files go from there."""
    seen = set()
    for parent, children, names in os.walk(directory, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            children.clear()
            continue
        seen.add(real)
        for name in filter(files.MARKED_NAME.match, names):
            os.unlink(os.path.join(parent, name))
    if directory.is_symlink():
        directory.unlink()
    elif directory.exists():
        shutil.rmtree(directory)
