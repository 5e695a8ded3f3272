"""Content transfer encodings (RFC 2045 6), read as leniently as real mail needs."""

import binascii
import re
from collections.abc import Iterable, Iterator

from store.mail.streams import LONGEST_LINE, recut, whole_lines
from store.raw import Raw, pieces, search

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64 + b"="))
_IN_BASE64_LINES = _BASE64 + b"=\r\n"
# A rule such as "-- " or "____", a line of words, or whatever follows the final padding and a blank line.
_FOOTER = re.compile(
    rb"^[ \t]{0,400}+(?:[-_*#~]{2}|\S{1,40}+[ \t]{1,400}+\S)|(?<==)\r?\n\r?\n(?![A-Za-z0-9+/]{40})", re.MULTILINE
)
_FOOTER_REACH = 1000
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_UUENCODE = ("x-uuencode", "uuencode", "x-uue", "uue")
_UU_BEGIN = re.compile(rb"begin [0-7]++(?: |\Z)")


def decode_transfer(data: bytes, encoding: str) -> tuple[bytes, bytes]:
    """The content, and any plain footer that a mailing list appended to base64 without encoding it."""
    if encoding == "base64":
        cut = _footer_start(data, 0, len(data))
        return decode_base64(data[:cut]), data[cut:]
    if encoding == "quoted-printable":
        return _decode_quoted_printable(data), b""
    if encoding in _UUENCODE:
        return b"".join(decoded_pieces(data, 0, len(data), encoding)), b""
    return data, b""


def decoded_pieces(raw: Raw, start: int, end: int, encoding: str) -> Iterator[bytes]:
    """The content of a span of any size, a piece at a time. What was never encoded comes as it is."""
    if encoding == "base64":
        cut, is_empty = _footer_start(raw, start, end), True
        digits = (piece.translate(None, _NOT_BASE64) for piece in pieces(raw, start, cut))
        for piece in filter(None, map(decode_base64, recut(digits, _whole_base64))):
            is_empty = False
            yield piece
        if is_empty:
            yield from pieces(raw, cut, end)
    elif encoding == "quoted-printable":
        yield from map(_decode_quoted_printable, recut(pieces(raw, start, end), _whole_quoted_printable))
    elif encoding in _UUENCODE and _is_uuencoded(pieces(raw, start, end)):
        yield from _decode_uuencode(pieces(raw, start, end))
    else:
        yield from pieces(raw, start, end)


def decode_base64(data: bytes) -> bytes:
    """Decodes base64 whose padding may be missing, or in the middle if it was encoded piece by piece."""
    content = bytearray()
    for piece in data.translate(None, _NOT_BASE64).split(b"="):
        if piece:
            content += binascii.a2b_base64((piece[:-1] if len(piece) % 4 == 1 else piece) + b"==")
    return bytes(content)


def _footer_start(raw: Raw, start: int, end: int) -> int:
    for piece in pieces(raw, start, end):
        if piece.translate(None, _IN_BASE64_LINES):
            footer = search(_FOOTER, raw, start, end, _FOOTER_REACH)
            return footer[0] if footer else end
    return end


def _whole_base64(digits: bytes) -> int:
    return len(digits) - (len(digits) - digits.rfind(b"=") - 1) % 4


def _decode_quoted_printable(data: bytes) -> bytes:
    return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))


def _whole_quoted_printable(data: bytes) -> int:
    """Whole lines or, of a huge line, all before an escape that may be unfinished."""
    if (lines := data.rfind(b"\n") + 1) or len(data) <= LONGEST_LINE:
        return lines
    escape = data.rfind(b"=", -80)
    return len(data) if escape < 0 else len(data[:escape].rstrip(b"="))


def _is_uuencoded(data: Iterable[bytes]) -> bool:
    try:
        for _ in _decode_uuencode(data):
            pass
    except ValueError:
        return False
    return True


def _decode_uuencode(data: Iterable[bytes]) -> Iterator[bytes]:
    """Raises ValueError if it is malformed."""
    begun = False
    for piece in whole_lines(data):
        content = bytearray()
        for line in piece.splitlines():
            if not begun:
                begun = bool(_UU_BEGIN.match(line))
            elif line.strip() == b"end":
                yield bytes(content)
                return
            elif not line:
                raise ValueError("cut short")
            else:  # The first character tells the length. Some encoders leave rubbish after that.
                content += binascii.a2b_uu(line[: (((line[0] - 32) & 63) * 4 + 5) // 3])
        yield bytes(content)
    if not begun:
        raise ValueError("no begin line")
