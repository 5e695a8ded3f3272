"""A message that moves to another account gets a new id. These tell which id follows which."""

from collections.abc import Iterable

from store.actions import states
from store.disk.database import Database
from store.disk.sql import EACH, each, state_in
from store.terms import AccountId, MessageId, RowId

_PAIR = "removal.after = upload.id AND removal.kind = 'remove' AND upload.kind = 'copy-across'"
_IS_MOVE = f"{_PAIR} AND removal.account != upload.account AND +upload.state = 'complete' AND upload.message NOTNULL"
_ACTIVE = state_in(states.ACTIVE)


def new_ids(db: Database, old: Iterable[MessageId | None]) -> dict[MessageId, MessageId]:
    """For those whose move has made its upload, whether or not the original has been removed since."""
    sql = "SELECT removal.message, upload.message FROM queue removal CROSS JOIN queue upload"
    return dict(db.rows(f"{sql} WHERE removal.message IN {EACH} AND {_IS_MOVE} ORDER BY upload.id", each(old)))


def replaced_by(db: Database, new: Iterable[MessageId]) -> dict[MessageId, MessageId]:
    """Old id to new one, for the messages that these have replaced in the view."""
    sql = "SELECT removal.message, upload.message FROM queue upload CROSS JOIN queue removal"
    unlisted = "NOT EXISTS (SELECT 1 FROM message m JOIN visible v ON v.key = m.key WHERE m.id = removal.message)"
    return dict(db.rows(f"{sql} WHERE upload.message IN {EACH} AND {_IS_MOVE} AND {unlisted}", each(new)))


def in_transit(db: Database, messages: Iterable[MessageId | None]) -> dict[tuple[AccountId, MessageId | None], RowId]:
    """The uploads that are to give these messages their new ids, by target account and old id."""
    uploading = f"message IS NULL AND {_ACTIVE} AND kind = 'copy-across'"
    if not db.value(f"SELECT 1 FROM queue INDEXED BY queue_other WHERE {uploading} LIMIT 1"):
        return {}
    found = db.run(
        "SELECT upload.account, removal.message, upload.id FROM queue removal CROSS JOIN queue upload "
        f"WHERE removal.message IN {EACH} AND {_PAIR} AND removal.target NOTNULL AND +upload.{_ACTIVE}",
        each(messages),
    )
    return {(account, message): upload for account, message, upload in found}


def unfinished_removals(db: Database, new: Iterable[MessageId]) -> list[tuple[MessageId, RowId]]:
    """Each of these that came from an account which has yet to remove its own, with the row that is to."""
    sql = f"SELECT upload.message, removal.id FROM queue upload CROSS JOIN queue removal WHERE upload.message IN {EACH}"
    return db.rows(f"{sql} AND {_IS_MOVE} AND +removal.{_ACTIVE}", each(new))
