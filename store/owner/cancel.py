"""Retracts rows. Holding the sync lock makes it certain that the server never hears of them."""

from collections.abc import Sequence
from contextlib import ExitStack

from store.actions import states
from store.actions.action import Row
from store.disk import find_rows, queue
from store.disk.store import Store
from store.errors import ShepError, TryLater
from store.producer.recovery import named_rows
from store.terms import State

CANCELLABLE = (*states.UNDISPATCHED, State.FAILED, State.NEEDS_REVIEW)


def cancellable(store: Store, names: Sequence[str]) -> list[Row]:
    """What `cancel` would retract, for asking first. Fails as `cancel` would."""
    with ExitStack() as locks:
        return _locked_rows(store, names, locks)


def cancel(store: Store, names: Sequence[str]) -> list[Row]:
    """A cancelled send has its `draft` editable again."""
    with ExitStack() as locks:
        _locked_rows(store, names, locks)
        with store.db.write():
            queue.announce(store.db)
            return queue.abandon(store.db, named_rows(store, names, CANCELLABLE, "cancel"), State.CANCELLED)


def _locked_rows(store: Store, names: Sequence[str], locks: ExitStack) -> list[Row]:
    with store.db.read():
        rows = named_rows(store, names, states.OPEN, "cancel")
    for account, is_event in sorted({(row.account, row.action.event_id() is not None) for row in rows}):
        if not locks.enter_context((store.calendar_lock if is_event else store.sync_lock)(store.accounts[account])):
            raise TryLater(
                "A sync is running, so the action may already have been applied. "
                f"`shep undo g{rows[0].group}` works meanwhile; or try again when the sync is done."
            )
    with store.db.read():
        rows = named_rows(store, names, CANCELLABLE, "cancel")
        for first, second in find_rows.pairs_with(store.db, rows):
            has_begun = first.state not in (*CANCELLABLE, State.CANCELLED)
            if has_begun and first.action.is_relied_on and second.state == State.QUEUED:
                raise ShepError(
                    f"q{first.id} has cut the series short, so its later occurrences would be lost without "
                    f"q{second.id}. `shep undo g{first.group}` takes both back."
                )
        return rows
