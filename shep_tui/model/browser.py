"""Where a person is on the mail screen: the view, the pane with the cursor, and the message being read."""

from asyncio import TimerHandle
from typing import Literal, NamedTuple

from msgspec.structs import asdict

from shep_tui.keys.keymap import Keymap
from shep_tui.lanes import Failed, Lanes, NotYet
from shep_tui.model.conversation import Conversation
from shep_tui.model.invitations import InvitationsOnScreen
from shep_tui.model.listing import Listing
from shep_tui.model.originals import Originals
from shep_tui.model.overlay import Effect
from shep_tui.model.selection import Selection
from shep_tui.model.status import Status
from shep_tui.model.views import ListedView, View, full_name, listed_views
from store.accounts.settings import App
from store.actions.folders import Folder, Folders
from store.disk.store import Store
from store.errors import ShepError
from store.reader.listing import Entry, Member
from store.reader.reader import Reader
from store.terms import FolderId, Layout, Role

PREVIEW_DELAY = 0.04  # Longer than a held key's repeat, so that rows which are only passed over are not rendered.
# The widths from which a pane is shown by itself, and from which it is shown if it is asked for.
SIDEBAR_FROM, SIDEBAR_BESIDE_READER_FROM, PREVIEW_FROM = (100, 60), (110, 101), (160, 120)
MIN_PREVIEW = 81  # Mail that is wrapped at 78 columns fits.
_ARRANGING = ("threads", "sort", "reverse", "unfold")
HEADING_ROWS = FOOTER_ROWS = 2


class Widths(NamedTuple):
    """The width of each pane, 0 if it is hidden."""

    sidebar: int
    messages: int
    reader: int


