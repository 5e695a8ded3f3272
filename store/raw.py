"""A message's bytes: in memory or, if there are many, in a file that is read a piece at a time."""

import errno
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

PIECE_BYTES = 1 << 20
IN_MEMORY_BYTES = 4 << 20

_FIRST_WINDOW_BYTES = 4096  # What is looked for is usually near.


class FileBytes:
    """Stands in for the bytes of an open file, which it closes when it is dropped. `[:]` loads them all.

    It is no snapshot: it shows what another program writes to the file meanwhile.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        data = os.pread(self._file.fileno(), max(0, stop - start), start)
        if len(data) < stop - start:
            raise OSError(errno.EIO, "a mail file was cut short while it was being read")
        return data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Raw) and len(other) == self._size and same_start(self, other, self._size)

    def find(self, wanted: bytes, start: int = 0, end: int | None = None) -> int:
        end = self._size if end is None else min(end, self._size)
        for first, last in _windows(start, end):
            if (found := self[first : min(end, last + len(wanted))].find(wanted)) >= 0:
                return first + found
        return -1

    def rfind(self, wanted: bytes, start: int, end: int) -> int:
        for last in range(min(end, self._size), start, -PIECE_BYTES):
            first = max(start, last - PIECE_BYTES - len(wanted))
            if (found := self[first:last].rfind(wanted)) >= 0:
                return first + found
        return -1


class _CrAsLf(FileBytes):
    def __init__(self, source: FileBytes) -> None:
        super().__init__(open(os.dup(source._file.fileno()), "rb", buffering=0))  # noqa: SIM115

    def __getitem__(self, span: slice) -> bytes:
        return super().__getitem__(span).replace(b"\r", b"\n")


Raw = bytes | FileBytes


def open_raw(path: str | Path) -> FileBytes:
    return FileBytes(open(path, "rb", buffering=0))


def read_raw(path: str | Path) -> Raw:
    file = open_raw(path)
    return file if len(file) > IN_MEMORY_BYTES else file[:]


def spooled(data: Iterable[bytes], folder: Path | None) -> FileBytes:
    """Keeps the pieces in a file that has no name, so that not even a crash leaves it behind."""
    from tempfile import TemporaryFile  # Slow to load, and only a large message needs it.

    with TemporaryFile(dir=folder) as file:
        file.writelines(data)
        file.flush()
        return FileBytes(open(os.dup(file.fileno()), "rb", buffering=0))


def pieces(raw: Raw, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    end = len(raw) if end is None else end
    for offset in range(start, end, PIECE_BYTES):
        yield raw[offset : min(end, offset + PIECE_BYTES)]


def sha256(data: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for piece in data:
        digest.update(piece)
    return digest.digest()


def same_start(one: Raw, other: Raw, length: int) -> bool:
    """Whether both have this many bytes, and those are the same."""
    pairs = zip(pieces(one, 0, length), pieces(other, 0, length), strict=True)
    return length <= min(len(one), len(other)) and all(ours == theirs for ours, theirs in pairs)


def search(pattern: re.Pattern[bytes], raw: Raw, start: int, end: int, reach: int) -> tuple[int, int] | None:
    """The span of the first match. The pattern may look one byte back, and at most `reach` bytes ahead."""
    if isinstance(raw, bytes):
        found = pattern.search(raw, start, end)
        return found.span() if found else None
    for first, last in _windows(start, end):
        offset = max(0, first - 1)
        found = pattern.search(raw[offset : min(end, last + reach)], first - offset)
        if found and offset + found.start() < last:
            return offset + found.start(), offset + found.end()
    return None


def cr_as_lf(raw: Raw) -> Raw:
    return raw.replace(b"\r", b"\n") if isinstance(raw, bytes) else _CrAsLf(raw)


def as_input(raw: Raw) -> dict[str, Any]:
    """The arguments that have `subprocess.run` give these bytes to its child. A file is the child's stdin itself."""
    if isinstance(raw, bytes):
        return {"input": raw}
    raw._file.seek(0)
    return {"stdin": raw._file}


def _windows(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Spans that cover this one, each twice as long as the last, up to a piece."""
    size = _FIRST_WINDOW_BYTES
    while start < end:
        size = min(size, PIECE_BYTES)
        yield start, min(end, start + size)
        start, size = start + size, 2 * size
