"""Mail in transit: a message that is moving to another account shows there, under its old id, until it is uploaded."""

from collections.abc import Sequence

from store.actions import states
from store.actions.kinds import Create
from store.actions.row import NewRow, is_upload_of_stored_mail
from store.disk import queue
from store.disk.database import Database


def follow(db: Database, rows: Sequence[NewRow]) -> None:
    """Makes the rows on such mail wait for its upload, which then gives them the new id."""
    uploads = {
        (row.account, row.action.original): row
        for row in queue.uploads(db, states.ACTIVE)
        if isinstance(row.action, Create) and is_upload_of_stored_mail(row)
    }
    for row in rows if uploads else ():
        if upload := uploads.get((row.account, row.message)):
            row.after, row.after_index = upload.id, None
