"""Closes the passphrase prompt of a gpg that was interrupted.

It belongs to gpg-agent, so Ctrl-C does not reach it. Left open, it would share the keyboard with the app or the shell,
which would take some letters of the passphrase for commands.
"""

import os
import signal
import subprocess
import time
from contextlib import suppress

_SECONDS = 3


def close() -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        agent = _output("gpg-connect-agent", "--no-autostart", "GETINFO pid", "/bye").split()[1:2]
        for prompt in _prompts(agent):
            os.kill(prompt, signal.SIGINT)
        deadline = time.monotonic() + _SECONDS
        while _prompts(agent) and time.monotonic() < deadline:  # It resets the terminal as it ends.
            time.sleep(0.02)


def _prompts(agent: list[str]) -> list[int]:
    rows = (line.split(None, 3) for line in _output("ps", "-A", "-opid=", "-oppid=", "-ostat=", "-ocomm=").splitlines())
    return [int(row[0]) for row in rows if row[1:2] == agent and "pinentry" in row[-1] and "Z" not in row[2]]


def _output(*command: str) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    return done.stdout.decode(errors="replace")
