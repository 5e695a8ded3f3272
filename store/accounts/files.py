"""Private files that several processes share: atomic replacement and locks."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.errors import ShepError, TryLater


def make_private_folder(folder: Path) -> None:
    """Creates the folder and its missing parents as 0700; `mkdir(parents=True)` gives that mode only to the last."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, content: bytes) -> None:
    """Replaces a file durably and atomically, as 0600."""
    make_private_folder(path.parent)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def locked(path: Path, seconds: float, busy: str) -> Iterator[None]:
    """Holds an OS lock on an existing folder, or on a file made for it. After `seconds`, raises TryLater(busy)."""
    try:
        make_private_folder(path.parent)
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise ShepError(f"Cannot lock {path}: {error.strerror}. Check that its folder can be written.") from None
    try:
        deadline = time.monotonic() + seconds
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise TryLater(busy) from None
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)
