"""What removing an account, or pointing it at another server, means for the store."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from store.accounts import manage
from store.actions import states
from store.disk import accounts, files, queue, unscrubbed
from store.disk.content import destroy
from store.disk.sql import chunks
from store.disk.store import Store
from store.disk.traces import PURGED, PURGING
from store.owner.cancel import CANCELLABLE
from store.owner.lock import owner_lock
from store.owner.scrub import NotScrubbed, scrub


def pending_change(store: Store, name: str) -> str | None:
    with store.db.read():
        return accounts.unconfirmed_change(store.db, store.only(name))


def confirm(store: Store, name: str) -> None:
    accounts.confirm_servers(store.db, store.only(name))


def remove_account(store: Store, name: str, *, purge: bool) -> list[str]:
    """Never touches the server. Returns what could not be done yet; deleting the secret is retried by each sync."""
    db, account = store.db, store.only(name)
    with db.write():
        db.run("UPDATE account SET removed = 1 WHERE id = ?", account.id)
        queue.abandon(db, queue.in_state(db, account.id, CANCELLABLE), states.CANCELLED)
        config = manage.remove_account(store.config, account.name)
    problems = manage.delete_pending_secrets(config)
    if purge:
        # From here on any scrub finishes the work, so a kill leaves nothing behind for good.
        with owner_lock(store, account, wait=True), db.write():
            accounts.set_aside(db, account.id, account.directory)
            db.run("UPDATE account SET removed = ? WHERE id = ?", PURGING, account.id)
            unscrubbed.note(db, words=True)
        try:
            scrub(store)
        except NotScrubbed as problem:
            problems.append(str(problem))
    return problems


def finish_purges(store: Store) -> Iterator[None]:
    """Deletes the mail of accounts that were removed with it. Yields between transactions."""
    db = store.db
    for number, directory in db.rows("SELECT id, directory FROM account WHERE removed = ?", PURGING):
        # Its settings are gone, and destroying mail needs none.
        account = next(iter(store.accounts.values()))._replace(id=number, directory=directory)
        for part in chunks(db.column("SELECT id FROM message WHERE account = ? ORDER BY key", number), 200):
            with db.write():
                destroy(db, account, part, erase=True)
            yield
        with db.explained():
            for area in ("mail", "originals"):
                _delete_mail(db.data_dir / area / directory)
        with db.write():
            db.run("DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE account = ?)", number)
            db.run("DELETE FROM draft_bulk WHERE draft IN (SELECT id FROM draft WHERE account = ?)", number)
            for table in ("draft", "file_job", "alert"):
                db.run(f"DELETE FROM {table} WHERE account = ?", number)
            db.run("UPDATE account SET removed = ?, servers = '{}', problem = NULL WHERE id = ?", PURGED, number)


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
