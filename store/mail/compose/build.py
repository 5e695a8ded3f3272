"""Turns a letter, or a message that another program wrote, into the bytes that are sent and filed."""

import base64
import os
import secrets
from collections.abc import Iterable, Sequence
from email.utils import formatdate

from msgspec.structs import replace

from store.errors import UsageError
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox, address_key, entries, read_mailbox, read_mailboxes, split_entry
from store.mail.compose.block import BLIND_FIELDS, HeaderBlock, hide_bcc, is_field
from store.mail.compose.letter import AS_WRITTEN, Envelope, Letter, Outgoing
from store.mail.compose.source import Source
from store.mail.incoming import prepare_message
from store.mail.mime import Part, read_message
from store.mail.people import recipients as listed
from store.mail.summary import summarize_headers

_NO_RECIPIENT = "the message has no recipient; give an address in To, Cc or Bcc"


def build(letter: Letter, now: float | None = None, *, unique: str | None = None) -> Outgoing:
    """A letter as a message to send. `unique` starts its Message-ID. A bad or missing address is a UsageError."""
    sender = _one_sender(letter.sender)
    to, cc, bcc = read_mailboxes(letter.to, "To"), read_mailboxes(letter.cc, "Cc"), read_mailboxes(letter.bcc, "Bcc")
    if not (to or cc or bcc):
        raise UsageError(_NO_RECIPIENT)
    letter = replace(letter, enclosures=tuple(map(hide_bcc, letter.enclosures)))
    source = Source(letter) if letter.source else None
    identifier = _new_id(sender.address, unique)

    def addresses(header: str, mailboxes: list[Mailbox]) -> bytes:
        return (source and mailboxes and source.field(header.lower())) or encode.address_field(header, mailboxes)

    head = addresses("From", [sender]) + addresses("To", to) + addresses("Cc", cc)
    if not (to or cc):
        head += encode.field("To", "undisclosed-recipients:;")  # Some relays would fill the gap from the envelope.
    text = letter.body if letter.body.endswith("\n") else letter.body + "\n"
    body = encode.text_part(text, _text_type(letter))
    if letter.markdown:
        body = encode.multipart("alternative", [body, encode.text_part(_html(text), "text/html")])
    rest = _after_addresses(letter, source, identifier, body, now)
    wire, copy = head + rest, head + encode.address_field("Bcc", bcc) + rest
    return Outgoing(wire, copy, sender.address, _distinct(to + cc + bcc), identifier, encode.one_line(letter.subject))


def build_draft(letter: Letter, now: float | None = None) -> bytes:
    """The letter as it stands, for the Drafts folder. `start.from_message` reads it back."""
    source = Source(letter) if letter.source else None
    if source and source.unedited:
        return bytes(source.block)
    typed = {"From": letter.sender, "To": letter.to, "Cc": letter.cc, "Bcc": letter.bcc}
    head = b"".join(encode.field(name, _draft_addresses(text)) for name, text in typed.items())
    sender = read_mailbox(encode.one_line(letter.sender))
    identifier = _new_id(sender.address if sender else "draft.invalid")
    return head + _after_addresses(letter, source, identifier, encode.text_part(letter.body, _text_type(letter)), now)


def sender_of(data: bytes) -> str:
    """The bare address that a message says it is from, or "" if it has none with a domain."""
    root, _ = read_message(prepare_message(data))
    authors = listed(root, "resent-from") or listed(root, "from")
    return authors[0][1] if authors and "@" in authors[0][1] else ""


def freeze(data: bytes, default_sender: str, envelope: Envelope = AS_WRITTEN, now: float | None = None) -> Outgoing:
    """Readies a finished message without re-serialising it, so that patches and signatures survive.

    `default_sender` stands in for a missing sender, and for this machine's user names.
    """
    block = HeaderBlock.read(prepare_message(data))
    for line in block.fields:
        if not is_field(line):  # It may be the rest of a Bcc, which would then show.
            stray = line[:60].decode(errors="replace").strip()
            raise UsageError(f"{stray!r} is not a header; indent it if it continues the line above")
    root, _ = read_message(bytes(block))
    summary = summarize_headers(root, 0)
    default = _one_sender(default_sender)
    given = _one_sender(envelope.sender) if envelope.sender and not _is_local(envelope.sender, default) else None
    author = None if _is_local(summary.from_address, default) else _one_sender(summary.from_address)
    local_author = author is None and bool(summary.from_address)
    if author is None or not any(block.values("from")):
        fallback = given or author or default
        author = Mailbox(summary.from_name or fallback.name, fallback.address)
        block = block.without("from").plus(encode.address_field("From", [author]))

    def mailboxes(texts: Iterable[str], field: str) -> list[Mailbox]:
        # Cron writes from and to user names. In a person's message, another bare name is a typing mistake.
        found = [entry for text in texts for entry in entries(text)]
        users = {"root", os.environ.get("LOGNAME"), os.environ.get("USER")}
        mapped = (default.address if each in users or (local_author and _is_user(each)) else each for each in found)
        return [mailbox for entry in mapped for mailbox in read_mailboxes(entry, field)]

    everyone = mailboxes(envelope.recipients, "recipient")
    if envelope.header_recipients:
        for name, texts in _addressed(block):
            everyone += mailboxes(texts, name.title())
    if not everyone:
        raise UsageError(_NO_RECIPIENT)
    to = [entry for text in block.values("to") for entry in entries(text)]
    if to and all(map(_is_user, to)) and default.address in _distinct(everyone):
        block = block.without("to").plus(encode.field("To", default.address))
    if not any(block.values("date")):
        block = block.without("date").plus(_date(now))
    identifier = summary.message_id
    if not identifier:
        identifier = _new_id(author.address)
        block = block.without("message-id").plus(encode.ids_field("Message-ID", [identifier]))
    block = _carriable(block, root)
    resender = next((read_mailbox(address) for _, address in listed(root, "resent-from")), None)
    recipients = _distinct(everyone)
    wire, copy = bytes(block.without(*BLIND_FIELDS)), bytes(_naming_everyone(block, recipients))
    return Outgoing(wire, copy, (given or resender or author).address, recipients, identifier, summary.subject)


