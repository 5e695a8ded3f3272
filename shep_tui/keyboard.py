"""Runs keys strictly in the order typed. One that needs something still loading waits, and so do those behind it."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from shep_tui.keymap import Chord
from shep_tui.model.listing import NotYet
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session


class Typed(NamedTuple):
    key: str  # Empty for pasted text.
    text: str  # What it would type into a field.
    event: object = None  # To pass on, if another screen is in front by the time its turn comes.


def key_name(key: str, character: str | None) -> str:
    """A key that Textual reports, as bindings spell it."""
    if character and character.isprintable() and not key.startswith(("ctrl+", "alt+", "super+", "meta+")):
        return "space" if character == " " else character
    return key


class Keyboard:
    def __init__(self, session: "Session") -> None:
        self.typed: deque[Typed] = deque()
        self.steps: deque[str] = deque()
        self.chord: Chord = ()
        self.holds = 0
        self._session = session

    @property
    def waiting(self) -> bool:
        return bool(self.holds or self.typed or (self.steps and not self._session.dialog))

    def run_next(self, *steps: str) -> None:
        self.steps.extendleft(reversed(steps))

    def pump(self, in_front: Callable[[], bool]) -> None:
        session = self._session
        while True:
            session.reconcile()
            if self.holds:
                return
            if self.steps and not session.dialog:
                step = self.steps.popleft()
                if not self.attempt(lambda: self._run(step)):  # noqa: B023
                    self.steps.appendleft(step)
                    return
            elif self.typed and in_front():
                if not self.attempt(lambda: self._press(self.typed[0])):
                    return
                self.typed.popleft()
            else:
                return

    def attempt(self, work: Callable[[], object]) -> bool:
        """False if it has to be tried again. A refusal ends a sequence of commands."""
        try:
            work()
        except NotYet:
            return False
        except Exception as error:  # Even a fault in one command must not take an open draft down with the app.
            self.steps.clear()
            self._session.fail(error)
        return True

    def _run(self, step: str) -> None:
        found, argument = self._session.keymap.parse(step)
        if found is None or found.run is None:
            raise ShepError(f"There is no command {step!r}.")
        found.run(self._session, *([argument] if argument else []))

    def _press(self, typed: Typed) -> None:
        session = self._session
        if session.dialog and typed.key in ("ctrl+c", "ctrl+q"):
            session.dismiss()
        if session.dialog:
            session.dialog.press(typed.key, typed.text)
        elif typed.key:
            chord, self.chord = (*self.chord, typed.key), ()
            if chord in session.keymap.mail:
                self.steps.extend(session.keymap.mail[chord])
            elif any(session.keymap.continuations(chord)):
                self.chord = chord
