"""What Activity and the Outbox have in common: a list that follows the store, and the commands that mend its rows."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from shep_tui.keys.router import Typed
from shep_tui.lanes import T, Then
from shep_tui.screens.base import FullScreen
from shep_tui.widgets.dialog import Question, confirm
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Pane
from shep_tui.widgets.row_list import Cell, RowList
from store.disk.store import Store
from store.producer.recovery import Recovery
from store.terms import Origin

S = TypeVar("S")
_STATES = {
    "needs-review": ("? Needs review", "warning"),
    "failed": ("✗ Failed", "error"),
    "held": ("■ Held", "warning"),
    "paused": ("‖ Paused", "warning"),
    **dict.fromkeys(("queued", "waiting"), ("· Waiting", "accent")),
    **dict.fromkeys(("running", "acknowledged"), ("▸ Running", "accent")),
    "scheduled": ("◷ Scheduled", "accent"),
    "kept": ("◆ Kept here", "flag"),
    "complete": ("✓ Done", "success"),
    "cancelled": ("– Cancelled", "muted"),
    "undone": ("← Undone", "muted"),
}


class Meant(NamedTuple):
    """The row or group that a command is about."""

    name: str  # Such as q12 or g7.
    text: str
    sends: bool  # It hands a message to a server or, for an event, has the calendar's server mail people.
    is_event: bool = False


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
        self._read_at: object = None  # The store's revision and the settings.

    def read(self, store: Store) -> S:
        """What to show. It runs on a reader thread."""
        raise NotImplementedError

    def fill(self, shown: S) -> None:
        """Puts it into the lists."""
        raise NotImplementedError

    def offered(self) -> list[tuple[object, str, str]]:
        """For each hint: whether it applies just now, its command and its label."""
        raise NotImplementedError

    def meant(self) -> Meant:
        """What is under the cursor."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_interval(1, self.app.wake)  # For the ages and the countdowns.

    def redraw(self) -> None:
        if self._read_at != (now := (self.app.browser.revision, self.app.store.config)):
            self._read_at, read = now, partial(self.read, self.app.store)
            self.app.session.lanes.run_newest("live", read, self._arrived, self._unreadable)
        if self.shown is not None:
            self.fill(self.shown)
        super().redraw()

    def _arrived(self, shown: S) -> None:
        self.shown = shown
        if not self.left:
            self.fill(shown)

    def _unreadable(self, error: Exception) -> None:
        self.app.toasts.fail(error)
        if self.shown is None:
            self.app.router.typed.clear()
            self.leave()

    def must_wait(self, typed: Typed) -> bool:
        return self.shown is None

    def hints(self) -> list[Hint]:
        return [self.hint(name, label) for applies, name, label in self.offered() if applies]

    def offers(self, name: str) -> bool:
        return name not in self.ON_OFFER or any(applies and each == name for applies, each, _ in self.offered())

    def handler(self, name: str) -> Callable[..., object] | None:
        page, whole = max(self.cursor.size.height - 1, 1), len(self.cursor.lines)
        moves = {"down": 1, "up": -1, "page-down": page, "page-up": -page, "first": -whole, "last": whole}
        if name in moves:
            return partial(self.cursor.move, moves[name])
        return super().handler("back" if name == "cancel" else name)

    def do_back(self) -> None:
        self.leave()

    def wheel(self, pane: Pane, rows: int) -> None:
        if isinstance(pane, RowList):
            pane.move(rows)

    def write(self, job: Callable[[], T], then: Then[T] = lambda _: None) -> None:
        """Changes the store. Later keys wait until the list shows that, or they would act on a line that has gone."""

        def written(result: T) -> None:
            self.app.router.run_next([partial(then, result)])
            self.app.fetch(partial(self.read, self.app.store), self._arrived)

        self.app.session.write(job, *self.app.router.expect(written))

    def recover(self, change: Callable[[Recovery, list[str]], object], meant: Meant | None = None) -> None:
        """Applies one of Recovery's methods, by default to what is under the cursor."""
        store, names = self.app.store, [(meant or self.meant()).name]
        self.write(lambda: change(Recovery(store, Origin.APP), names))

    def do_retry(self) -> None:
        self.recover(Recovery.retry)

    def do_release(self) -> None:
        meant = self.meant()
        verb, more = ("Approve", "\n\nThe next sync applies it" + ", which mails people" * meant.sends + ".")
        verb, more = ("Send", "") if meant.sends and not meant.is_event else (verb, more)
        confirm(self.app, f"{verb} this?", meant.text + more, verb, partial(self.recover, Recovery.approve, meant))

    def do_resolve(self) -> None:
        meant = self.meant()
        is_message = meant.sends and not meant.is_event
        if meant.is_event:
            doubt = "Shep cannot prove whether the calendar's server did this. Look at the event on another device."
            doubt += "\n\nIf it was done, running it again may mail people twice." * meant.sends
        elif is_message:
            doubt = "Nobody knows whether the server took this message. Ask a recipient, or look in the provider's own "
            doubt += "Sent folder.\n\nIf it did leave, sending it again delivers it twice."
        else:
            doubt = "Shep cannot prove whether the server did this. Look at the mailbox in webmail or on another "
            doubt += "device.\n\nIf it was done, running it again may leave a second copy."
        labels = ("It was delivered", "Send it again") if is_message else ("It was done", "Run it again")
        settle = [partial(self.recover, partial(Recovery.resolve, done=each), meant) for each in (True, False)]
        answers = zip("da", labels, settle, strict=True)
        Question.ask(self.app, "The result is unknown", f"{meant.text}\n\n{doubt}", *answers)
