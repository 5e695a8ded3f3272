"""All that the mail screen shows and that commands work on, for one open store."""

import logging
import time
from asyncio import TimerHandle
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from shep_tui.dialogs.dialog import Dialog
from shep_tui.dialogs.search import SearchBar
from shep_tui.draw.frame import Layout
from shep_tui.keyboard import Keyboard
from shep_tui.keymap import Keymap
from shep_tui.model.conversation import Conversation
from shep_tui.model.decisions import Decisions
from shep_tui.model.lanes import Lanes
from shep_tui.model.listing import Listing, NotYet
from shep_tui.model.pages import View
from shep_tui.model.places import Place, folder_name, places
from shep_tui.model.status import Status
from store.actions.states import FAILED
from store.disk.folders import Folder, Folders
from store.disk.store import Store
from store.errors import ShepError
from store.mail.text import clean
from store.reader.activity import Group
from store.reader.reader import Reader

if TYPE_CHECKING:
    from shep_tui.application import ShepApp
    from store.producer.history import Reversal

T = TypeVar("T")
PREVIEW_DELAY = 0.04  # Longer than a held key's repeat, so that rows which are only passed over are not rendered.


class Toast(NamedTuple):
    text: str
    error: bool = False
    undoable: bool = False


class Session:
    app: "ShepApp"

    def __init__(self, store: Store, keymap: Keymap, lanes: Lanes) -> None:
        self.store, self.keymap, self.lanes = store, keymap, lanes
        self.reader = Reader(store)
        self.listing = Listing(self.reader, lanes, View(threads=store.config.app.threads), self._landed, self.fail)
        self.conversation = Conversation(self.reader, lanes)
        self.status = Status(store, lanes, self.fail, self._stuck)
        self.decisions = Decisions(store, lanes, self.listing, self)
        self.keyboard = Keyboard(self)
        self.focus: Literal["sidebar", "list", "reader"] = "list"
        self.layout = Layout()
        self.dialog: Dialog | None = None
        self.toast: Toast | None = None
        self.errors: list[tuple[float, str]] = []
        self.unseen_errors = 0
        self.sidebar_shown = self.preview_shown = True
        self.selecting_all = self.on_outbox = False
        self.range_start: int | None = None  # The key of the row that was selected last.
        self.open_drafts: Callable[[], int] = lambda: 0
        self.announce: Callable[[int], None] = lambda revision: None
        self.revision = 0
        self._described: tuple[int, View] | None = None
        self._toast_timer: TimerHandle | None = None
        self._preview_timer: TimerHandle | None = None
        self._visited: tuple[int, str] | None = None
        self._previewing: int | None = None
        self._places: tuple[Folders | None, int, list[Place]] | None = None
        if store.accounts:
            self.listing.show(self.listing.view)

    @property
    def searching(self) -> SearchBar | None:
        return self.dialog if isinstance(self.dialog, SearchBar) else None

    @property
    def idle(self) -> bool:
        """Nothing is loading, being written or waiting its turn."""
        busy = self.lanes.outstanding() or self.keyboard.waiting or self._preview_timer
        return not busy and self.listing.idle

    def folders(self) -> Folders:
        if self.listing.folders is None:
            if self.listing.error or not self.store.accounts:
                raise ShepError("The folders could not be read.")
            raise NotYet
        return self.listing.folders

    def viewed_folders(self) -> list[Folder]:
        view, known = self.listing.view, self.listing.folders.by_id.values() if self.listing.folders else ()
        if view.saved is not None:
            return []
        return [each for each in known if (each.role == "inbox" if view.folder is None else each.id == view.folder)]

    def title(self) -> str:
        view, several = self.listing.view, len(self.store.accounts) > 1
        if view.saved is not None:
            return view.saved
        if view.folder is None:
            return "All inboxes" if several else "Inbox"
        return "".join(f"{each.account} › " * several + folder_name(each) for each in self.viewed_folders())

    def places(self) -> list[Place]:
        folders, outbox = self.listing.folders, self.status.total("outbox")
        if self._places is None or self._places[0] is not folders or self._places[1] != outbox:
            self._places = folders, outbox, places(self.store, folders, outbox) if self.store.accounts else []
        return self._places[2]

    def place_index(self) -> int:
        view, listed = self.listing.view, self.places()
        folder, kind = view.folder, ""
        if self.on_outbox and self.focus == "sidebar":
            return next(index for index, place in enumerate(listed) if place.kind == "outbox")
        if folder is None and view.saved is None:
            inboxes = self.viewed_folders()
            folder, kind = (inboxes[0].id, "") if inboxes and len(self.store.accounts) == 1 else (None, "inboxes")
        wanted = folder, view.saved, kind
        return next((index for index, each in enumerate(listed) if (each.folder, each.saved, each.kind) == wanted), 0)

    def visit(self, folder: int | None = None, saved: str | None = None) -> None:
        if found := self.listing.folders.by_id.get(folder or 0) if self.listing.folders else None:
            self._visited = found.account_id, found.path
            if found.role == "inbox" and len(self.store.accounts) == 1:
                folder = None
        self.show(View(folder, saved, threads=self.listing.view.threads))

    def show(self, view: View) -> None:
        self.close_reader()
        self.range_start, self.on_outbox = None, False
        self.listing.show(view)

    def close_reader(self) -> None:
        if self.focus == "reader":
            self.focus = "list"
        self.listing.pinned = False

    def dismiss(self) -> None:
        """Closes the dialog unanswered, which also ends the sequence of commands that opened it."""
        self.dialog = None
        self.keyboard.steps.clear()

    def fetch(self, job: Callable[[], T], then: Callable[[T], object]) -> None:
        """Reads what a command needs. Later keys wait for it."""

        def finish(work: Callable[[], object]) -> None:
            self.keyboard.holds -= 1
            self.selecting_all = False
            self.keyboard.attempt(work)

        def failed(error: Exception) -> None:
            self.keyboard.steps.clear()
            finish(lambda: self.fail(error))

        self.keyboard.holds += 1
        self.lanes.run("commands", job, lambda found: finish(lambda: then(found)), failed)

    def catch_up(self, revision: int) -> None:
        """The store has reached this revision."""
        if revision > self.revision and self.store.accounts:
            self.revision = revision
            self.listing.refresh()

    def reconcile(self) -> None:
        """Keeps the reader on the row under the cursor, and never swaps the message that is being read."""
        row, shown = self.listing.current if self.listing.loaded else None, self.conversation.row
        if self.focus == "reader":
            if row and shown and row.id == shown.id:
                self.conversation.show(row)
            elif row and shown and {m.message for m in row.members} & {m.message for m in shown.members}:
                self.conversation.follow(row)
            elif row and shown and self.listing.has_become(shown, row):
                self.conversation.replace(shown, row)
            else:
                self.close_reader()
        if self.focus != "reader" and self.listing.loaded:
            wanted = row.id if row else None
            if wanted == (shown.id if shown else None):
                self.conversation.show(row)
            elif wanted != self._previewing or self._preview_timer is None:
                if self._preview_timer:
                    self._preview_timer.cancel()
                self._previewing, self._preview_timer = wanted, self.lanes.after(PREVIEW_DELAY, self._preview)

    def _preview(self) -> None:
        self._preview_timer = None
        if self.focus != "reader" and self.listing.loaded:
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
                self.announce(snapshot.revision)
            self._described = snapshot.revision, view
            self.revision = max(self.revision, snapshot.revision)
            self.listing.pause = 0.4 if self.status.total("to_download") else 0.1
            self.status.refresh(snapshot.scope if snapshot.scope.query else None)

    def tell(self, text: str, *, error: bool = False, undoable: bool = False, seconds: float = 0) -> None:
        toast = self.toast = Toast(clean(text), error, undoable)
        if error:
            self.errors.append((time.time(), toast.text))
            self.unseen_errors += 1
        if self._toast_timer:
            self._toast_timer.cancel()
        self._toast_timer = self.lanes.after(seconds or (10 if error or undoable else 5), self.clear_toast)

    def clear_toast(self) -> None:
        self.toast = None

    def fail(self, error: Exception) -> None:
        if isinstance(error, ShepError):
            self.tell(str(error), error=True)
        else:
            logging.getLogger("shep").error("Unexpected error in the app", exc_info=error)
            self.tell(f"Unexpected error: {error!r}. The log has the details.", error=True)

    def _stuck(self, group: Group) -> None:
        key = self.keymap.key_for("activity")
        what = "failed" if group.state == FAILED else "needs review"
        reason = f": {group.error[:200].rstrip('.')}" if group.error else ""
        self.tell(f"{group.label} {what}{reason}. Press {key} to see what to do.", error=True)

    def reversed(self, reversal: "Reversal") -> None:
        self.tell(reversal.summary())
        if (draft := reversal.draft) is not None and reversal.count:
            self.app.compose_with(lambda start: start.edit_draft(self.app, draft))