def _carriable(block: HeaderBlock, root: Part) -> HeaderBlock:
    """Mends a hand-written or cron message of one part: unlabelled UTF-8, and lines that SMTP cannot carry."""
    body, added = block.rest[2:], b""
    if root.children or root.encoding not in ("", "7bit", "8bit", "binary"):
        return block
    if not block.values("content-type") and not body.isascii() and encode.is_utf8(body):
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


def _addressed(block: HeaderBlock) -> list[tuple[str, list[str]]]:
    """The fields that say where a message goes. One that is passed on must not reach its first recipients again."""
    names = ("to", "cc", "bcc")
    if not block.values(*(f"resent-{name}" for name in names)):
        return [(name, block.values(name)) for name in names]
    # The newest set of Resent fields is the first (RFC 5322 §3.6.6); where it ends is not reliably marked.
    if len(block.values("resent-from")) > 1 or any(len(block.values(f"resent-{name}")) > 1 for name in names):
        raise UsageError("the message has several sets of Resent headers; name its recipients on the command line")
    return [(f"resent-{name}", block.values(f"resent-{name}")) for name in names]


def _naming_everyone(block: HeaderBlock, recipients: Sequence[str]) -> HeaderBlock:
    """Adds to Bcc the recipients that no header names, so that the Sent copy shows who got the message."""
    texts = block.values("to", "cc", "resent-to", "resent-cc", *BLIND_FIELDS)
    mailboxes = (split_entry(entry) for text in texts for entry in entries(text))
    named = {address_key(mailbox.address) for mailbox in mailboxes if mailbox}
    unnamed = [address for address in recipients if address_key(address) not in named]
    if not unnamed:
        return block
    blind = [text.encode(errors="replace").decode() for text in block.values("bcc") if text]
    return block.without("bcc").plus(encode.field("Bcc", ", ".join(blind + unnamed)))


def _is_user(entry: str) -> bool:
    return entry.replace("-", "_").replace(".", "_").isidentifier()


def _is_local(address: str, default: Mailbox) -> bool:
    """Whether an address means something only on this machine, as `root` and `root@laptop` do."""
    _, at, domain = address.strip().removesuffix(">").rpartition("@")
    is_own = domain.lower() == default.address.rpartition("@")[2].lower()
    return not at or ("." not in domain and domain.isascii() and not is_own)


def _one_sender(text: str) -> Mailbox:
    senders = read_mailboxes(text, "From")
    if len(senders) != 1:
        raise UsageError(f"From: needs exactly one address, and has {len(senders) or 'none'}")
    return senders[0]


def _distinct(mailboxes: Iterable[Mailbox]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for _, address in mailboxes:
        first.setdefault(address_key(address), address)
    return tuple(first.values())


def _new_id(address: str, unique: str | None = None) -> str:
    return f"{unique or secrets.token_hex(16)}@{address.rpartition('@')[2]}"


def _date(now: float | None) -> bytes:
    return encode.field("Date", formatdate(now, localtime=True))


def _text_type(letter: Letter) -> str:
    return "text/plain; markup=markdown" if letter.markdown else "text/plain"


def _after_addresses(letter: Letter, source: Source | None, identifier: str, body: bytes, now: float | None) -> bytes:
    if source and (kept := source.body()):
        block = HeaderBlock.read(encode.field("MIME-Version", "1.0") + kept)
        body = bytes(_carriable(block, read_message(bytes(block))[0]).without("mime-version"))
    elif letter.enclosures:
        body = encode.multipart("mixed", [body, *map(encode.enclosure_part, letter.enclosures)])
    fields = [
        (source and source.field("subject")) or encode.text_field("Subject", letter.subject),
        _date(now),
        encode.ids_field("Message-ID", [identifier]),
        encode.ids_field("In-Reply-To", [letter.in_reply_to]),
        encode.ids_field("References", letter.references),
        source.other_fields() if source else b"",
        encode.field("MIME-Version", "1.0"),
    ]
    return b"".join([*fields, body])


def _draft_addresses(text: str) -> str:
    """Plain text stays as typed. Otherwise names, and entries that are not addresses yet, are encoded."""
    text = encode.one_line(text)
    if encode.is_plain(text):
        return text
    values = []
    for entry in entries(text):
        typed = split_entry(entry) if read_mailbox(entry) else None
        values.append(encode.mailbox_value(typed) if typed else encode.encoded_words(entry))
    return ", ".join(values)


def _html(text: str) -> str:
    from markdown_it import MarkdownIt  # Slow to load, and most letters are plain.

    # Line breaks are kept, as in the plain version. Images are off: quoted text must not make readers fetch any.
    markdown = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
    body, separator, signature = text.replace("\r\n", "\n").partition("\n-- \n")
    # Straight after a line of text, the signature's dashes would make that line a heading.
    source = f"{body}\n\n\\--\n{signature}" if separator else body
    return f"<!DOCTYPE html>\n<html><body>\n{markdown.render(source)}</body></html>\n"
