"""The short message above the key bar, and the errors that it has shown."""

import logging
import time
from asyncio import TimerHandle
from typing import NamedTuple

from shep_tui.model.lanes import Lanes
from store.errors import ShepError
from store.mail.text import clean


class Toast(NamedTuple):
    text: str
    error: bool = False
    undoable: bool = False


class Toasts:
    """One toast shows at a time. An error stays listed in Activity after its toast has gone."""

    def __init__(self, lanes: Lanes) -> None:
        self.current: Toast | None = None
        self.errors: list[tuple[float, str]] = []  # The time and text of each.
        self.unseen_errors = 0
        self._lanes = lanes
        self._timer: TimerHandle | None = None

    def tell(self, text: str, *, error: bool = False, undoable: bool = False, seconds: float = 0) -> None:
        self.current = Toast(clean(text), error, undoable)
        if error:
            self.errors.append((time.time(), self.current.text))
            self.unseen_errors += 1
        if self._timer:
            self._timer.cancel()
        self._timer = self._lanes.after(seconds or (10 if error or undoable else 5), self.clear)

    def fail(self, error: Exception) -> None:
        if isinstance(error, ShepError):
            self.tell(str(error), error=True)
        else:
            logging.getLogger("shep").error("Unexpected error in the app", exc_info=error)
            self.tell(f"Unexpected error: {error!r}. The log has the details.", error=True)

    def clear(self) -> None:
        self.current = None
