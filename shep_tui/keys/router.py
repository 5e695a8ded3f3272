"""The one queue that every typed key passes through, on every screen.

Textual hands a key to the widget that has the focus when it arrives, and runs a binding only once the key has bubbled
up. In a burst, letters would overtake Tab, or reach the mail list before the composer had opened. So the app takes
each key first, and the router gives it to the screen that is in front once all before it have finished.
"""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

from shep_tui.keys.keymap import Bindings, Chord, continuations
from shep_tui.lanes import Failed, NotYet, T

Task = Callable[[], object]
"""A command, a click, or the rest of a command that waited for a result."""


class Typed(NamedTuple):
    key: str  # As bindings spell it. Empty for pasted text.
    text: str = ""  # What it would put into a field.


class KeyTarget(Protocol):
    """What the router asks of a screen. `widgets.screen.KeyScreen` describes each."""

    @property
    def key_bindings(self) -> Bindings: ...
    def must_wait(self, typed: Typed) -> bool: ...
    def intercept(self, key: str) -> bool: ...
    def run_command(self, line: str) -> None: ...
    async def edit(self, typed: Typed) -> None: ...
    def redraw(self) -> None: ...


class Router:
    """Runs tasks, then keys, strictly in order. One that raises NotYet keeps its turn, and all behind it wait."""

    def __init__(self, front: Callable[[], KeyTarget | None], between: Task, failed: Failed) -> None:
        """`front` gives None while a screen is opening. `between` runs before and after each task and key."""
        self.typed: deque[Typed] = deque()
        self.tasks: deque[Task] = deque()
        self.chord: Chord = ()  # The start of a binding of several keys.
        self._front, self._between, self._failed = front, between, failed

    @property
    def waiting(self) -> bool:
        return bool(self.tasks or self.typed)

    def run_next(self, tasks: Iterable[Task]) -> None:
        """Puts these ahead of all that is waiting."""
        self.tasks.extendleft(reversed(list(tasks)))

    def take_tasks(self) -> list[Task]:
        """Takes the rest of a sequence of commands out, for a dialog to give back once it is answered."""
        tasks = list(self.tasks)
        self.tasks.clear()
        return tasks

    def expect(self, then: Callable[[T], object], failed: Failed | None = None) -> tuple[Callable[[T], None], Failed]:
        """Keeps the next turn for a background job's result. Returns the two callbacks to give that job."""
        outcome: list[Task] = []

        def turn() -> None:
            if not outcome:
                raise NotYet
            outcome[0]()

        def fail(error: Exception) -> None:
            self.tasks.clear()
            (failed or self._failed)(error)

        self.tasks.appendleft(turn)
        return lambda result: outcome.append(partial(then, result)), lambda error: outcome.append(partial(fail, error))

    async def run(self) -> None:
        """Runs all that can run now. Call it again after anything that a key may be waiting for."""
        while screen := self._front():
            self._between()
            if not self.waiting:
                return
            turn = self.tasks.popleft() if self.tasks else self.typed.popleft()
            try:
                await self._press(screen, turn) if isinstance(turn, Typed) else turn()
            except NotYet:
                self.typed.appendleft(turn) if isinstance(turn, Typed) else self.tasks.appendleft(turn)
                return
            except Exception as error:  # Even a fault in one command must not take an open draft down with the app.
                self.tasks.clear()
                self._failed(error)

    async def _press(self, screen: KeyTarget, typed: Typed) -> None:
        if screen.must_wait(typed):
            raise NotYet
        if not self.chord and screen.intercept(typed.key):
            return
        chord, self.chord = (*self.chord, typed.key), ()
        if lines := screen.key_bindings.get(chord):
            self.run_next(partial(screen.run_command, line) for line in lines)
        elif continuations(screen.key_bindings, chord):
            self.chord = chord
        else:
            await screen.edit(typed)
