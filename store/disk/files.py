"""Where mail is kept on disk, and how it is made durable.

Each message has one *original*, named by its digest, which is never renamed. Its files in the maildirs are hard
links to that, or else copies. So a reader never races a rename, and no other program can take away the last copy.
"""

import os
import re
import sys
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from store.actions import flags
from store.files import make_directory, sync_each
from store.raw import Raw, pieces, sha256

MAILDIR_PARTS = ("cur", "new", "tmp")
MARKED_NAME = re.compile(r"(?P<stem>(?P<arrived>\d+)\.(?P<digest>[0-9a-f]{40})(?:-(?P<twin>\d+))?\.shep)(?::|$)")

_SYNC_FILESYSTEM_FROM = 64  # Files. For fewer, an fsync each costs less than flushing other programs' writes too.
_MAX_COMPONENT_BYTES = 200
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f%\\\u202a-\u202e\u2066-\u2069]|^\.|^(?=(?:cur|new|tmp)$).", re.IGNORECASE)


def digest_of(raw: Raw) -> bytes:
    return sha256(pieces(raw))[:20]


def original_path(account_directory: str, digest: bytes) -> str:
    name = digest.hex()
    return f"originals/{account_directory}/{name[:2]}/{name}"


def maildir_path(account_directory: str, folder_directory: str) -> str:
    return f"mail/{account_directory}/{folder_directory}"


def file_name(arrived: int, digest: bytes, twin: int, held: str) -> str:
    return f"{arrived}.{digest.hex()}{f'-{twin}' if twin else ''}.shep:2,{flags.to_letters(held)}"


def letters_of(name: str) -> str:
    return name.partition(":2,")[2]


def as_text(path: str | Path) -> str:
    """Another program's file name need not be UTF-8, which the index and the terminal insist on."""
    return os.fsencode(path).decode(errors="replace")


def directory_for(path: str, taken: Collection[str]) -> str:
    """A safe directory for a folder, different from the `taken` ones even where the disk ignores case."""

    def escape(component: str) -> str:
        escaped = _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), component)
        return escaped.encode()[:_MAX_COMPONENT_BYTES].decode(errors="ignore") or "%"

    def as_compared(directory: str) -> str:
        return unicodedata.normalize("NFD", directory).casefold()

    wanted = "/".join(map(escape, path.split("/")))
    if len(wanted.encode()) > 3 * _MAX_COMPONENT_BYTES:  # macOS takes 1,024 bytes for the whole path.
        wanted = escape(path.replace("/", "_"))
    used = {as_compared(directory) for directory in taken}
    directory, number = wanted, 1
    while as_compared(directory) in used:
        number += 1
        directory = f"{wanted}%~{number}"
    return directory


def make_maildir(path: Path) -> None:
    """As far as it can be made. What is in the way shows when the maildir is used, and must stop nothing else."""
    with suppress(OSError):
        for part in MAILDIR_PARTS:
            make_directory(path / part)


def make_durable(paths: Collection[str]) -> None:
    if len(paths) >= _SYNC_FILESYSTEM_FROM and sys.platform == "linux":
        _sync_filesystem(next(iter(paths)))
    else:
        sync_each([*paths, *{os.path.dirname(path) for path in paths}])


def _sync_filesystem(path: str) -> None:
    import ctypes  # Slow to load, and only a large download needs it.

    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
    finally:
        os.close(descriptor)
