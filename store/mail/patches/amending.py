"""Changes to a patch's message that leave its diff as it is."""

import base64
import re
from collections.abc import Sequence

from store.mail.addresses import Address
from store.mail.charsets import decode_text
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox
from store.mail.mime import Part, read_message
from store.mail.patches.posts import text_parts
from store.mail.patches.trailers import Trailer, trailers_in
from store.raw import Raw

# Where `git am` takes the commit message to end.
_MESSAGE_END = re.compile(rb"^(?:---[ \t]*+\r?$|--- \S|diff -|Index: )", re.MULTILINE)
_ANY_TRAILER = re.compile(r"(?!From:|Subject:|Date:)[\w-]++: \S")  # Those three may start a body, as its headers.


def new_trailers(raw: Raw, trailers: Sequence[Trailer]) -> list[Trailer]:
    """Those that the commit message does not have yet."""
    if not trailers:
        return []
    part, message, _ = _commit_message(read_message(raw)[0])
    present = {each.key for each in trailers_in(decode_text(message, part.charset).splitlines())}
    return [each for each in trailers if each.key not in present]


def with_trailers(raw: Raw, trailers: Sequence[Trailer]) -> Raw:
    """The patch, with these at the end of its commit message."""
    if not trailers:
        return raw
    part, message, rest = _commit_message(read_message(raw)[0])
    text = decode_text(message, part.charset).rstrip()
    gap = "\n" if _ends_in_trailers(text) else "\n\n" if text else ""
    text += gap + "".join(f"{trailer}\n" for trailer in trailers)
    # Git converts only the commit message from the declared charset, so the diff's bytes need not be UTF-8.
    return _with_content(raw, part, text.encode(errors="replace") + rest, "text/plain; charset=utf-8")


def with_author(raw: Raw, author: Address) -> Raw:
    root = read_message(raw)[0]
    head = encode.address_field("From", [Mailbox(*author)]) + _fields_but(root, "from")
    return raw[: root.head] + head + b"\r\n" + raw[root.start :]


def with_plain_line_ends(raw: Raw) -> Raw:
    """Some lists encode a patch as base64 with CRLF line ends, which `git am` would take for a part of the diff."""
    for part in reversed(text_parts(read_message(raw)[0])):  # From the end, so that the offsets stay true.
        if part.encoding == "base64" and _is_crlf(content := part.content()):
            raw = _with_content(raw, part, content.replace(b"\r\n", b"\n"), part.values.get("content-type", ""))
    return raw


def _commit_message(root: Part) -> tuple[Part, bytes, bytes]:
    """The part in which the commit message ends, and its content before and after that point."""
    first = None
    for part in text_parts(root):
        content = part.content()
        content = content.replace(b"\r\n", b"\n") if _is_crlf(content) else content
        end = _MESSAGE_END.search(content)
        found = (part, content[: end.start()], content[end.start() :]) if end else (part, content, b"")
        if end and found[1].strip():
            return found
        first = first or found
        if end:
            break
    assert first, "a patch has a part with a diff"
    return first


def _ends_in_trailers(message: str) -> bool:
    lines = message.rpartition("\n\n")[2].splitlines()
    return bool(trailers_in(lines)) or (bool(lines) and all(map(_ANY_TRAILER.match, lines)))


def _is_crlf(content: bytes) -> bool:
    """Of all its lines. A diff of a file with CRLF line ends has LF in its own header lines."""
    return content.count(b"\r\n") == content.count(b"\n") > 0


def _with_content(raw: Raw, part: Part, content: bytes, content_type: str) -> Raw:
    is_plain = b"\r" not in content and encode.fits_lines(content)
    head = _fields_but(part, "content-type", "content-transfer-encoding", "content-length", "lines")
    if "from" in part.values and "mime-version" not in part.values:
        head += encode.field("MIME-Version", "1.0")
    head += encode.crlf(f"Content-Type: {content_type.strip() or 'text/plain'}\n".encode("latin-1"))
    head += encode.field("Content-Transfer-Encoding", "8bit" if is_plain else "base64")
    body = encode.crlf(content if is_plain else base64.encodebytes(content))
    return raw[: part.head] + head + b"\r\n" + body + raw[part.end :]


def _fields_but(part: Part, *names: str) -> bytes:
    kept = (f"{name}:{value.rstrip()}\n" for name, value in part.fields if name.lower() not in names)
    return encode.crlf("".join(kept).encode("latin-1"))
