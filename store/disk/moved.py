"""A message that moves to another account gets a new id. These tell which id follows which."""

from collections.abc import Iterable

from store.disk.database import Database
from store.disk.sql import EACH, each

_IS_MOVE = (
    "removal.after = upload.id AND removal.kind = 'remove' AND removal.account != upload.account "
    "AND upload.kind = 'create' AND +upload.state = 'complete' AND upload.message NOTNULL"
)


def new_ids(db: Database, old: Iterable[int]) -> dict[int, int]:
    """For those whose move has made its upload, whether or not the original has been removed since."""
    sql = "SELECT removal.message, upload.message FROM queue removal CROSS JOIN queue upload"
    return dict(db.rows(f"{sql} WHERE removal.message IN {EACH} AND {_IS_MOVE} ORDER BY upload.id", each(old)))


def replaced_by(db: Database, new: Iterable[int]) -> dict[int, int]:
    """Old id to new one, for the messages that these have taken the place of in the view."""
    sql = "SELECT removal.message, upload.message FROM queue upload CROSS JOIN queue removal"
    unlisted = "NOT EXISTS (SELECT 1 FROM message m JOIN visible v ON v.key = m.key WHERE m.id = removal.message)"
    return dict(db.rows(f"{sql} WHERE upload.message IN {EACH} AND {_IS_MOVE} AND {unlisted}", each(new)))
