"""Header fields and MIME parts as bytes with CRLF line ends.

`email.generator` is not used. It rewrites attached messages, decodes typed text that looks like an encoded word, and
encodes long message ids.
"""

import base64
import binascii
import re
import secrets
from collections.abc import Iterable
from email.header import Header
from urllib.parse import quote

from store.mail.charsets import is_utf8
from store.mail.compose.addresses import Mailbox, quote_name
from store.mail.compose.letter import Enclosure
from store.mail.text import one_line

_LINE = 78
_LONGEST_LINE = 998  # RFC 5322 §2.1.1
_LONGEST_WORD = 900
_NAME_CHUNK = 150


def crlf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def field(name: str, value: str) -> bytes:
    """A field whose value is already encoded, folded at its spaces. An empty value gives no field."""
    if not value:
        return b""
    first, *words = re.split(r"(?<! )(?= )", value)
    lines = [f"{name}: {first}"]
    for word in words:
        if len(lines[-1]) + len(word) > _LINE:
            lines.append("")
        lines[-1] += word
    return "\r\n".join([*lines, ""]).encode()


def is_plain(text: str) -> bool:
    """Whether a header can carry this text as it is."""
    words = re.split(r"(?<! )(?= )", text)
    return text.isascii() and "=?" not in text and max(map(len, words)) <= _LONGEST_WORD


def text_field(name: str, text: str) -> bytes:
    text = one_line(text)
    if is_plain(text):
        return field(name, text)
    encoded = Header(text, "utf-8", header_name=name).encode(linesep="\r\n", maxlinelen=76)
    return f"{name}: {encoded}\r\n".encode()


def encoded_words(text: str) -> str:
    # Longer than RFC 2047 §2 allows, because some readers put a space wherever a name is split.
    chunks = (text[start : start + _NAME_CHUNK] for start in range(0, len(text), _NAME_CHUNK))
    return " ".join(f"=?utf-8?b?{base64.b64encode(chunk.encode()).decode()}?=" for chunk in chunks)


def mailbox_value(mailbox: Mailbox) -> str:
    name = one_line(mailbox.name)
    if not name:
        return mailbox.address
    return f"{quote_name(name) if is_plain(quote_name(name)) else encoded_words(name)} <{mailbox.address}>"


def address_field(name: str, mailboxes: Iterable[Mailbox]) -> bytes:
    return field(name, ", ".join(map(mailbox_value, mailboxes)))


def ids_field(name: str, ids: Iterable[str]) -> bytes:
    """Ids come from other people's mail; one that a header cannot carry is left out."""
    bare = (each.strip("<>") for each in ids)
    return field(name, " ".join(f"<{each}>" for each in bare if re.fullmatch(r"[!-;=?-~]{1,900}", each)))


def text_part(text: str, media_type: str) -> bytes:
    data = text.encode(errors="replace").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    encoding = "7bit"
    ends_line = not data or data.endswith(b"\n")
    if not (ends_line and data.isascii() and fits_lines(data)):
        encoding = "quoted-printable"
        # A soft break ends the last line without adding to the text (RFC 2045 §6.7).
        data = binascii.b2a_qp(data) + (b"" if ends_line else b"=\n")
    return leaf(f"{media_type}; charset=utf-8", encoding, data)


def enclosure_part(enclosure: Enclosure) -> bytes:
    kind, data = enclosure.type.partition(";")[0].strip().lower(), enclosure.data
    disposition = field("Content-Disposition", f"attachment; {_filename(one_line(enclosure.name) or 'attachment')}")
    if kind in ("message/rfc822", "message/global") and fits_lines(data):
        # RFC 2046 §5.2.1 forbids base64 here, and recoding the inner parts would break their signatures.
        return disposition + leaf("message/rfc822", "7bit" if data.isascii() else "8bit", data)
    if not re.fullmatch(r"(?!message/|multipart/)[a-z0-9.+-]{1,127}/[a-z0-9.+_-]{1,127}", kind):
        kind = "application/octet-stream"
    elif charset := re.search(r"; charset=[A-Za-z0-9._-]{1,40}\Z", enclosure.type):
        kind += charset[0]
    elif kind.startswith("text/") and not data.isascii() and is_utf8(data):
        kind += "; charset=utf-8"
    return disposition + leaf(kind, "base64", base64.encodebytes(data))


def multipart(subtype: str, parts: list[bytes]) -> bytes:
    """`subtype` may have parameters."""
    boundary = f"=_{secrets.token_hex(16)}"
    head = field("Content-Type", f'multipart/{subtype}; boundary="{boundary}"')
    if not all(part.isascii() for part in parts):
        head += field("Content-Transfer-Encoding", "8bit")  # RFC 2045 §6.4
    delimiter = f"\r\n--{boundary}".encode()
    return b"".join([head, *(delimiter + b"\r\n" + part for part in parts), delimiter, b"--\r\n"])


def leaf(content_type: str, encoding: str, data: bytes) -> bytes:
    return field("Content-Type", content_type) + field("Content-Transfer-Encoding", encoding) + b"\r\n" + crlf(data)


def fits_lines(data: bytes) -> bool:
    return b"\0" not in data and max(map(len, data.splitlines()), default=0) <= _LONGEST_LINE


def _filename(name: str) -> str:
    """The parameter, in the form of RFC 2231 unless the name is short and plain."""
    if is_plain(name) and len(name) <= 60 and not re.search(r'["\\]', name):
        return f'filename="{name}"'
    sections = ["utf-8''"]
    for character in name:
        escaped = quote(character, safe="")
        if len(sections[-1]) + len(escaped) > 60:
            sections.append("")
        sections[-1] += escaped
    if len(sections) == 1:
        return f"filename*={sections[0]}"
    return "; ".join(f"filename*{index}*={section}" for index, section in enumerate(sections))
