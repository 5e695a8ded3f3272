"""What a screen may ask of the app."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from textual.signal import Signal

    from shep_tui.keymap import Keymap
    from store.disk.store import Store
    from store.owner.background import Background
    from store.producer.history import Reversal

T = TypeVar("T")


class Host(Protocol):
    """Call these from the UI thread. Callbacks run there too."""

    store: "Store"
    keymap: "Keymap"
    background: "Background"
    changed: "Signal[int]"
    """Published with the store's revision whenever it moves."""
    errors: list[tuple[float, str]]
    """The time and text of each error shown since the app started."""

    def read(
        self, job: Callable[[], T], then: Callable[[T], None], failed: Callable[[Exception], None] | None = None
    ) -> None:
        """Runs the job on a reader thread. By default a failure is shown and recorded."""

    def write(
        self,
        job: Callable[[], T],
        then: Callable[[T], None] | None = None,
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        """Runs the job on the one ordered writer, inside a write transaction. Quitting waits for it."""

    def tell(self, text: str, *, error: bool = False, seconds: float = 0) -> None:
        """Shows a toast. The text is never markup."""

    def offer_undo(self, text: str) -> None:
        """Shows a toast that names the undo key."""

    def announce_reversal(self, reversal: "Reversal") -> None:
        """Says what an undo or redo did, and reopens the composer if it gave back a draft."""

    def run_command(self, name: str) -> None: ...

    def key_for(self, name: str) -> str:
        """The key of a command, as a person would read it."""
