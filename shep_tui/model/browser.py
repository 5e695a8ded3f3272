"""Where a person is on the mail screen: the view, the pane with the cursor, and the message being read."""

from asyncio import TimerHandle
from typing import Literal, NamedTuple

from shep_tui.lanes import Failed, Lanes, NotYet
from shep_tui.model.conversation import Conversation
from shep_tui.model.listing import Listing
from shep_tui.model.originals import Originals
from shep_tui.model.status import Status
from shep_tui.model.views import ListedView, View, full_name, listed_views
from store.accounts.settings import App
from store.actions.folders import Folder, Folders
from store.disk.store import Store
from store.errors import ShepError
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import FolderId, Role

PREVIEW_DELAY = 0.04  # Longer than a held key's repeat, so that rows which are only passed over are not rendered.
SIDEBAR_FROM, SIDEBAR_BESIDE_READER_FROM, PREVIEW_FROM = 72, 110, 160
MIN_PREVIEW = 78  # Mail that is wrapped at 74 columns fits.
HEADING_ROWS = FOOTER_ROWS = 2


class Widths(NamedTuple):
    """The width of each pane, 0 if it is hidden."""

    sidebar: int
    messages: int
    reader: int


class Browser:
    """The state of the mail screen, which its commands change and its panes draw."""

    def __init__(self, store: Store, lanes: Lanes, status: Status, originals: Originals, failed: Failed) -> None:
        self.listing = Listing(Reader(store), lanes, View(threads=store.config.app.threads), self._landed, failed)
        self.conversation = Conversation(Reader(store), originals, lanes)
        self.pane: Literal["sidebar", "list", "reader"] = "list"
        self.width = 80
        self.sidebar_shown = self.preview_shown = True
        self.selecting_all = False
        self.on_outbox = False  # Whether the sidebar's cursor is on the Outbox, which is a screen and not a view.
        self.searching: Literal["here", "everywhere"] | None = None  # Where the search being typed looks.
        self.range_start: int | None = None  # The key of the row that was selected last.
        self.revision = 0  # The newest that the store is known to have reached.
        self._store, self._lanes, self._status = store, lanes, status
        self._described: tuple[int, View] | None = None
        self._visited: tuple[int, str] | None = None
        self._previewing: int | None = None
        self._preview_timer: TimerHandle | None = None
        self._listed: tuple[Folders | None, int, list[ListedView]] | None = None
        if store.accounts:
            self.listing.show(self.listing.view)

    def follow_settings(self, before: App) -> None:
        """Applies those of the store's `[app]` settings that differ from `before`. The rest stay as keys left them."""
        settings = self._store.config.app
        if settings.threads != before.threads:
            self.show(self.listing.view._replace(threads=settings.threads))

    def resize(self, width: int, height: int) -> None:
        self.width = width
        self.listing.resize(height - HEADING_ROWS - FOOTER_ROWS)

    def widths(self) -> Widths:
        width, reading = self.width, self.pane == "reader"
        side = min(28, max(20, width // 7))
        wanted = self.sidebar_shown and width >= (SIDEBAR_BESIDE_READER_FROM if reading else SIDEBAR_FROM)
        side = side if wanted or (self.pane == "sidebar" and width > 2 * side) else 0
        rest = width - side
        if width >= PREVIEW_FROM and self.preview_shown:
            preview = max(MIN_PREVIEW, rest // 2)
            return Widths(side, rest - preview, preview)
        return Widths(side, 0, rest) if reading else Widths(side, rest, 0)

    def folders(self) -> Folders:
        """Every folder, with the unsaved changes. Raises NotYet until they are read."""
        if self.listing.folders is None:
            if self.listing.error or not self._store.accounts:
                raise ShepError("The folders could not be read.")
            raise NotYet
        return self.listing.folders

    def viewed_folders(self) -> list[Folder]:
        view, known = self.listing.view, self.listing.folders.by_id.values() if self.listing.folders else ()
        if view.saved is not None:
            return []
        return [each for each in known if (each.role == Role.INBOX if view.folder is None else each.id == view.folder)]

    def account_in_view(self) -> str | None:
        """The account of the folder that is shown, else of the row under the cursor."""
        folders, row = self.viewed_folders(), self.listing.current
        return folders[0].account if len(folders) == 1 else row.folder.account if row else None

    def title(self) -> str:
        view = self.listing.view
        if view.saved is not None:
            return view.saved
        if view.folder is None:
            return "All inboxes" if len(self._store.accounts) > 1 else "Inbox"
        return "".join(full_name(folder, self._store) for folder in self.viewed_folders())

    def views(self) -> list[ListedView]:
        """The lines of the sidebar."""
        folders, outbox = self.listing.folders, self._status.total("outbox")
        if self._listed is None or self._listed[0] is not folders or self._listed[1] != outbox:
            self._listed = folders, outbox, listed_views(self._store, folders, outbox) if self._store.accounts else []
        return self._listed[2]

    def view_index(self) -> int:
        """The line of the sidebar that its cursor is on."""
        view, listed = self.listing.view, self.views()
        wanted = view.folder, view.saved, ""
        if self.on_outbox and self.pane == "sidebar":
            wanted = None, None, "outbox"
        elif view.folder is None and view.saved is None:
            only = len(self._store.accounts) == 1 and (inboxes := self.viewed_folders())
            wanted = (inboxes[0].id, None, "") if only else (None, None, "inboxes")
        return next((index for index, each in enumerate(listed) if (each.folder, each.saved, each.kind) == wanted), 0)

    def move_in_sidebar(self, lines: int) -> None:
        self.folders()
        views, at = self.views(), self.view_index()
        beyond = views[at + 1 :] if lines > 0 else views[:at][::-1]
        stops = [each for each in beyond if each.goes_somewhere and (each.kind != "outbox" or self.pane == "sidebar")]
        for view in stops[: abs(lines)][-1:]:
            if view.kind == "outbox":
                self.on_outbox = True
            else:
                self.visit(view.folder, view.saved)

    def visit(self, folder: FolderId | None = None, saved: str | None = None) -> None:
        """Lists a folder, a saved search or, with neither, every inbox."""
        if found := self.listing.folders.by_id.get(folder) if self.listing.folders and folder else None:
            self._visited = found.account_id, found.path
            if found.role == Role.INBOX and len(self._store.accounts) == 1:
                folder = None
        self.show(View(folder, saved, threads=self.listing.view.threads))

    def show(self, view: View) -> None:
        self.close_reader()
        self.range_start, self.on_outbox = None, False
        self.listing.show(view)

    def open_reader(self, row: Entry) -> None:
        self.conversation.show(row)
        self.pane, self.listing.pinned = "reader", True

    def close_reader(self) -> None:
        if self.pane == "reader":
            self.move_to("list")

    def move_to(self, pane: Literal["sidebar", "list"]) -> None:
        self.pane, self.listing.pinned = pane, False

    def message(self) -> Entry | None:
        """The message in focus in the reader, else the one that the row under the cursor shows."""
        if self.pane != "reader":
            return self.listing.require()
        if not self.conversation.loaded:
            raise NotYet
        return self.conversation.focused

    def catch_up(self, revision: int) -> None:
        """Reads the rows again, if this revision of the store is news."""
        if revision > self.revision and self._store.accounts:
            self.revision = revision
            self.listing.refresh()

    def reconcile(self) -> None:
        """Keeps the reader on the row under the cursor, and never swaps the message that is being read."""
        row, shown = self.listing.current if self.listing.loaded else None, self.conversation.row
        if self.pane == "reader":
            if row and shown and row.id == shown.id:
                self.conversation.show(row)
            elif row and shown and {m.message for m in row.members} & {m.message for m in shown.members}:
                self.conversation.follow(row)
            elif row and shown and self.listing.has_become(shown, row):
                self.conversation.replace(shown, row)
            else:
                self.close_reader()
        if self.pane != "reader" and self.listing.loaded:
            wanted = row.id if row else None
            if wanted == (shown.id if shown else None):
                self.conversation.show(row)
            elif wanted != self._previewing or self._preview_timer is None:
                if self._preview_timer:
                    self._preview_timer.cancel()
                self._previewing, self._preview_timer = wanted, self._lanes.after(PREVIEW_DELAY, self._preview)

    def _preview(self) -> None:
        self._preview_timer = None
        if self.pane != "reader" and self.listing.loaded:
            self.conversation.show(self.listing.current)

    def _landed(self) -> None:
        snapshot, view = self.listing.snapshot, self.listing.view
        assert snapshot and self.listing.folders
        if view.folder is not None and view.folder not in self.listing.folders.by_id:
            # It was deleted, or was visited before the store had given it its number.
            known = self.listing.folders.by_id.values()
            self.visit(next((each.id for each in known if (each.account_id, each.path) == self._visited), None))
        elif self._described != (snapshot.revision, view):
            if self._described and self._described[0] != snapshot.revision:
                self.conversation.forget_failures()
                self.conversation.reload()
            self._described = snapshot.revision, view
            self.revision = max(self.revision, snapshot.revision)
            self.listing.pause = 0.4 if any(each.progress for each in self._status.accounts) else 0.1
            self._status.refresh(snapshot.scope if snapshot.scope.query else None)
