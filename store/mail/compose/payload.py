"""Splits a finished message into what is signed or encrypted, the payload, and the headers that stay outside."""

import base64
import html
import re

from store.mail.compose import encode
from store.mail.compose.block import BLIND_FIELDS, HeaderBlock
from store.mail.contents import contents
from store.mail.mime import MESSAGE_TYPES, Part, read_message
from store.mail.splicing import content_type, spliced, with_content

HIDDEN_SUBJECT = "[...]"
# What servers and threading need. Any other field of encrypted mail might tell what it is about.
_OUTSIDE = (
    *("from", "sender", "to", "cc", "bcc", "reply-to", "mail-followup-to"),
    *("date", "message-id", "in-reply-to", "references"),
)
_BODY_TAG = re.compile(rb"<body\b[^<>]*+>|\A(?!.*<body\b)", re.IGNORECASE | re.DOTALL)


def split(message: bytes, *, hidden: bool, legacy: bool = False) -> tuple[bytes, bytes]:
    """The outer fields, and the payload with all the headers in it (RFC 9788 5.2).

    `hidden` is for a payload that will be encrypted. `legacy` repeats the subject at the top of its text.
    """
    block = HeaderBlock.read(message).without("mime-version")
    own = outer = block.only(lambda name: not name.startswith("content-"))
    content = block.only(lambda name: name.startswith("content-"))
    kind = "".join(content.values("content-type")[:1]).rstrip("; ") or "text/plain"
    # A draft that has been opened again has these already.
    kind = re.sub(r""";\s*+(hp|protected-headers)="?\w++"?""", "", kind, flags=re.IGNORECASE)
    # Mutt and Thunderbird look for the second parameter, which came before the RFC.
    kind += f'; hp="{"cipher" if hidden else "clear"}"; protected-headers="v1"'
    head = own.head()
    if hidden:
        outer = own.only(_OUTSIDE.__contains__).plus(encode.field("Subject", HIDDEN_SUBJECT))
        head += b"".join(b"HP-Outer:\r\n " + field for field in outer.without(*BLIND_FIELDS).fields)
    payload = head + bytes(content.without("content-type").plus(encode.field("Content-Type", kind)))
    if legacy and (subject := read_message(head)[0].header("subject")):
        payload = _with_legacy_display(payload, f"Subject: {subject}")
    return outer.head() + encode.field("MIME-Version", "1.0"), payload


def unalterable(payload: bytes) -> bytes:
    """The payload in a form that servers pass on as it is, so that its signature holds."""
    if _is_safe(payload):
        return payload
    return re.sub(rb"(?<=\S)[ \t]++(?=\r\n)", b"", spliced(read_message(payload)[0], _encoded))


def _is_safe(data: bytes) -> bool:
    """Whether it has nothing that a server or an mbox may alter (RFC 3156 3)."""
    is_open_ended = data.startswith(b"From ") or data.endswith((b" ", b"\t"))
    return data.isascii() and not (is_open_ended or any(each in data for each in (b"\0", b" \r", b"\t\r", b"\nFrom ")))


def _encoded(part: Part) -> bytes | None:
    if _is_safe(part.raw[part.start : part.end]):
        return part.raw[part.head : part.end]
    if part.type in MESSAGE_TYPES and not all(each.raw[each.head : each.start].isascii() for each in part.walk()):
        # No encoding reaches its headers, but this type may be encoded as a whole (RFC 6532 3.7).
        block = HeaderBlock.read(part.raw[part.head : part.start]).without("content-type", "content-transfer-encoding")
        head = block.head() + b"Content-Type: message/global\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        return head + encode.crlf(base64.encodebytes(part.content()))
    if part.children and part.children[0].raw is part.raw:
        whole = spliced(part, lambda each: None if each is part else _encoded(each))
        head, body = whole[: part.start - part.head], whole[part.start - part.head :]
        return re.sub(rb"(?im)^(content-transfer-encoding:) *+(8bit|binary)", rb"\1 7bit", head) + body
    return with_content(part, part.content())


def _with_legacy_display(payload: bytes, line: str) -> bytes:
    root = read_message(payload)[0]
    texts = [next(iter(contents(root, prefer_html).shown), None) for prefer_html in (False, True)]

    def change(part: Part) -> bytes | None:
        is_utf8 = part.charset.lower() == "utf-8" or line.isascii()
        if part not in texts or part.type not in ("text/plain", "text/html") or not is_utf8:
            return None
        if part.type == "text/plain":
            content = f"{line}\r\n\r\n".encode() + part.content()
        else:
            element = f'<div class="header-protection-legacy-display"><pre>{html.escape(line)}</pre></div>'.encode()
            content = _BODY_TAG.sub(lambda tag: tag[0] + element, part.content(), count=1)
        return with_content(part, content, f'{content_type(part)};\r\n hp-legacy-display="1"')

    return spliced(root, change)
