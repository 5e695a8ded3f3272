"""Changes some parts of a message, and leaves every other byte as it is."""

import base64
import binascii
import re
from collections.abc import Callable, Iterable

from store.mail.mime import Part


def written(fields: Iterable[tuple[str, str]]) -> bytes:
    """Fields as `Part.fields` has them, as bytes again."""
    return b"".join(f"{name}:{value}".encode("latin-1").removesuffix(b"\r") + b"\r\n" for name, value in fields)


def content_fields(part: Part) -> list[tuple[str, str]]:
    return [field for field in part.fields if field[0].lower().startswith("content-")]


def content_type(part: Part) -> str:
    """The field's raw value, ready for a further parameter."""
    return part.values.get("content-type", f" {part.type}").rstrip(" \t\r;")


def spliced(part: Part, change: Callable[[Part], bytes | None]) -> bytes:
    """The part with its headers. `change` gives the bytes that replace a part, or None to look inside it."""
    if (changed := change(part)) is not None:
        return changed
    pieces: list[bytes] = []
    position = part.head
    for child in part.children:
        if child.raw is part.raw:  # Or it was decoded from this part's body.
            pieces += part.raw[position : child.head], spliced(child, change)
            position = child.end
    return b"".join([*pieces, part.raw[position : part.end]])


def with_content(part: Part, content: bytes, kind: str = "") -> bytes:
    """The part with other content, in an encoding that no mail server alters. `kind` replaces its Content-Type."""
    kept = [field for field in part.fields if field[0].lower() not in ("content-type", "content-transfer-encoding")]
    if part.type.startswith("text/") and part.encoding != "base64":
        lines = content.replace(b"\r\n", b"\n")
        escaped = binascii.b2a_qp(lines).replace(b"\r", b"=0D")
        encoding, body = "quoted-printable", re.sub(rb"(?m)^From ", b"=46=\nrom ", escaped)
        body += b"" if lines.endswith(b"\n") else b"=\n"  # A soft break adds nothing to the text (RFC 2045 6.7).
    else:
        encoding, body = "base64", base64.encodebytes(content)
    head = written([*kept, ("Content-Type", kind or content_type(part)), ("Content-Transfer-Encoding", f" {encoding}")])
    return head + b"\r\n" + body.replace(b"\n", b"\r\n")