class Browser:
    """The state of the mail screen, which its commands change and its panes draw."""

    def __init__(
        self, store: Store, lanes: Lanes, status: Status, originals: Originals, keymap: Keymap, failed: Failed
    ) -> None:
        self.keymap = keymap  # For the keys that an invitation offers.
        settings = store.config.app
        layout = Layout(settings.sort, settings.reverse, once=True, unfold=settings.unfold)
        self.listing = Listing(Reader(store), lanes, View(threads=settings.threads), layout, self._landed, failed)
        self.conversation = Conversation(Reader(store), originals, lanes, self.listing)
        self.invitations = InvitationsOnScreen(store, lanes, originals, failed)
        self.pane: Literal["sidebar", "list", "reader"] = "list"
        self.width = 80
        self.sidebar, self.preview = settings.sidebar, settings.preview
        self.selecting_all = False
        self.on_outbox = False  # Whether the sidebar's cursor is on the Outbox, which is a screen and not a view.
        self.searching: Literal["here", "everywhere"] | None = None  # Where the search being typed looks.
        self.range_start: int | None = None  # The place of the row that was selected last.
        self.revision = 0  # The newest that the store is known to have reached.
        self._store, self._lanes, self._status = store, lanes, status
        self._described: tuple[int, View] | None = None
        self._followed: App | None = None  # The settings in force, while newer ones wait for the reader to close.
        self._visited: tuple[int, str] | None = None
        self._previewing: int | None = None
        self._preview_timer: TimerHandle | None = None
        self._listed: tuple[Folders | None, int, list[ListedView]] | None = None
        if store.accounts:
            self.listing.show(self.listing.view)

    def follow_settings(self, before: App) -> None:
        """Applies those of the store's `[app]` settings that differ from `before`. The rest stay as keys left them."""
        settings, before = self._store.config.app, self._followed or before
        if self.pane == "reader" and any(getattr(settings, name) != getattr(before, name) for name in _ARRANGING):
            self._followed = before  # They would close the reader, and the next key would act on the whole row.
            return
        self._followed = None
        changed = {name: value for name, value in asdict(settings).items() if value != getattr(before, name)}
        self.sidebar, self.preview = changed.get("sidebar", self.sidebar), changed.get("preview", self.preview)
        if "threads" in changed:
            self.show(self.listing.view._replace(threads=settings.threads))
        if layout := {name: changed[name] for name in Layout._fields if name in changed}:
            self.arrange(self.listing.layout._replace(**layout, toggled=frozenset()))

    @property
    def settings(self) -> App:
        return self._store.config.app

    def resize(self, width: int, height: int) -> None:
        self.width = width
        self.listing.resize(height - HEADING_ROWS - FOOTER_ROWS)

    def widths(self) -> Widths:
        width, reading = self.width, self.pane == "reader"
        side = min(28, max(20, width // 7))
        has_preview = self._has_room(self.preview, PREVIEW_FROM)
        least = (PREVIEW_FROM[0],) * 2 if has_preview else SIDEBAR_BESIDE_READER_FROM if reading else SIDEBAR_FROM
        wanted = self._has_room(self.sidebar, least)
        side = side if wanted or (self.pane == "sidebar" and width > 2 * side) else 0
        rest = width - side
        if has_preview:
            preview = max(MIN_PREVIEW, rest // 2)
            return Widths(side, rest - preview, preview)
        return Widths(side, 0, rest) if reading else Widths(side, rest, 0)

    def _has_room(self, setting: bool | Literal["auto"], least: tuple[int, ...]) -> bool:
        return bool(setting) and self.width >= least[setting is True]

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

    def arrange(self, layout: Layout) -> None:
        self.close_reader()
        self.range_start = None
        self.listing.arrange(layout)

    def open_reader(self, row: Entry) -> None:
        self.conversation.show(row)
        self.pane, self.listing.pinned = "reader", True

    def close_reader(self) -> None:
        if self.pane == "reader":
            self.move_to("list")

    def move_to(self, pane: Literal["sidebar", "list"]) -> None:
        was_reading, self.pane, self.listing.pinned = self.pane == "reader", pane, False
        if was_reading:
            self.conversation.leave()
            if self.listing.snapshot and self.listing.snapshot.scope.query:
                self.listing.refresh()  # The row may no longer match.
            if self._followed:
                self.follow_settings(self._followed)

    def message(self) -> Entry | None:
        """The message in focus in the reader, else the one that the row under the cursor shows."""
        if self.pane != "reader":
            row = self.listing.require()
            if row and row.id != row.members[0].message and self.listing.effects:
                raise NotYet  # An unsaved change has taken that message out of its thread's row.
            return row
        self.conversation.keep_up()
        if self.conversation.focused is None and self.conversation.is_outdated:
            raise ShepError("This message could not be read. Close the conversation, and open it again.")
        if self.conversation.focused is None:
            raise NotYet
        return self.conversation.focused

    def copies_here(self, entry: Entry) -> list[Member]:
        """Those of a message's copies that are in the folders of the view or, if none is, all of them."""
        covered = self.listing.snapshot.covered if self.listing.snapshot else ()
        return [member for member in entry.members if member.folder in covered] or entry.members

    @property
    def selection(self) -> Selection:
        """The reader has one of its own."""
        return self.conversation.selection if self.pane == "reader" else self.listing.selection

    def clear_selection(self) -> None:
        if self.pane == "reader":
            self.conversation.selection = Selection()
        else:
            self.listing.selection = Selection()

    def return_to(self, effect: Effect) -> None:
        """Puts the focus on what an undo brings back into the open conversation."""
        if self.pane != "reader" or not effect.moves:
            return
        if ranks := [rank for message in effect.members if (rank := self.conversation.rank_of(message)) is not None]:
            self.conversation.go_to(min(ranks))

    def pass_on(self, effect: Effect) -> None:
        """If the effect takes the message in focus out of its folder, goes on to the nearest that is still listed."""
        conversation, focused, snapshot = self.conversation, self.conversation.focused, self.listing.snapshot
        own = [member for member in focused.members if member.message in effect.members] if focused else []
        if not snapshot or all(member.folder in effect.applied_to(member).placements for member in own):
            return

        def stays(member: Member) -> bool:
            return member.folder in snapshot.covered and member.message not in effect.members

        listed = [each.branch.rank for each in conversation.entries if each.branch and any(map(stays, each.members))]
        if listed and self.listing.view.threads:
            conversation.set_expanded(conversation.focus, False)
            conversation.go_to(min((rank for rank in listed if rank > conversation.focus), default=max(listed)))

    def catch_up(self, revision: int) -> None:
        """Reads the rows again, if this revision of the store is news."""
        if revision > self.revision and self._store.accounts:
            self.revision = revision
            self.listing.refresh()

    def reconcile(self) -> None:
        """Keeps the reader on the row under the cursor, and never swaps the message that is being read."""
        conversation = self.conversation
        conversation.keep_up()
        if self.pane == "reader" and conversation.focused:
            self.listing.point_at_message(conversation.focused.id)
        row, shown = self.listing.current if self.listing.loaded else None, conversation.row
        if self.pane == "reader":
            if row and shown and self._goes_on(shown, row):
                conversation.row = row
            elif row and shown and self.listing.has_become(shown, row):
                conversation.follow_move(shown, row)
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

    def _goes_on(self, before: Entry, row: Entry) -> bool:
        """Whether the row is of the conversation that was opened."""
        if row.id == before.id or (self.listing.view.threads and row.thread == before.thread):
            return True
        return not {each.message for each in row.members}.isdisjoint(each.message for each in before.members)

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
                self.conversation.rendering.forget_failures()
                self.conversation.reload()
            self._described = snapshot.revision, view
            self.revision = max(self.revision, snapshot.revision)
            self.listing.pause = 0.4 if any(each.progress for each in self._status.accounts) else 0.1
            self._status.refresh(snapshot.scope if snapshot.scope.query else None)
