"""For tests in which another program works in Shep's maildirs."""

import os
import shutil
import subprocess

import pytest

# Root reads and writes anything, unless it gives up the capabilities to.
_DROPPED = "-dac_override,-dac_read_search"
UNPRIVILEGED = [] if os.getuid() else ["setpriv", f"--bounding-set={_DROPPED}", f"--inh-caps={_DROPPED}"]


def with_mail(world):
    """Three synced messages in the inbox. `world.mail` is the account's directory of maildirs."""
    world.deliver("one", "two", "three")
    world.sync()
    world.mail = world.data_dir / "mail/work"
    world.relay.commands.clear()
    return world


def installed(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def file_of(world, subject):
    return world.reader.paths([world.entry(subject).id])[0]


def uploads(world):
    return [line for line in world.relay.commands if line.startswith("APPEND")]


def as_mutt_writes(raw):
    return raw.replace(b"\r\n", b"\n").replace(b"\n\n", b"\nContent-Length: 7\nLines: 1\n\n", 1)


def holding(directory, text):
    """The files in which the bytes occur."""
    return [path for path in directory.rglob("*") if path.is_file() and text in path.read_bytes()]


def unprivileged(world, *words, expect):
    """Runs a command to which permissions apply, and returns all that it printed."""
    done = subprocess.run(
        [*UNPRIVILEGED, *world.command, *map(str, words)], env=world.environment, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (expect, False), done
    return done.stdout + done.stderr
