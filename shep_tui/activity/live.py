"""A screen that follows the store."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar, cast

from textual.binding import Binding, BindingType

from shep_tui.compose.dialogs import Choice
from shep_tui.compose.inputs import OrderedScreen, Typed, explain
from shep_tui.compose.keybar import Hint, KeyBar
from shep_tui.host import Host
from store.producer.recovery import Recovery

S = TypeVar("S")
REST_SECONDS = 0.1  # Between reads, so that a busy sync leaves the reader time for other work.


class LiveScreen(OrderedScreen[None], Generic[S]):
    """Its keys are the hints on show, so one that does not apply does nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "back")]

    def __init__(self) -> None:
        super().__init__()
        self.keybar = KeyBar()
        self.shown: S | None = None
        self._reading = self._outdated = False

    @property
    def host(self) -> Host:
        return cast(Host, self.app)

    def fetcher(self) -> Callable[[], S]:
        """The job for the reader thread."""
        raise NotImplementedError

    def draw(self, shown: S) -> None:
        raise NotImplementedError

    def hints(self) -> list[Hint]:
        raise NotImplementedError

    def on_mount(self) -> None:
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
            self.keybar.show(self.hints())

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

    def action_for(self, key: str, character: str | None) -> str | None:
        return next((hint.action for hint in self.hints() if hint.key in (key, character)), None)

    def action_back(self) -> None:
        self.leave()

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
