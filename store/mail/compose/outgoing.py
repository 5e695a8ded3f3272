"""What all mail needs before it leaves, whoever wrote it: a sender, recipients, an id, a date and short lines."""

import base64
import secrets
from collections.abc import Iterable
from email.utils import formatdate

from store.errors import UsageError
from store.mail.charsets import is_utf8
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox, address_key, read_mailboxes
from store.mail.compose.block import HeaderBlock
from store.mail.mime import Part

NO_RECIPIENT = "the message has no recipient; give an address in To, Cc or Bcc"


def one_sender(text: str) -> Mailbox:
    senders = read_mailboxes(text, "From")
    if len(senders) != 1:
        raise UsageError(f"From: needs exactly one address, and has {len(senders) or 'none'}")
    return senders[0]


def distinct(mailboxes: Iterable[Mailbox]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for _, address in mailboxes:
        first.setdefault(address_key(address), address)
    return tuple(first.values())


def new_id(address: str, unique: str | None = None) -> str:
    return f"{unique or secrets.token_hex(16)}@{address.rpartition('@')[2]}"


def date_field(now: float | None, name: str = "Date") -> bytes:
    return encode.field(name, formatdate(now, localtime=True))


def carriable(block: HeaderBlock, root: Part) -> HeaderBlock:
    """Mends a hand-written or cron message of one part: unlabelled UTF-8, and lines that SMTP cannot carry."""
    body, added = block.rest[2:], b""
    if root.children or root.encoding not in ("", "7bit", "8bit", "binary"):
        return block
    if not block.values("content-type") and not body.isascii() and is_utf8(body):
        added += encode.field("Content-Type", "text/plain; charset=utf-8")
    if not encode.fits_lines(body):
        block = HeaderBlock(block.fields, b"\r\n" + encode.crlf(base64.encodebytes(body)))
        added += encode.field("Content-Transfer-Encoding", "base64")
    elif added:
        added += encode.field("Content-Transfer-Encoding", "8bit")
    else:
        return block
    version = b"" if block.values("mime-version") else encode.field("MIME-Version", "1.0")
    for line in (version + added).splitlines(keepends=True):
        name = line.partition(b":")[0].decode().lower()
        block = block.without(name).plus(line)
    return block
