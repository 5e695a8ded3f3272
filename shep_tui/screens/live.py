"""What Activity and the Outbox have in common: a list that follows the store, and the commands that mend its rows."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Generic, TypeVar

from shep_tui.keys.router import Typed
from shep_tui.screens.base import FullScreen
from shep_tui.widgets.dialog import Question
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Pane
from shep_tui.widgets.row_list import Cell, RowList
from store.actions.states import Origin
from store.disk.store import Store
from store.producer.recovery import Recovery

S = TypeVar("S")
REST_SECONDS = 0.1  # Between reads, so that a busy sync leaves the reader time for other work.
_STATES = {
    "needs-review": ("? Needs review", "warning"),
    "failed": ("✗ Failed", "error"),
    "held": ("■ Held", "warning"),
    "paused": ("‖ Paused", "warning"),
    "queued": ("· Waiting", "accent"),
    "waiting": ("· Waiting", "accent"),
    "running": ("▸ Running", "accent"),
    "acknowledged": ("▸ Running", "accent"),
    "kept": ("◆ Kept here", "flag"),
    "complete": ("✓ Done", "success"),
    "cancelled": ("– Cancelled", "muted"),
    "undone": ("← Undone", "muted"),
}


def state_cell(state: str, label: str = "") -> Cell:
    """A row's or a group's state in its colour, under its usual label or this one."""
    usual, style = _STATES[state]
    return Cell(label or usual, 14, style)


class LiveScreen(FullScreen, Generic[S]):
    """It reads what it shows again whenever the store changes."""

    ON_OFFER: ClassVar[frozenset[str]] = frozenset()  # The commands that apply only while `offered` lists them.

    def __init__(self, cursor: RowList) -> None:
        super().__init__()
        self.cursor = cursor  # The list that keys move in.
        self.shown: S | None = None
        self._revision = -1
        self._reading = False

    def read(self, store: Store) -> S:
        """What to show. It runs on a reader thread, in one read transaction."""
        raise NotImplementedError

    def fill(self, shown: S) -> None:
        """Puts it into the lists."""
        raise NotImplementedError

    def offered(self) -> list[tuple[object, str, str]]:
        """For each hint: whether it applies just now, its command and its label."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_interval(1, self.app.wake)  # For the ages and the countdowns.

    def redraw(self) -> None:
        store, revision = self.app.store, self.app.browser.revision

        def read() -> S:
            with store.db.read():
                return self.read(store)

        if revision != self._revision and not self._reading:
            self._revision, self._reading = revision, True
            self.app.session.read(read, self._arrived, self._unreadable)
        if self.shown is not None:
            self.fill(self.shown)
        super().redraw()

    def _arrived(self, shown: S) -> None:
        self.shown = shown
        if not self.left:
            self.fill(shown)
            self.app.session.lanes.after(REST_SECONDS, self._rested)

    def _rested(self) -> None:
        self._reading = False

    def _unreadable(self, error: Exception) -> None:
        self._reading = False
        self.app.toasts.fail(error)
        if self.shown is None:
            self.app.router.typed.clear()
            self.leave()

    def must_wait(self, typed: Typed) -> bool:
        return self.shown is None

    def hints(self) -> list[Hint]:
        return [self.hint(name, label) for applies, name, label in self.offered() if applies]

    def offers(self, name: str) -> bool:
        return name not in self.ON_OFFER or any(hint.command == name for hint in self.hints())

    def do_back(self) -> None:
        self.leave()

    def do_cancel(self) -> None:
        self.do_back()

    def do_down(self) -> None:
        self.cursor.move(1)

    def do_up(self) -> None:
        self.cursor.move(-1)

    def do_page_down(self) -> None:
        self.cursor.move(max(self.cursor.size.height - 1, 1))

    def do_page_up(self) -> None:
        self.cursor.move(-max(self.cursor.size.height - 1, 1))

    def do_first(self) -> None:
        self.cursor.move(-len(self.cursor.lines))

    def do_last(self) -> None:
        self.cursor.move(len(self.cursor.lines))

    def wheel(self, pane: Pane, rows: int) -> None:
        if isinstance(pane, RowList):
            pane.move(rows)

    def recover(self, job: Callable[[Recovery], object]) -> None:
        store = self.app.store
        self.app.session.write(lambda: job(Recovery(store, Origin.APP)))

    def ask_what_happened(self, name: str, label: str, sending: bool) -> None:
        """Asks a person to settle a row or a group whose result is unknown."""
        if sending:
            text = (
                f"{label}\n\nNobody knows whether the server took this message. Ask a recipient, or look in the "
                "provider's own Sent folder.\n\nIf it did leave, sending it again delivers it twice."
            )
            done, again = "It was delivered", "Send it again"
        else:
            text = (
                f"{label}\n\nShep cannot prove whether the server did this. Look at the mailbox in webmail or on "
                "another device.\n\nIf it was done, running it again may leave a second copy."
            )
            done, again = "It was done", "Run it again"

        def settle(was_done: bool) -> None:
            self.recover(lambda recovery: recovery.resolve([name], done=was_done))

        answers = {"d": (done, partial(settle, True)), "a": (again, partial(settle, False))}
        Question("The result is unknown", text, answers).open(self.app)
