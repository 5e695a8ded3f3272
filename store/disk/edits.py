"""Edits: bytes that another program has put in one of Shep's files. They are set aside, and never overwritten.

Shep *seals* a file by giving it the message's arrival time, so one stat shows that nobody has written to it since.
Beside an account's originals, `edited/` holds the edits that no sync has dealt with yet, and `suspect/` names the
messages whose files the next sync is to read.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

from store.disk import files
from store.files import make_directory, sync_each, write_whole
from store.raw import Raw


def is_sealed(status: os.stat_result, arrived: int) -> bool:
    return status.st_mtime_ns == arrived * 10**9 and status.st_size > 0 and bool(status.st_mode & stat.S_IRUSR)


def needs_reading(path: str, arrived: int) -> bool:
    """Whether the file is there, and may have been edited."""
    try:
        return not is_sealed(os.stat(path), arrived)
    except OSError:
        return False


def is_true(raw: Raw, original: str | Path) -> bool:
    """Whether these are the bytes that the original is named for."""
    return files.digest_of(raw).hex() == os.path.basename(original)


def set_aside(edit: Raw, original: str | Path) -> None:
    """Durably keeps what was found in place of the original's bytes. An emptied file leaves nothing to keep."""
    suspect(original)
    if edit:
        kept = Path(original).parent.parent / "edited" / f"{Path(original).name}.{files.digest_of(edit).hex()}"
        make_directory(kept.parent)
        write_whole(kept, edit)
        sync_each([kept.parent.parent])


def suspect(original: str | Path) -> None:
    """Needs no lock. If the note cannot be written, the routine check finds the edit later."""
    note = Path(original).parent.parent / "suspect" / Path(original).name
    with suppress(OSError):
        make_directory(note.parent)
        note.touch(0o600)


def listed(directory: Path) -> list[Path]:
    """The entries of `edited/` or `suspect/`."""
    return sorted(directory.glob("[0-9a-f]" * 40 + "*"))
