"""Stores of format 1 could give a role to a public folder. This keeps queued mail from following it there."""

import msgspec

from store.actions import states
from store.actions.kinds.upload import Upload
from store.backends.imap.server import ImapServer
from store.disk import find_rows, queue
from store.disk.folders import ServerFolder
from store.terms import State


def withdraw(server: ImapServer, folder: ServerFolder, path: str) -> None:
    """For a shared folder that is losing its role, and is called `path` from now on. Needs a write transaction."""
    parked = []
    for row in find_rows.into_folder(server.db, server.account.id, folder.id):
        if isinstance(row.action, Upload) and row.action.role:
            if row.state not in (State.RUNNING, State.ACKNOWLEDGED):
                queue.rewrite(server.db, row, msgspec.structs.replace(row.action, folder=None))
        elif row.state in states.UNSTARTED:
            parked.append(row)
    reason = f"Other users can read {path}. Retry this only if the mail may go there"
    server.report.park(queue.abandon(server.db, parked, State.FAILED, reason), reason)
    server.session.alert(
        f"public {folder.role}",
        f"{path} was used as your {folder.role} folder, but other users can read it. It no longer is. "
        "Look there for mail of yours, and move that out.",
    )
