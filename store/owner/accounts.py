"""What removing an account, or pointing it at another server, means for the store."""

import shutil

from store.accounts import manage
from store.actions import states
from store.disk import accounts, queue
from store.disk.content import destroy
from store.disk.sql import chunks
from store.disk.store import Store
from store.owner.cancel import CANCELLABLE
from store.owner.lock import owner_lock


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
    if purge:
        with owner_lock(store, account, wait=True):
            for part in chunks(db.column("SELECT id FROM message WHERE account = ?", account.id), 2000):
                with db.write():
                    destroy(db, account, part)
            with db.write():
                db.run("DELETE FROM file_job WHERE account = ?", account.id)
                db.run("DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE account = ?)", account.id)
                db.run("DELETE FROM draft_bulk WHERE draft IN (SELECT id FROM draft WHERE account = ?)", account.id)
                db.run("DELETE FROM draft WHERE account = ?", account.id)
            for area in ("mail", "originals"):
                if (directory := db.data_dir / area / account.directory).exists():
                    shutil.rmtree(directory)
    return manage.delete_pending_secrets(config)
