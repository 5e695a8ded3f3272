"""The work that comes with time: snoozed mail returns, and what nothing can need any more is let go."""

import time

from store.disk import drafts, queue, snoozes, viewing
from store.disk.database import DiskError
from store.errors import ShepError
from store.owner.owner import Owner


def return_snoozed(owner: Owner) -> None:
    if snoozes.due(owner.db, owner.account.id, time.time()):
        from store.producer.producer import return_due  # The producer is slow to load, and few syncs need it.

        try:
            return_due(owner.store, owner.account.id)
        except DiskError:
            raise
        except ShepError as error:  # The rest of the sync must not wait for it.
            owner.report.leave_out("snoozed", f"Snoozed mail could not be brought back: {error}")


def collect(owner: Owner) -> None:
    for drop_spent in (snoozes.drop_spent, queue.drop_spent_bodies, drafts.drop_spent):
        drop_spent(owner.db, owner.account.id)
    viewing.sweep(owner.db)
