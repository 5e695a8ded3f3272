"""The two directions of a connection with COMPRESS=DEFLATE (RFC 4978)."""

import io
import zlib
from typing import Any

_RAW = -15  # No header and no checksum.


class Inflating(io.RawIOBase):
    """Reads what a stream inflates to, and never more at once than is asked for."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self._inflater = zlib.decompressobj(_RAW)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        packed = self._inflater.unconsumed_tail
        try:
            while not (data := self._inflater.decompress(packed, len(buffer))):
                if self._inflater.eof or not (packed := self._stream.read1(1 << 16)):
                    break
        except zlib.error:
            raise OSError("its compressed data is damaged") from None
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


class Deflating:
    def __init__(self) -> None:
        self._deflater = zlib.compressobj(1, wbits=_RAW)  # Higher levels gain little on mail, and slow an upload.

    def pack(self, data: bytes | memoryview) -> bytes:
        return self._deflater.compress(data) + self._deflater.flush(zlib.Z_SYNC_FLUSH)
