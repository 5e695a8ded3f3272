"""Content transfer encodings (RFC 2045 6), read as leniently as real mail needs."""

import binascii
import re

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64 + b"="))
# A rule such as "-- " or "____", a line of words, or whatever follows the final padding and a blank line.
_FOOTER = re.compile(rb"^[ \t]*+(?:[-_*#~]{2}|\S{1,40}+[ \t]++\S)|(?<==)\r?\n\r?\n(?![A-Za-z0-9+/]{40})", re.MULTILINE)
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")


def decode_transfer(data: bytes, encoding: str) -> tuple[bytes, bytes]:
    """The content, and any plain footer that a mailing list appended to base64 without encoding it."""
    if encoding == "base64":
        footer = _FOOTER.search(data) if data.translate(None, _BASE64 + b"=\r\n") else None
        cut = footer.start() if footer else len(data)
        return decode_base64(data[:cut]), data[cut:]
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data)), b""
    if encoding in ("x-uuencode", "uuencode", "x-uue", "uue"):
        return _decode_uuencode(data), b""
    return data, b""


def decode_base64(data: bytes) -> bytes:
    """Decodes base64 whose padding may be missing, or in the middle if it was encoded piece by piece."""
    content = bytearray()
    for piece in data.translate(None, _NOT_BASE64).split(b"="):
        if piece:
            content += binascii.a2b_base64((piece[:-1] if len(piece) % 4 == 1 else piece) + b"==")
    return bytes(content)


def _decode_uuencode(data: bytes) -> bytes:
    from email.message import Message  # 1.5 ms, and hardly any mail is uuencoded.

    message = Message()
    message["Content-Transfer-Encoding"] = "x-uuencode"
    message.set_payload(data.decode("ascii", "surrogateescape"))
    content = message.get_payload(decode=True)
    return content if isinstance(content, bytes) else data
