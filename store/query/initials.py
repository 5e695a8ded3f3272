"""A bitmap of the one- and two-letter prefixes (a, aa, ab … zz) that the words of a text start with.

FTS5 answers a prefix by merging the lists of all its words, which for t* is a tenth of the index. A prefix that most
messages have is quicker to test in each message's bitmap. Search-as-you-type asks for such prefixes all the time.
"""

import re
from functools import cache
from string import ascii_lowercase, digits

_SIZE = 88
_SEPARATORS = re.compile(r"[^\w\x00-\x7f]")


@cache
def _tables() -> tuple[dict[bytes, int], bytes]:
    prefixes = [first + second for first in ascii_lowercase for second in ("", *ascii_lowercase)]
    inside = (ascii_lowercase + digits).encode()
    spacing = bytes(byte if byte in inside or byte > 127 else 32 for byte in range(256))
    return {prefix.encode(): 1 << number for number, prefix in enumerate(prefixes)}, spacing


def initials_of(words: str) -> bytes:
    bits, spacing = _tables()
    text = words if words.isascii() else _SEPARATORS.sub(" ", words)
    starts = {word[:2] for word in text.encode().lower().translate(spacing).split()}
    starts |= {start[:1] for start in starts}
    return sum(map(bits.__getitem__, starts & bits.keys())).to_bytes(_SIZE, "little")


def position(prefix: str) -> tuple[int, int] | None:
    """Where a prefix is in the bitmap: its byte, from 0, and its mask. None if it has no bit."""
    bit = _tables()[0].get(prefix.lower().encode(errors="replace"))
    if bit is None:
        return None
    byte, shift = divmod(bit.bit_length() - 1, 8)
    return byte, 1 << shift
