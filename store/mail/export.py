"""Messages as mbox entries (RFC 4155) that both `git am` and mail programs read back unchanged.

The usual ">From " escape would end up in a commit message, since `git am` does not undo it. So a part with such a
line is given a transfer encoding that hides it, and its content stays the same for every reader.
"""

import base64
import binascii
import re
import time

from store.mail.mime import Part, read_message

_FROM_LINE = re.compile(rb"^>*+From ", re.MULTILINE)
_ENCODING_FIELD = re.compile(rb"^content-transfer-encoding[ \t]*+:.*+\n(?:[ \t].*+\n)*+", re.MULTILINE | re.IGNORECASE)


def mbox_entry(raw: bytes, date: int) -> bytes:
    root, _ = read_message(raw)
    raw = root.raw
    pieces: list[bytes] = []
    position = root.head
    leaves = (part for part in root.walk() if not part.children and part.raw is raw)  # None inside an encoded part.
    for part in leaves:
        if recoded := _recoded(part, is_root=part is root):
            pieces += _unix(raw[position : part.head]), recoded
            position = part.end
    pieces.append(_unix(raw[position:]))
    message = _FROM_LINE.sub(rb">\g<0>", b"".join(pieces))  # What is left is outside any content, as in a preamble.
    separator = f"From MAILER-DAEMON {time.asctime(time.gmtime(date))}\n".encode()
    return separator + message + (b"\n" if message.endswith(b"\n") else b"\n\n")


def _recoded(part: Part, is_root: bool) -> bytes | None:
    """The headers and body of a part that an mbox would damage, in a form that it cannot."""
    if (is_root and not part.fields) or part.type.startswith(("multipart/", "message/")):
        return None
    head, body = _unix(part.raw[part.head : part.start]), part.raw[part.start : part.end]
    if part.encoding == "binary" and not part.type.startswith("text/"):  # Its CRLFs are data.
        encoding, body = b"base64", base64.encodebytes(body)
    elif b"From " not in body or not _FROM_LINE.search(body):
        return None
    elif part.encoding == "quoted-printable":
        return head + _hide_from_lines(_unix(body))
    elif part.encoding in ("", "7bit", "8bit", "binary"):
        lines = (binascii.b2a_qp(line, istext=False) for line in _unix(body).split(b"\n"))
        encoding, body = b"quoted-printable", _hide_from_lines(b"\n".join(lines))
    else:
        return None
    head = _ENCODING_FIELD.sub(b"", head).rstrip(b"\n")
    version = b"MIME-Version: 1.0" if is_root and "mime-version" not in part.values else b""
    return b"\n".join(filter(None, (head, version, b"Content-Transfer-Encoding: " + encoding))) + b"\n\n" + body


def _hide_from_lines(quoted_printable: bytes) -> bytes:
    return _FROM_LINE.sub(lambda line: b"=%02X" % line[0][0] + line[0][1:], quoted_printable)


def _unix(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
