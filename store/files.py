"""Private files and folders: making them, writing them whole and locking them."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from store.errors import ShepError, TryLater
from store.raw import Raw, pieces


@contextmanager
def failing_as(kind: type[Exception], what: str) -> Iterator[None]:
    """Turns an OSError into an error for a person: `what` failed, and the system's reason."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {error.strerror}.") from None


def make_directory(path: Path) -> None:
    """Like mkdir -p, but every level that it makes is private."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def write_whole(
    path: Path, data: Raw, *, via: Path | None = None, mtime_ns: int | None = None, durable: bool = True
) -> None:
    """Writes a temporary file, `via`, and renames it, so that nobody sees a part of the data."""
    via = via or path.with_name(f".unfinished-{os.urandom(6).hex()}")
    via.unlink(missing_ok=True)
    try:
        write_new(str(via), data, mtime_ns)
        if durable:
            sync_each([via])
        os.replace(via, path)
    except BaseException:
        with suppress(OSError):  # The first error is the one to tell.
            via.unlink()  # It may hold a secret.
        raise
    if durable:
        sync_each([path.parent])


def write_new(path: str, data: Raw | Iterator[bytes], mtime_ns: int | None) -> None:
    """Raises FileExistsError rather than overwrite anything, and leaves no file if it fails."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        for piece in pieces(data) if isinstance(data, Raw) else data:
            unwritten = memoryview(piece)
            while unwritten:
                unwritten = unwritten[os.write(descriptor, unwritten) :]
        if mtime_ns is not None:
            os.utime(descriptor, ns=(mtime_ns, mtime_ns))
    except BaseException as error:
        os.unlink(path)
        if isinstance(error, OSError):
            error.filename = path
        raise
    finally:
        os.close(descriptor)


def sync_each(paths: Iterable[str | Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def file_lock(path: Path, *, wait: bool) -> Iterator[bool]:
    """Locks a folder, or a file made for it, and yields whether it could. The kernel frees it if its holder dies."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, seconds: float, busy: str) -> Iterator[None]:
    """Holds `file_lock`. If it is not free within `seconds`, raises TryLater(busy)."""
    deadline = time.monotonic() + seconds
    while True:
        with ExitStack() as stack:
            try:
                make_directory(path.parent)
                held = stack.enter_context(file_lock(path, wait=False))
            except OSError as error:
                raise ShepError(f"Cannot lock {path}: {error.strerror}. Check that its folder is writable.") from None
            if held:
                yield
                return
        if time.monotonic() > deadline:
            raise TryLater(busy)
        time.sleep(0.02)
