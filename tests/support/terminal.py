"""Runs a program on a real pseudo-terminal, and shows what a person would see there."""

import os
import signal
import sys
import time

import pexpect
import pyte

KEYS = {
    "enter": "\r",
    "escape": "\x1b",
    "tab": "\t",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
}
_RUN_APP = "import sys, pathlib, shep_tui.launch; shep_tui.launch.run(pathlib.Path(sys.argv[1]))"


def app_command(config_path):
    return [sys.executable, "-c", _RUN_APP, str(config_path)]


class _Screen(pyte.Screen):
    def report_device_status(self, *args, **kwargs):
        """pyte fails on the private forms of this query."""


class Terminal:
    def __init__(self, *command, columns=80, rows=24, env=None):
        self.screen = _Screen(columns, rows)
        self.output = bytearray()
        self._stream = pyte.ByteStream(self.screen)
        self._shown = 0
        environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})}
        for name in ("COLUMNS", "LINES"):
            environment.pop(name, None)
        self.started = self.last_output = time.perf_counter()
        self.process = pexpect.spawn(
            str(command[0]), list(map(str, command[1:])), env=environment, dimensions=(rows, columns)
        )
        self.process.delaybeforesend = None

    @classmethod
    def app(cls, config_path, **options):
        return cls(*app_command(config_path), **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def lines(self):
        self._stream.feed(bytes(self.output[self._shown :]))
        self._shown = len(self.output)
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(row[x].data for x in range(self.screen.columns)) for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    def send(self, *keys):
        """Each is a name in KEYS, or text to type. Returns the time at which they were sent."""
        sent = time.perf_counter()
        self.process.send("".join(KEYS.get(key, key) for key in keys))
        return sent

    def read(self, seconds=0.05):
        """Takes in what has been written, waiting up to `seconds` for the first of it. Whether there was any."""
        before = len(self.output)
        try:
            while True:
                self.output += self.process.read_nonblocking(1 << 16, seconds if len(self.output) == before else 0)
                self.last_output = time.perf_counter()
        except (pexpect.TIMEOUT, pexpect.EOF):
            return len(self.output) > before

    def wait_for(self, wanted, seconds=30):
        """Until the screen holds this text or passes this test. Returns when the output that did it arrived."""
        test = wanted if callable(wanted) else lambda text: wanted in text
        deadline = time.monotonic() + seconds
        while not test(self.text):
            assert time.monotonic() < deadline, f"Never saw {wanted!r}:\n{self.text}"
            assert self.read() or self.process.isalive(), f"Ended before showing {wanted!r}:\n{self.text}"
        return self.last_output

    def latency(self, key, wanted):
        """Seconds from a key to the output that makes the screen show `wanted`."""
        while self.read(0):
            pass
        assert not (wanted(self.text) if callable(wanted) else wanted in self.text), f"{wanted!r} shows already"
        sent = self.send(key)
        return self.wait_for(wanted) - sent

    def wait_for_exit(self, seconds=30):
        deadline = time.monotonic() + seconds
        while self.read() or self.process.isalive():
            assert time.monotonic() < deadline, f"Still running:\n{self.text}"
        return self.process.exitstatus

    def hang_up(self):
        """As when the terminal's window is closed."""
        self.process.ptyproc.fileobj.close()

    def kill(self):
        if self.process.isalive():
            self.process.kill(signal.SIGKILL)
        self.process.close(force=True)
