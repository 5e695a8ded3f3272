"""Runs a few jobs at once. concurrent.futures would do, but is slow to load for a sync with nothing to do."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

T = TypeVar("T")
A = TypeVar("A")


class Started(Generic[T]):
    """A job on a thread of its own."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._results: list[T] = []
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(job,), daemon=threading.current_thread().daemon)
        self._thread.start()

    def _run(self, job: Callable[[], T]) -> None:
        try:
            self._results.append(job())
        except BaseException as error:
            self._error = error

    def wait(self) -> None:
        self._thread.join()

    def result(self) -> T:
        """Waits for it, and raises what it has raised."""
        self.wait()
        if self._error:
            raise self._error
        return self._results[0]


def at_once(work: Callable[[A], T], things: Sequence[A]) -> list[T]:
    """The results in order. An error is raised once all have ended."""
    if len(things) <= 1:
        return list(map(work, things))
    jobs = [Started(partial(work, thing)) for thing in things]
    for job in jobs:
        job.wait()
    return [job.result() for job in jobs]
