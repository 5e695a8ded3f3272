"""Headers that are inside a message's signature or encryption: RFC 9788, and the two forms from before it."""

import re

from store.mail.layers import layer_of
from store.mail.mime import MESSAGE_TYPES, Part, read_message
from store.mail.splicing import content_type, spliced, with_content

# What anybody could add outside, to mislead the reader or to be sent the reply (RFC 9788 4.4.4 and 6.2).
_ONLY_FROM_INSIDE = re.compile(
    r"from|sender|to|cc|bcc|(mail-)?reply-to|mail-followup-to|subject|date|in-reply-to|references"
)
_LEGACY_DIV = re.compile(
    rb"""<div\s[^<>]{0,200}?\bheader-protection-legacy-display\b[^<>]{0,200}+>(?:[^<]++|<(?!/?div\b))*+</div>""",
    re.IGNORECASE,
)
_LEGACY_MARK = re.compile(r""";\s*+hp-legacy-display\s*+=\s*+"?1"?""", re.IGNORECASE)
_FIRST_PARAGRAPH = re.compile(rb"(?:[^\r\n]++\r?\n)*+\r?\n")


def holder(payload: Part) -> Part | None:
    """The part whose headers are the message's, if the sender has protected them."""
    if payload.parameters.get("hp") in ("clear", "cipher") or payload.parameters.get("protected-headers") == "v1":
        return payload
    if payload.type == "message/rfc822" and payload.children and not payload.is_attached:  # RFC 8551 3.1
        wrapped = payload.children[0]
        is_forward = payload.parameters.get("forwarded") == "yes" or "hp" in wrapped.parameters or layer_of(wrapped)
        return None if is_forward else wrapped
    return None


def message_fields(outer: Part, inner: Part | None) -> list[tuple[str, str]]:
    """The message's fields, but for those about its content. The `inner` ones count first."""
    own = [field for field in inner.fields if _is_of_message(field[0])] if inner else []
    names = {name.lower() for name, _ in own}
    is_complete = "from" in names or bool(inner and "hp" in inner.parameters)  # Mutt protects the subject alone.
    return own + [
        (name, value)
        for name, value in outer.fields
        if _is_of_message(name)
        and name.lower() not in names
        and not (is_complete and _ONLY_FROM_INSIDE.fullmatch(name.lower()))
    ]


def without_legacy_display(payload: Part) -> Part:
    """Without the copy of the subject that is put in the text for programs that cannot read protected headers."""
    first = payload.children[0] if payload.type == "multipart/mixed" and len(payload.children) == 2 else None
    if first and first.type in ("text/plain", "text/rfc822-headers") and "protected-headers" in first.parameters:
        return payload.children[1]
    if any("hp-legacy-display" in part.parameters for part in payload.walk()):
        return read_message(spliced(payload, _without_element))[0]
    return payload


def _without_element(part: Part) -> bytes | None:
    if part.type in MESSAGE_TYPES:
        return part.raw[part.head : part.end]
    if part.parameters.get("hp-legacy-display") != "1" or part.type not in ("text/plain", "text/html"):
        return None
    # The mark goes too, or a reader of the forwarded message would drop a further paragraph.
    content, kind = part.content(), _LEGACY_MARK.sub("", content_type(part))
    if part.type == "text/html":
        return with_content(part, _LEGACY_DIV.sub(b"", content, count=1), kind)
    paragraph = _FIRST_PARAGRAPH.match(content)
    return with_content(part, content[paragraph.end() if paragraph else 0 :], kind)


def _is_of_message(name: str) -> bool:
    return not name.lower().startswith("content-") and name.lower() != "hp-outer"
