"""Makes, renames and removes a message's files, without ever destroying bytes that Shep did not write."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from store.disk import edits, files
from store.files import make_directory, write_new, write_whole
from store.raw import Raw, pieces, read_raw, same_start

_NO_HARD_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.EOPNOTSUPP, errno.ENOSYS)


def link(original: str, path: str, copies: list[str] | None = None) -> bool:
    """Gives the original a file in a maildir. Returns False if the original is missing.

    Where a hard link cannot be made it makes a copy. A caller that passes `copies` makes those durable itself.
    """
    try:
        try:
            os.link(original, path)
        except FileNotFoundError:
            if not os.path.exists(original):
                return False
            files.make_maildir(Path(path).parent.parent)
            os.link(original, path)
    except FileExistsError:
        if os.path.getsize(path) != os.path.getsize(original if os.path.exists(original) else path):
            edits.suspect(original)
    except OSError as error:
        if error.errno not in _NO_HARD_LINK:
            raise
        maildir = Path(path).parent.parent
        files.make_maildir(maildir)
        raw, written = read_raw(original), os.stat(original).st_mtime_ns
        write_whole(Path(path), raw, via=maildir / "tmp/.unfinished", mtime_ns=written, durable=copies is None)
        if copies is not None:
            copies.append(path)
    return True


def keep_original(path: str, original: str) -> bool:
    """Makes sure that the original has the true bytes, if this file has. Returns whether it has."""
    raw = read_raw(path)
    if not edits.is_true(raw, original):
        return False
    if not os.path.exists(original):
        make_directory(Path(original).parent)
        with suppress(OSError):  # Failing that, it is written.
            os.link(path, original)
    if write_original(original, raw, int(os.stat(path).st_mtime)):
        files.make_durable([original])
    return True


def remove(path: str, original: str, *, keep: bool) -> None:
    """Removes a file that Shep named, or the original itself. With `keep`, the message lives on as its original."""
    status = os.stat(path)
    if path != original and os.path.exists(original) and os.path.samestat(status, os.stat(original)):
        marked = files.MARKED_NAME.match(os.path.basename(path))
        if marked and not edits.is_sealed(status, int(marked["arrived"])):
            edits.suspect(original)
    elif not (keep and keep_original(path, original)):
        raw = read_raw(path)
        if not edits.is_true(raw, original):
            edits.set_aside(raw, original)
    os.unlink(path)


def rename(old: str, new: str, original: str) -> None:
    """Raises FileNotFoundError if there is no `old`."""
    if os.path.lexists(new):
        remove(old, original, keep=True)
        return
    try:
        os.rename(old, new)
    except OSError:  # The new maildir is missing, or on another file system.
        os.stat(old)
        keep_original(old, original)
        link(original, new)
        remove(old, original, keep=True)


def write_original(path: str, raw: Raw, arrived: int) -> bool:
    """Returns whether the file is new. It is not durable before `make_durable`."""
    try:
        write_new(path, raw, arrived * 10**9)
    except FileNotFoundError:
        make_directory(Path(path).parent)
        write_new(path, raw, arrived * 10**9)
    except FileExistsError:
        return _replace_original(Path(path), raw, arrived)
    return True


def _replace_original(path: Path, raw: Raw, arrived: int) -> bool:
    try:
        found = read_raw(path)
    except PermissionError:
        edits.suspect(path)
        return False
    if found == raw:
        return False
    cut_short_by_a_crash = path.stat().st_nlink == 1 and same_start(raw, found, _length_before_zeros(found))
    if not cut_short_by_a_crash:
        edits.set_aside(found, path)
    write_whole(path, raw, mtime_ns=arrived * 10**9)
    return True


def _length_before_zeros(raw: Raw) -> int:
    length = offset = 0
    for piece in pieces(raw):
        if written := piece.rstrip(b"\0"):
            length = offset + len(written)
        offset += len(piece)
    return length
