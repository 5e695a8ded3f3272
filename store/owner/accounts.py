"""Removes an account from this device."""

from store.accounts import manage
from store.disk import accounts, find_rows, queue, unscrubbed
from store.disk.store import Store
from store.owner.cancel import CANCELLABLE
from store.owner.scrub import NotScrubbed, scrub
from store.terms import State


def remove_account(store: Store, name: str, *, purge: bool) -> list[str]:
    """Never touches the server. Returns what could not be done yet; deleting the secret is retried by each sync."""
    db, account = store.db, store.only(name)
    with db.write():
        accounts.note(db, account.id, removed=accounts.Removed.YES)
        queue.abandon(db, find_rows.in_state(db, account.id, CANCELLABLE), State.CANCELLED)
        config = manage.remove_account(store.config, account.name)
    problems = manage.delete_pending_secrets(config)
    if purge:
        # From here on any scrub finishes the work, so a kill leaves nothing behind for good.
        with store.sync_lock(account, wait=True), db.write():
            accounts.set_aside(db, account.id, account.directory)
            accounts.note(db, account.id, removed=accounts.Removed.PURGING)
            unscrubbed.note(db, words=True)
        try:
            scrub(store)
        except NotScrubbed as problem:
            problems.append(str(problem))
    return problems
