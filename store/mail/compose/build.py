"""Turns a letter into the bytes that are sent and filed."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from store.accounts.settings import Wrap
from store.errors import UsageError
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox, entries, read_mailbox, read_mailboxes, split_entry
from store.mail.compose.block import HeaderBlock, hide_bcc
from store.mail.compose.fields import ADDRESS_FIELDS
from store.mail.compose.letter import Letter, Outgoing
from store.mail.compose.outgoing import NO_RECIPIENT, carriable, date_field, distinct, new_id, one_sender
from store.mail.compose.reopening import OWN_DRAFT, PROTECTION, protection_note
from store.mail.compose.source import Source
from store.mail.compose.templates import filled
from store.mail.compose.wrapping import is_exact, wrapped
from store.mail.mime import read_message
from store.mail.patch_subjects import read_subject
from store.mail.text import one_line

_WRAPPED_QUOTE = re.compile(r"^(>++ ).*+(?:(?<=\S )\n\1(?=\S).*+)++", re.MULTILINE)


def build(letter: Letter, now: float | None = None, *, wrap: Wrap = "flowed", unique: str | None = None) -> Outgoing:
    """A letter as a message to send. A bad or missing address is a UsageError.

    `wrap` holds unless the letter has its own, and `unique` starts its Message-ID.
    """
    sender = one_sender(letter.sender)
    to, cc, bcc = read_mailboxes(letter.to, "To"), read_mailboxes(letter.cc, "Cc"), read_mailboxes(letter.bcc, "Bcc")
    if not (to or cc or bcc):
        raise UsageError(NO_RECIPIENT)
    letter, subject = filled(letter), read_subject(letter.subject)
    if is_exact(letter.body) or (subject.is_tagged and not subject.is_answer):  # `git am` must get a patch as it is.
        letter = replace(letter, wrap="none", markdown=False)
    letter = replace(letter, enclosures=tuple(map(hide_bcc, letter.enclosures)))
    source = Source(letter) if letter.source else None
    identifier = new_id(sender.address, unique)

    def addresses(header: str, mailboxes: list[Mailbox]) -> bytes:
        return (source and mailboxes and source.field(header.lower())) or encode.address_field(header, mailboxes)

    head = addresses("From", [sender]) + addresses("To", to) + addresses("Cc", cc)
    if not (to or cc):
        head += encode.field("To", "undisclosed-recipients:;")  # Some relays would fill the gap from the envelope.
    text = letter.body if letter.body.endswith("\n") else letter.body + "\n"
    sent, parameters = wrapped(text, letter.wrap or wrap)
    body = encode.text_part(sent, _text_type(letter) + parameters)
    if letter.markdown:
        body = encode.multipart("alternative", [body, encode.text_part(_html(text), "text/html")])
    rest = _further(letter, source, _checked_addresses) + _after_addresses(letter, source, identifier, body, now)
    wire, copy = head + rest, head + encode.address_field("Bcc", bcc) + rest
    return Outgoing(wire, copy, sender.address, distinct(to + cc + bcc), identifier, one_line(letter.subject))


def build_draft(letter: Letter, now: float | None = None) -> bytes:
    """The letter as it stands, for the Drafts folder. `reopening.from_message` reads it back."""
    source = Source(letter) if letter.source else None
    protection = encode.field(PROTECTION, protection_note(letter))
    if source and source.unedited:
        return protection + bytes(source.block.without(PROTECTION.lower()))
    typed = {"From": letter.sender, "To": letter.to, "Cc": letter.cc, "Bcc": letter.bcc}
    head = b"".join(encode.field(name, _draft_addresses(text)) for name, text in typed.items()) + protection
    head += _further(letter, source, lambda _, text: _draft_addresses(text))
    if not (source and source.body()):
        notes = [letter.wrap or "default", *["forwards"] * letter.forwards, *["unfilled"] * letter.unfilled]
        head += encode.field(OWN_DRAFT, " ".join(notes))
    sender = read_mailbox(one_line(letter.sender))
    identifier = new_id(sender.address if sender else "draft.invalid")
    return head + _after_addresses(letter, source, identifier, encode.text_part(letter.body, _text_type(letter)), now)


def _text_type(letter: Letter) -> str:
    return "text/plain; markup=markdown" if letter.markdown else "text/plain"


def _further(letter: Letter, source: Source | None, addresses: Callable[[str, str], str]) -> bytes:
    """The letter's `headers`. `addresses` encodes the value of one that holds addresses."""
    return b"".join(
        encode.field(name, addresses(name, text)) if name.lower() in ADDRESS_FIELDS else encode.text_field(name, text)
        for name, text in (source.edited_headers() if source else letter.headers)
    )


def _checked_addresses(name: str, text: str) -> str:
    return ", ".join(map(encode.mailbox_value, read_mailboxes(text, name)))


def _after_addresses(letter: Letter, source: Source | None, identifier: str, body: bytes, now: float | None) -> bytes:
    if source and (kept := source.body()):
        block = HeaderBlock.read(encode.field("MIME-Version", "1.0") + kept)
        body = bytes(carriable(block, read_message(bytes(block))[0]).without("mime-version"))
    elif letter.enclosures:
        body = encode.multipart("mixed", [body, *map(encode.enclosure_part, letter.enclosures)])
    fields = [
        (source and source.field("subject")) or encode.text_field("Subject", letter.subject),
        date_field(now),
        encode.ids_field("Message-ID", [identifier]),
        encode.ids_field("In-Reply-To", [letter.in_reply_to]),
        encode.ids_field("References", letter.references),
        source.other_fields() if source else b"",
        encode.field("MIME-Version", "1.0"),
    ]
    return b"".join([*fields, body])


def _draft_addresses(text: str) -> str:
    """Plain text stays as typed. Otherwise names, and entries that are not addresses yet, are encoded."""
    text = one_line(text)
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
    text = _WRAPPED_QUOTE.sub(lambda rows: re.sub(r"\n>++ ", "", rows[0]), text.replace("\r\n", "\n"))
    body, separator, signature = text.partition("\n-- \n")
    # Straight after a line of text, the signature's dashes would make that line a heading.
    source = f"{body}\n\n\\--\n{signature}" if separator else body
    return f"<!DOCTYPE html>\n<html><body>\n{markdown.render(source)}</body></html>\n"
