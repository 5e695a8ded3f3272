"""A message's essence: a hash of what its author sent, which is the same for the copy that came through a list.

Two messages with one essence are shown as one, so whatever a list does not usually add counts, to the byte.
"""

import hashlib
import re

from store.mail.addresses import Address
from store.mail.mime import Part
from store.mail.people import original_author
from store.mail.subjects import topic
from store.raw import pieces

_LONGEST_TEXT = 2_000_000  # A larger part is compared as it was encoded.
_LONGEST_FOOTER = 1500
# Each is spelt out, so that nothing but an address or a link can hide in one.
_MAJORDOMO = (
    r'(?:-- ?\n|-\n)?To unsubscribe from this list: send the line "unsubscribe \S++ in\nthe body of a message to \S++'
    r"(?:\n(?:More majordomo info|Please read the FAQ) at ++\S++){0,2}"
)
_MAILMAN = (
    r"(?:-- ?|(?:-- ?\n)?_{20,}+)\n\S++ mailing list(?: -- \S++)?"
    r"(?:\n(?:[^\s@]++@\S++|https?://\S++|To unsubscribe send an email to \S++)){1,3}"
)
_GOOGLE_GROUPS = (
    r'-- ?\nYou received this message because you are subscribed to the Google Groups "[^"\n]{1,60}" group\.'
    r"(?:\n(?:To unsubscribe from this group and stop receiving emails from it, send an email to"
    r"|To view this discussion(?: on the web)? visit|For more options, visit|To post to this group, send email to"
    r"|Visit this group at) \S++){1,4}"
)
_FOOTER = re.compile(rf"(?:\A|\n)(?:{_MAJORDOMO}|{_MAILMAN}|{_GOOGLE_GROUPS})\Z")
_FOOTER_SIGNS = ("unsubscribe", "mailing list")


def essence(root: Part, message_id: str, date: int, sender: Address, subject: str) -> int:
    """0 for a message with no Message-ID, which is a copy of nothing."""
    if not message_id:
        return 0
    name, address = original_author(root, sender) or sender
    so_far = hashlib.sha256(ascii((message_id, date, name, address.lower(), topic(subject))).encode())
    for part in root.walk():
        if part.children:
            if part is not root and part.type.startswith("message/"):
                so_far.update(hashlib.sha256(part.raw[part.children[0].head : part.children[0].start]).digest())
        elif said := _hash_of(part):
            so_far.update(said + ascii((part.type, part.is_attached and part.filename)).encode())
    return int.from_bytes(so_far.digest()[:8], signed=True) or 1


def _hash_of(part: Part) -> bytes:
    """Empty for a part that holds only a list's footer."""
    if part.type == "text/plain" and part.end - part.start <= _LONGEST_TEXT:
        text = _without_footers("\n".join(part.text(_LONGEST_TEXT)).replace("\r\n", "\n"))
        return hashlib.sha256(text.encode(errors="surrogatepass")).digest() if text else b""
    so_far = hashlib.sha256(f"{part.encoding} {part.charset}\n".lower().encode())
    for piece in pieces(part.raw, part.start, part.end):
        so_far.update(piece)
    return so_far.digest()


def _without_footers(text: str) -> str:
    text = text.rstrip()
    for _ in range(4):  # Mail to several lists may gather a footer from each.
        start = max(len(text) - _LONGEST_FOOTER, 0)
        found = any(text.find(sign, start) >= 0 for sign in _FOOTER_SIGNS) and _FOOTER.search(text, start)
        if not found:
            break
        text = text[: found.start()].rstrip()
    return text
