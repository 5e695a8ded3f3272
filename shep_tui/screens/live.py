"""A screen that follows the store."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from shep_tui.activity.words import needs_sign_in
from shep_tui.screens.dialogs import Choice, pick
from shep_tui.screens.ordered import OrderedScreen, explain
from shep_tui.widgets.inputs import Typed
from shep_tui.widgets.keybar import KeyBar
from shep_tui.widgets.rows import Rows
from store.producer.recovery import Recovery
from store.reader.activity import AccountStatus, Activity

S = TypeVar("S")
REST_SECONDS = 0.1  # Between reads, so that a busy sync leaves the reader time for other work.


class LiveScreen(OrderedScreen[None], Generic[S]):
    """A command that its hints do not offer does nothing."""

    ON_OFFER: ClassVar[set[str]] = set()  # The commands that apply only at times.

    def __init__(self) -> None:
        super().__init__()
        self.keybar = KeyBar()
        self.shown: S | None = None
        self._reading = self._outdated = False

    @property
    def cursor(self) -> Rows:
        """The list that keys move in."""
        raise NotImplementedError

    def fetcher(self) -> Callable[[], S]:
        """The job for the reader thread."""
        raise NotImplementedError

    def draw(self, shown: S) -> None:
        raise NotImplementedError

    def hints(self) -> dict[str, str]:
        """The label of each command that is worth naming now."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.keybar.help = self.hint("help", "Help")
        self.host.changed.subscribe(self, lambda _: self.reload())
        self.set_interval(1, self.redraw)
        self.reload()

    def reload(self) -> None:
        self._outdated = self._reading
        if not self._reading:
            self._reading = True
            self.host.read(self.fetcher(), self._arrived, self._unreadable)

    def redraw(self) -> None:
        if self.shown is not None and self.is_attached and not self.left:
            self.draw(self.shown)
            self.show_hints()

    def show_hints(self) -> None:
        self.keybar.show(self.hint(*each) for each in self.hints().items())

    def _arrived(self, shown: S) -> None:
        self.shown = shown
        if self.is_attached and not self.left:
            self.redraw()
            self.go_on()
            self.set_timer(REST_SECONDS, self._rested)

    def _rested(self) -> None:
        self._reading = False
        if self._outdated:
            self.reload()

    def _unreadable(self, error: Exception) -> None:
        self._reading = False
        self.host.tell(explain(error), error=True)
        if self.shown is None:
            self.drop_typed()
            self.leave()

    def must_wait(self, event: Typed) -> bool:
        return self.shown is None

    def offers(self, name: str) -> bool:
        return name not in self.ON_OFFER or name in self.hints()

    def action_back(self) -> None:
        self.leave()

    def action_cancel(self) -> None:
        self.action_back()

    def action_down(self) -> None:
        self.cursor.action_cursor_down()

    def action_up(self) -> None:
        self.cursor.action_cursor_up()

    def action_page_down(self) -> None:
        self.cursor.action_page_down()  # type: ignore[no-untyped-call]

    def action_page_up(self) -> None:
        self.cursor.action_page_up()  # type: ignore[no-untyped-call]

    def action_first(self) -> None:
        self.cursor.action_first()

    def action_last(self) -> None:
        self.cursor.action_last()

    def action_reconnect(self) -> None:
        from shep_tui.setup.reconnect import reconnect

        host = self.host

        def choose(accounts: list[AccountStatus]) -> None:
            names = [each.name for each in accounts if needs_sign_in(each)] or [each.name for each in accounts]
            pick(self.app, "Reconnect", names, lambda name: reconnect(host, name))

        host.read(Activity(host.store).accounts, choose)

    def action_sync(self) -> None:
        self.host.background.sync_now()
        self.host.tell("Trying now.")

    def recover(self, job: Callable[[Recovery], object]) -> None:
        store = self.host.store
        self.host.write(lambda: job(Recovery(store, "app")))

    def resolve(self, name: str, label: str, sending: bool) -> None:
        if sending:
            text = (
                f"{label}\n\nNobody knows whether the server took this message. Ask a recipient, or look in the "
                "provider's own Sent folder.\n\nIf it did leave, sending it again delivers it twice."
            )
            choices = [("d", "It was delivered"), ("a", "Send it again")]
        else:
            text = (
                f"{label}\n\nShep cannot prove whether the server did this. Look at the mailbox in webmail or on "
                "another device.\n\nIf it was done, running it again may leave a second copy."
            )
            choices = [("d", "It was done"), ("a", "Run it again")]

        def answered(key: str | None) -> None:
            if key:
                self.recover(lambda recovery: recovery.resolve([name], done=key == "d"))

        self.app.push_screen(Choice("The result is unknown", text, choices), answered)
