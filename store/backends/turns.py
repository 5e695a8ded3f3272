"""Shares a pass between a long transfer, the queue, and a person who is waiting for one message."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from store.backends.base import Backend

T = TypeVar("T")

PASS_SECONDS = 60  # Then the next pass looks for new mail.
_GATHER_SECONDS = 0.4
_LONGEST_WAIT = 10  # Seconds, for a process that is opening mail. It may have been suspended.


class Turns:
    def __init__(self, backend: Backend, drain: Callable[[], None]) -> None:
        self._backend, self._session, self._drain = backend, backend.session, drain
        self._staged = backend.db.staged()
        self._deadline, self._ticked = time.monotonic() + PASS_SECONDS, time.monotonic()
        self._gives_way = True
        self.is_paused = False

    def run(self, transfer: Callable[[], None]) -> bool:
        """Runs it again after each pause. Returns whether it came to its end, rather than the pass."""
        while True:
            self.is_paused = False
            transfer()
            if not self.is_paused:
                return True
            give_up = time.monotonic() + _LONGEST_WAIT
            while not self._is_over() and self._is_wanted_elsewhere() and not self.has_new_rows():
                self._gives_way = time.monotonic() < give_up
                time.sleep(0.01)
            if not self._is_over():
                self.drain()
            if self._is_over():
                return False

    def allowed(self, requests: Iterator[T]) -> Iterator[T]:
        """Ends early when the transfer has to pause. The first always passes, so that each turn gets somewhere."""
        for number, request in enumerate(requests):
            if number and (self._is_over() or self.has_new_rows() or self._is_wanted_elsewhere()):
                self.is_paused = True
                return
            yield request

    @staticmethod
    def gathered(answers: Iterator[T], size_of: Callable[[T], int], enough: int) -> Iterator[list[T]]:
        """Joins answers that come quickly, since a commit costs much the same for many."""
        some: list[T] = []
        size, since = 0, time.monotonic() - _GATHER_SECONDS  # The first is shown at once.
        for answer in answers:
            some.append(answer)
            size += size_of(answer)
            if size >= enough or time.monotonic() - since >= _GATHER_SECONDS:
                yield some
                some, size, since = [], 0, time.monotonic()
        if some:
            yield some

    def has_new_rows(self) -> bool:
        return self._backend.db.staged() != self._staged

    def drain(self) -> None:
        self._staged = self._backend.db.staged()
        self._drain()

    def is_second_over(self) -> bool:
        """True at most once a second."""
        if is_over := time.monotonic() - self._ticked >= 1:
            self._ticked = time.monotonic()
        return is_over

    def _is_over(self) -> bool:
        return self._session.stop.is_set() or time.monotonic() > self._deadline or self._backend.failure is not None

    def _is_wanted_elsewhere(self) -> bool:
        """Whether another process needs the link, to open a message."""
        if not self._gives_way:
            return False
        with self._session.store.opening_lock(self._session.account) as is_free:
            return not is_free
