"""The places that the sidebar lists."""

from collections.abc import Iterable
from typing import NamedTuple

from store.disk.folders import Folder, Folders
from store.disk.sql import GONE
from store.disk.store import Store


class Place(NamedTuple):
    """With no folder, saved search or kind, a heading."""

    name: str
    folder: int | None = None
    saved: str | None = None
    kind: str = ""  # "inboxes" or "outbox".
    depth: int = 0
    count: int = 0  # type: ignore[assignment]
    urgent: bool = True  # The count is of unread mail.
    pending: bool = False

    @property
    def goes_somewhere(self) -> bool:
        return self.folder is not None or self.saved is not None or bool(self.kind)


def folder_name(folder: Folder) -> str:
    if folder.role == GONE:
        return "Gone from server"
    return "Inbox" + folder.path[5:] if folder.path.partition("/")[0] == "INBOX" else folder.path


def places(store: Store, folders: Folders | None, outbox: int) -> list[Place]:
    shown = folders.shown() if folders else []
    gone = [folder for folder in folders.by_id.values() if folder.role == GONE and folder.total] if folders else []
    found: list[Place] = []
    several = len(store.accounts) > 1
    if several:
        unread = sum(folder.unread for folder in shown if folder.role == "inbox")
        found += Place("All inboxes", kind="inboxes", count=unread), Place("")
    for account in store.accounts.values():
        own = [folder for folder in shown + gone if folder.account_id == account.id]
        found += Place(account.name), *_tree(own)
        if not own and not several:
            found.append(Place("Inbox", kind="inboxes"))
        found.append(Place(""))
    found.append(Place("Outbox", kind="outbox", count=outbox, urgent=False))
    if store.config.searches:
        found += Place(""), Place("Searches"), *(Place(name, saved=name) for name in store.config.searches)
    return found


def _tree(folders: list[Folder]) -> Iterable[Place]:
    ancestors: list[str] = []
    for folder in folders:
        name = folder_name(folder)
        while ancestors and not name.startswith(ancestors[-1] + "/"):
            ancestors.pop()
        short = name[len(ancestors[-1]) + 1 :] if ancestors else name.rpartition("/")[2] if folder.role else name
        totalled = folder.role in ("drafts", "snoozed", GONE)
        count = folder.total if totalled else folder.unread
        urgent = not totalled and folder.role not in ("junk", "trash", "all")
        yield Place(short, folder.id, depth=len(ancestors), count=count, urgent=urgent, pending=folder.pending)
        ancestors.append(name)
