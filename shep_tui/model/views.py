"""Views, which are what the message list can show, and those that the sidebar lists."""

from collections.abc import Iterable
from typing import NamedTuple

from store.actions.folders import Folder, Folders
from store.actions.roles import Role
from store.disk.store import Store
from store.ids import FolderId
from store.query.parser import quote
from store.query.scope import Scope
from store.reader.reader import Reader


class View(NamedTuple):
    """What the list shows: a folder, a saved search or, with neither, every inbox."""

    folder: FolderId | None = None
    saved: str | None = None
    query: str = ""
    everywhere: bool = False
    threads: bool = True

    @property
    def unsearched(self) -> "View":
        """The same view without the search typed over it."""
        return self._replace(query="", everywhere=False)

    def scope(self, reader: Reader) -> Scope:
        if self.query and (self.everywhere or reader.names_folders(self.query)):
            return Scope(self.query, threads=self.threads)
        if self.saved is not None:
            return narrowed(Scope(self.query, threads=self.threads), f"search:{quote(self.saved)}")
        return Scope(self.query, reader.inboxes() if self.folder is None else (self.folder,), threads=self.threads)


def narrowed(scope: Scope, term: str) -> Scope:
    return scope._replace(query=f"{term} ({scope.query})" if scope.query.strip() else term)


class ListedView(NamedTuple):
    """A line of the sidebar. With no folder, saved search or kind, it is a heading."""

    name: str
    folder: FolderId | None = None
    saved: str | None = None
    kind: str = ""  # "inboxes" or "outbox".
    depth: int = 0
    tally: int = 0
    urgent: bool = True  # The tally is of unread mail.
    pending: bool = False

    @property
    def goes_somewhere(self) -> bool:
        return self.folder is not None or self.saved is not None or bool(self.kind)


def folder_name(folder: Folder) -> str:
    if folder.role == Role.GONE:
        return "Gone from server"
    return "Inbox" + folder.path[5:] if folder.path.partition("/")[0] == "INBOX" else folder.path


def listed_views(store: Store, folders: Folders | None, outbox: int) -> list[ListedView]:
    shown = folders.shown() if folders else []
    gone = [folder for folder in folders.by_id.values() if folder.role == Role.GONE and folder.total] if folders else []
    found: list[ListedView] = []
    several = len(store.accounts) > 1
    if several:
        unread = sum(folder.unread for folder in shown if folder.role == Role.INBOX)
        found += ListedView("All inboxes", kind="inboxes", tally=unread), ListedView("")
    for account in store.accounts.values():
        own = [folder for folder in shown + gone if folder.account_id == account.id]
        found += ListedView(account.name), *_tree(own)
        if not own and not several:
            found.append(ListedView("Inbox", kind="inboxes"))
        found.append(ListedView(""))
    found.append(ListedView("Outbox", kind="outbox", tally=outbox, urgent=False))
    if store.config.searches:
        found += ListedView(""), ListedView("Searches")
    found += [ListedView(name, saved=name) for name in store.config.searches]
    return found


def full_name(folder: Folder, store: Store) -> str:
    """The folder's name, after its account's if there are several."""
    return f"{folder.account} › " * (len(store.accounts) > 1) + folder_name(folder)


def _tree(folders: list[Folder]) -> Iterable[ListedView]:
    ancestors: list[str] = []
    for folder in folders:
        name = folder_name(folder)
        while ancestors and not name.startswith(ancestors[-1] + "/"):
            ancestors.pop()
        short = name[len(ancestors[-1]) + 1 :] if ancestors else name.rpartition("/")[2] if folder.role else name
        totalled = folder.role in (Role.DRAFTS, Role.SNOOZED, Role.GONE)
        count = folder.total if totalled else folder.unread
        urgent = not totalled and folder.role not in (Role.JUNK, Role.TRASH, Role.ALL)
        yield ListedView(short, folder.id, depth=len(ancestors), tally=count, urgent=urgent, pending=folder.pending)
        ancestors.append(name)
