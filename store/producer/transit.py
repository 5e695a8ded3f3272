"""Mail in transit: a message that is moving to another account shows there, under its old id, until it is uploaded."""

from collections.abc import Sequence

from store.actions import states
from store.actions.row import NewRow
from store.disk.database import Database
from store.disk.sql import EACH, each, state_in


def follow(db: Database, rows: Sequence[NewRow]) -> None:
    """Makes the rows on such mail wait for its upload, which then gives them the new id."""
    active = state_in(states.ACTIVE)
    uploading = f"message IS NULL AND {active} AND kind = 'create'"
    if not db.value(f"SELECT 1 FROM queue INDEXED BY queue_other WHERE {uploading} LIMIT 1"):
        return
    uploads = {
        (account, message): upload
        for account, message, upload in db.run(
            "SELECT upload.account, removal.message, upload.id FROM queue removal CROSS JOIN queue upload "
            f"ON upload.id = removal.after WHERE removal.message IN {EACH} AND removal.kind = 'remove' "
            f"AND removal.target NOTNULL AND +upload.{active}",
            each(row.message for row in rows if row.message is not None),
        )
    }
    for row in rows if uploads else ():
        if upload := uploads.get((row.account, row.message)):
            row.after, row.after_index = upload, None
