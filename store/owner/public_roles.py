"""Stores of format 1 could give a role to a public folder. This keeps queued mail from following it there."""

import msgspec

from store.actions import states
from store.actions.kinds import Create
from store.disk import queue
from store.disk.sql import IS_OPEN
from store.owner.session import RemoteFolder, Session


def withdraw(session: Session, folder: RemoteFolder, path: str) -> None:
    """For a shared folder that is losing its role, and is called `path` from now on. Needs a write transaction."""
    db = session.db
    rows = queue.load(db, f"account = ? AND {IS_OPEN} AND target = ?", session.account.id, folder.id)
    parked = []
    for row in rows:
        if isinstance(row.action, Create) and row.action.role:
            if row.state not in (states.RUNNING, states.ACKNOWLEDGED):
                queue.rewrite(db, row, msgspec.structs.replace(row.action, folder=None))
        elif row.state in (states.QUEUED, states.HELD):
            parked.append(row)
    reason = f"Other users can read {path}. Retry this only if the mail may go there"
    if parked := queue.abandon(db, parked, states.FAILED, reason):
        more = f" and {len(parked) - 1:,} more" if parked[1:] else ""
        session.report.parked.append(f"q{parked[0].id}{more} failed: {reason}")
    session.alert(
        f"public {folder.role}",
        f"{path} was used as your {folder.role} folder, but other users can read it. It no longer is. "
        "Look there for mail of yours, and move that out.",
    )
