"""Times a program on a pseudo-terminal. Output is stamped as it arrives, and only emulated once it has paused."""

import os
import queue
import select
import threading
import time
from contextlib import suppress

from tests.bench.processes import family, kill
from tests.bench.report import NotDone
from tests.support.terminal import KEYS, Terminal

COLUMNS, ROWS = 120, 40
PAUSE_SECONDS = 0.03


class Screen(Terminal):
    def __init__(self, *command, env=None):
        super().__init__(*command, columns=COLUMNS, rows=ROWS, env=env)
        self.started = time.perf_counter()  # The exec has just happened; forking this large process is left out.
        self._chunks = queue.SimpleQueue()
        self._closing = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        with suppress(OSError):
            while not self._closing:
                if select.select([self.process.child_fd], [], [], 0.05)[0]:
                    chunk = os.read(self.process.child_fd, 1 << 16)
                    self._chunks.put((time.perf_counter(), chunk))

    def _burst(self):
        chunks, deadline = [], time.perf_counter() + 0.5
        with suppress(queue.Empty):
            while time.perf_counter() < deadline:
                chunks.append(self._chunks.get(timeout=PAUSE_SECONDS))
        return chunks

    def wait_for(self, wanted, seconds=60):
        """Returns when the output arrived that first made the screen hold this text or pass this test."""
        deadline, arrived = time.perf_counter() + seconds, None
        while arrived is None:
            for stamp, chunk in self._burst():
                self.output += chunk
                if arrived is None and self.shows(wanted):
                    arrived = stamp
            if arrived is None and (time.perf_counter() > deadline or not self.process.isalive()):
                raise NotDone(f"The screen never showed {wanted!r}:\n{self.text}")
        return arrived

    def shows(self, wanted):
        return wanted(self.text) if callable(wanted) else wanted in self.text

    def latency(self, key, wanted):
        while not self._chunks.empty():
            self.output += self._chunks.get()[1]
        if self.shows(wanted):
            raise NotDone(f"Before the key {key!r}, the screen showed {wanted!r} already:\n{self.text}")
        sent = time.perf_counter()
        os.write(self.process.child_fd, KEYS.get(key, key).encode())
        return self.wait_for(wanted, 20) - sent

    def pids(self):
        return family(self.process.pid)

    def kill(self):
        """The app's sync would outlive it, and disturb what is timed next."""
        if self.process.isalive():
            kill(self.pids())
        self._closing = True
        self._listener.join()
        super().kill()
