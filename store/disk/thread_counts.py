"""`folder.threads`: how many threads show in a folder, which would otherwise take reading all of its messages.

Small changes keep it right. A large one makes it unknown, and readers count for themselves until a sync has done so.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import AccountId, FolderId, MessageId

COUNTED = (
    "(SELECT count(DISTINCT m.thread) FROM visible v CROSS JOIN message m ON m.id = v.message "
    "WHERE v.folder = folder.id)"
)
"""The true count, for a row of `folder`."""

_MOST_FOLLOWED = 2500  # Rows of the view in one change.
_BEING_COUNTED = -1  # Unknown, like NULL, which any change to the folder turns it back into.


def shows_in(thread: str, folder: str) -> str:
    """SQL: whether any message of the thread shows in the folder."""
    return (
        "EXISTS (SELECT 1 FROM message kin CROSS JOIN visible there ON there.key = kin.key "
        f"WHERE kin.thread = {thread} AND there.folder = {folder})"
    )


def known(db: Database, folder: FolderId) -> int | None:
    count: int | None = db.value("SELECT threads FROM folder WHERE id = ? AND threads >= 0", folder)
    return count


@contextmanager
def moving(db: Database, moved: Collection[tuple[int, FolderId, MessageId]]) -> Iterator[None]:
    """Around a change to the view, given the (key, folder, message) of the rows that come or go."""
    folders = {folder for _, folder, _ in moved}
    followed: dict[FolderId, list[MessageId]] = {
        folder: [] for folder in folders if len(moved) <= _MOST_FOLLOWED and known(db, folder) is not None
    }
    for _, folder, message in moved if followed else ():
        followed.get(folder, []).append(message)
    sql = (
        f"SELECT count(*) FROM (SELECT DISTINCT thread FROM message WHERE id IN {EACH}) touched "
        f"WHERE {shows_in('touched.thread', '?')}"
    )

    def showing() -> Counter[FolderId]:
        return Counter({folder: db.value(sql, each(messages), folder) for folder, messages in followed.items()})

    before = showing()
    yield
    _adjust(db, folders - followed.keys(), before, showing())


@contextmanager
def merging(db: Database, threads: Collection[int]) -> Iterator[None]:
    """Around a change in which messages pass between these threads."""
    sql = (
        "SELECT v.folder, count(DISTINCT m.thread) FROM message m CROSS JOIN visible v ON v.key = m.key "
        f"WHERE m.thread IN {EACH} GROUP BY v.folder"
    )

    def showing() -> Counter[FolderId]:
        return Counter(dict(db.rows(sql, each(threads)) if threads else ()))

    before = showing()
    yield
    _adjust(db, (), before, showing())


def _adjust(db: Database, unknown: Iterable[FolderId], before: Counter[FolderId], after: Counter[FolderId]) -> None:
    changes = [(after[folder] - before[folder], folder) for folder in before | after if after[folder] != before[folder]]
    sql = "UPDATE folder SET threads = iif(threads >= 0, threads + ?, NULL) WHERE id = ? AND threads NOTNULL"
    db.run_many(sql, [*changes, *((None, folder) for folder in unknown)])


def forget(db: Database) -> None:
    db.run("UPDATE folder SET threads = NULL WHERE threads NOTNULL")


def recount(db: Database, account: AccountId) -> None:
    """Counts where it is unknown, keeping no writer waiting. The caller holds the account's sync lock."""
    # A first download would only pay for keeping the count.
    due = "account = ? AND total AND (filled OR NOT synced) AND coalesce(threads < 0, 1)"
    if not db.value(f"SELECT 1 FROM folder WHERE {due}", account):
        return
    with db.write(durable=False):
        db.run(f"UPDATE folder SET threads = {_BEING_COUNTED} WHERE {due}", account)
    with db.read():
        counts = db.rows(f"SELECT {COUNTED}, id FROM folder WHERE account = ? AND threads = {_BEING_COUNTED}", account)
    with db.write(durable=False):
        db.run_many(f"UPDATE folder SET threads = ? WHERE id = ? AND threads = {_BEING_COUNTED}", counts)
