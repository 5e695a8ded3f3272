"""A second process that parses and writes mail while the owner downloads and indexes."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from store.disk.content import Content
from store.errors import ShepError
from store.owner.intake import write_originals

Task = tuple[str, int, str, Sequence[tuple[bytes, int]]]


class Parser:
    """Runs `write_originals` on each task, in order. The child ends with its input, so it never outlives us."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def result(self) -> list[tuple[Content, bool]]:
        assert self._child.stdout is not None
        try:
            result: list[tuple[Content, bool]] | OSError = pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise ShepError("The process that reads downloaded mail stopped. The next sync carries on.") from None
        if isinstance(result, OSError):
            raise result
        return result

    def close(self) -> None:
        self._tasks.put(None)
        self._child.kill()
        self._feeder.join()
        with suppress(OSError), self._child:
            pass

    def _feed(self) -> None:
        assert self._child.stdin is not None
        with suppress(OSError):
            while (task := self._tasks.get()) is not None:
                self._child.stdin.write(pickle.dumps(task))
                self._child.stdin.flush()


def _serve() -> None:
    results: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def reply() -> None:
        with suppress(OSError):
            while True:
                sys.stdout.buffer.write(results.get())
                sys.stdout.buffer.flush()

    threading.Thread(target=reply, daemon=True).start()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            task = pickle.load(sys.stdin.buffer)
            try:
                results.put(pickle.dumps(write_originals(*task)))
            except OSError as error:
                results.put(pickle.dumps(error))
    os._exit(0)


if __name__ == "__main__":
    _serve()
