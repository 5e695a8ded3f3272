"""Mail in transit: a message that is moving to another account shows there, under its old id, until it is uploaded."""

from collections.abc import Sequence

from store.actions.action import NewRow
from store.actions.folders import Folders
from store.actions.intents.base import Mail
from store.disk import messages, moved
from store.disk.database import Database
from store.errors import ShepError


def follow(db: Database, rows: Sequence[NewRow]) -> None:
    """Makes the rows on such mail wait for its upload, which then gives them the new id."""
    uploads = moved.in_transit(db, (row.message for row in rows))
    for row in rows if uploads else ():
        if upload := uploads.get((row.account, row.message)):
            row.after, row.after_index = upload, None


def refuse_onward(db: Database, folders: Folders, mail: Sequence[Mail], rows: Sequence[NewRow]) -> None:
    """Such mail cannot go on to a third account, since the second does not have it yet."""
    leaving = messages.by_id(db, (row.action.copied() for row in rows))
    for each in mail if leaving else ():
        if each.id in leaving and (shown := each.source(folders)).account_id != leaving[each.id].account:
            raise ShepError(f"Message {each.id} is still on its way to {shown.account}. Sync first, or undo that.")
