"""Folders for decrypted text that another program must read, such as an editor or a viewer.

Each has a janitor: a shell that outlives Shep, and deletes the folder once nobody holds the folder's `handle` open.
So not even a kill leaves the text behind.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_PREFIX = "shep-private-"
_JANITOR = """
exec 3<&0; folder=$1; shift; trap '' HUP INT TERM
(grace=$(cat <&3); [ -d "$folder" ] || exit; sleep "${grace:-0}"; [ $# = 0 ] || "$@" "$folder"; rm -rf -- "$folder") &
"""
_NEW_SECONDS = 10  # One that is younger may not be locked yet.


class PrivateFolder:
    def __init__(self, if_abandoned: Sequence[str] = ()) -> None:
        """`if_abandoned` is a command for the janitor to run on the folder before it deletes it."""
        sweep()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_root()))
        watched, handle = os.pipe()
        self.handle = open(handle, "wb", buffering=0)  # noqa: SIM115
        lock = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            command, quiet = ["/bin/sh", "-c", _JANITOR, "sh", str(self.path), *if_abandoned], subprocess.DEVNULL
            subprocess.run(command, stdin=watched, stdout=quiet, stderr=quiet, pass_fds=[lock], start_new_session=True)
        finally:
            os.close(watched)
            os.close(lock)

    def leave(self, grace_seconds: int) -> None:
        """Has it deleted this long after the last of the programs that inherited `handle` has ended."""
        with self.handle:
            self.handle.write(b"%d" % grace_seconds)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.handle.close()


def sweep() -> None:
    """Deletes the folders whose janitor has died too, as in a power cut."""
    for folder in _root().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if (found := os.fstat(lock)).st_uid == os.getuid() and found.st_mtime < time.time() - _NEW_SECONDS:
                    shutil.rmtree(folder)
            finally:
                os.close(lock)


def _root() -> Path:
    """The runtime folder is in memory, and neither it nor the temporary one is in a backup."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    return Path(runtime if os.access(runtime, os.W_OK) else tempfile.gettempdir())
