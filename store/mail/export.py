"""Messages as mbox entries (RFC 4155) that both `git am` and mail programs read back unchanged.

The usual ">From " escape would end up in a commit message, since `git am` does not undo it. So a part with such a
line is given a transfer encoding that hides it, and its content stays the same for every reader.
"""

import base64
import binascii
import re
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from store.mail.limits import MAX_HEADER_BYTES
from store.mail.mime import Part, read_message
from store.mail.streams import crlf_as_lf, in_multiples, whole_lines
from store.raw import Raw, pieces, search

_FROM_LINE = re.compile(rb"^>{0,990}+From ", re.MULTILINE)
_FROM_LINE_REACH = 1000
_ENCODING_FIELD = re.compile(rb"^content-transfer-encoding[ \t]*+:.*+\n(?:[ \t].*+\n)*+", re.MULTILINE | re.IGNORECASE)
_BASE64_LINE_BYTES = 57


def mbox_entry(raw: Raw, date: int) -> Iterator[bytes]:
    """The entry, a piece at a time."""
    yield f"From MAILER-DAEMON {time.asctime(time.gmtime(date))}\n".encode()
    piece = b""
    # The lines that are left to escape are outside any content, as in a preamble.
    for piece in _change_from_lines(_message(read_message(raw)[0]), lambda line: b">" + line[0]):
        yield piece
    yield b"\n" if piece.endswith(b"\n") else b"\n\n"


def _message(root: Part) -> Iterator[bytes]:
    raw, position = root.raw, root.head
    leaves = (part for part in root.walk() if not part.children and part.raw is raw)  # None inside an encoded part.
    for part in leaves:
        if recoded := _recoded(part, is_root=part is root):
            yield from crlf_as_lf(pieces(raw, position, part.head))
            yield from recoded
            position = part.end
    yield from crlf_as_lf(pieces(raw, position))


def _recoded(part: Part, is_root: bool) -> Iterator[bytes] | None:
    """The headers and body of a part that an mbox would damage, in a form that it cannot."""
    if (is_root and not part.fields) or part.type.startswith(("multipart/", "message/")):
        return None
    if part.start - part.head > MAX_HEADER_BYTES:  # Its encoding may be among the headers that were not read.
        return None
    raw, start, end = part.raw, part.start, part.end
    head, body = raw[part.head : start].replace(b"\r\n", b"\n"), pieces(raw, start, end)
    if part.encoding == "binary" and not part.type.startswith("text/"):  # Its CRLFs are data.
        encoding, body = b"base64", (base64.encodebytes(piece) for piece in in_multiples(body, _BASE64_LINE_BYTES))
    elif raw.find(b"From ", start, end) < 0 or not search(_FROM_LINE, raw, start, end, _FROM_LINE_REACH):
        return None
    elif part.encoding == "quoted-printable":
        return chain([head], _hide_from_lines(crlf_as_lf(body)))
    elif part.encoding in ("", "7bit", "8bit", "binary"):
        encoding, body = b"quoted-printable", _hide_from_lines(_quoted_printable(crlf_as_lf(body)))
    else:
        return None
    head = _ENCODING_FIELD.sub(b"", head).rstrip(b"\n")
    version = b"MIME-Version: 1.0" if is_root and "mime-version" not in part.values else b""
    return chain([b"\n".join(filter(None, (head, version, b"Content-Transfer-Encoding: " + encoding))), b"\n\n"], body)


def _quoted_printable(text: Iterable[bytes]) -> Iterator[bytes]:
    soft_break = b""
    for piece in whole_lines(text):
        yield soft_break + b"\n".join(binascii.b2a_qp(line, istext=False) for line in piece.split(b"\n"))
        soft_break = b"" if piece.endswith(b"\n") else b"=\n"


def _hide_from_lines(quoted_printable: Iterable[bytes]) -> Iterator[bytes]:
    return _change_from_lines(quoted_printable, lambda line: b"=%02X" % line[0][0] + line[0][1:])


def _change_from_lines(text: Iterable[bytes], change: Callable[[re.Match[bytes]], bytes]) -> Iterator[bytes]:
    before = b""  # Stands for the start of a huge line, so that its rest is not taken for a line.
    for piece in whole_lines(text):
        yield _FROM_LINE.sub(change, before + piece)[len(before) :] if b"From " in piece else piece
        before = b"" if piece.endswith(b"\n") else b"-"
