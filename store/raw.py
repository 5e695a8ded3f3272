"""A message's bytes: in memory or, if there are many, in a file that is read a piece at a time."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PIECE_BYTES = 1 << 20
IN_MEMORY_BYTES = 4 << 20


class FileBytes:
    """Stands in for the bytes of an open file, which it closes when it is dropped."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size

    def __del__(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        return os.pread(self._file.fileno(), max(0, stop - start), start)


Raw = bytes | FileBytes


def read_raw(path: str | Path) -> Raw:
    file = FileBytes(open(path, "rb", buffering=0))  # noqa: SIM115
    return file if len(file) > IN_MEMORY_BYTES else file[:]


def pieces(raw: Raw, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    end = len(raw) if end is None else end
    for offset in range(start, end, PIECE_BYTES):
        yield raw[offset : min(end, offset + PIECE_BYTES)]
