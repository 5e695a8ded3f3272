"""The locks by which processes take turns to change the config file or a secret."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.errors import ShepError, TryLater
from store.files import make_directory


@contextmanager
def locked(path: Path, seconds: float, busy: str) -> Iterator[None]:
    """Holds an OS lock on an existing folder, or on a file made for it. After `seconds`, raises TryLater(busy)."""
    try:
        make_directory(path.parent)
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
