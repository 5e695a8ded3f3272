"""The letter that a composer opens with: new, a reply, a forward, or a request to leave a list."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from store.accounts.settings import ATTRIBUTION, Account, Config
from store.errors import UsageError
from store.mail.compose import answering, quoting
from store.mail.compose.addresses import address_text, entries, read_mailbox
from store.mail.compose.block import hide_bcc, without_bcc
from store.mail.compose.identity import from_line, identities, letter_from
from store.mail.compose.letter import Enclosure, Letter
from store.mail.compose.mailto import from_mailto
from store.mail.compose.reopening import as_enclosure, enclosed_parts
from store.mail.encryption import bare_signatures
from store.mail.filenames import safe_name
from store.mail.headers import decode_bytes
from store.mail.incoming import loaded
from store.mail.parse import Mail, parse
from store.mail.subjects import forward_subject, reply_subject
from store.mail.text import clean
from store.raw import Raw

Whom = Literal["sender", "all", "list"]


def new_letter(account: Account) -> Letter:
    return letter_from(identities(account)[0])


def reply(
    raw: Raw, account: Account, whom: Whom = "sender", config: Config | None = None, quote: bool = True
) -> Letter:
    """A reply to a message. Its body is an empty line to write on, the quote and the signature."""
    mail = parse(raw)
    sender = answering.written_to(mail, account, _able_to_send(config))
    people = _list_of(mail) if whom == "list" else answering.recipients(mail, account, sender, whom == "all")
    blank, attribution = letter_from(sender), config.compose.attribution if config else ATTRIBUTION
    return replace(
        blank,
        to=address_text(people.to),
        cc=address_text(people.cc),
        bcc=address_text(people.bcc),
        subject=reply_subject(mail.subject, is_reply=bool(mail.references)),
        body=f"\n\n{quoting.quoted(mail, attribution)}{blank.body[1:]}" if quote else blank.body,
        in_reply_to=mail.message_id,
        references=_references(mail),
    )


def forward(raw: Raw, account: Account, attached: bool = False, config: Config | None = None) -> Letter:
    raw = loaded(raw, " for forwarding")
    mail = parse(raw)
    letter = letter_from(answering.written_to(mail, account, _able_to_send(config)))
    if attached:
        name = safe_name(re.sub(r"[/\\]", "_", mail.subject)[:80]) or "message"
        letter = replace(letter, enclosures=(Enclosure(f"{name}.eml", "message/rfc822", without_bcc(raw)),))
    else:
        signatures = bare_signatures(mail.root, parts := enclosed_parts(mail))
        files = (hide_bcc(as_enclosure(part)) for part in parts if part not in signatures)
        letter = replace(letter, body=f"\n\n{quoting.forwarded(mail)}{letter.body[1:]}", enclosures=tuple(files))
    return replace(letter, subject=forward_subject(mail.subject), references=_references(mail), forwards=True)


def unsubscribe(raw: Raw, account: Account) -> Letter | str | None:
    """How to leave a message's list: a letter to send, else an https address, else None (RFC 2369 §3.2)."""
    mail = parse(raw)
    for asked in _letters(mail, "list-unsubscribe"):
        if target := next(filter(read_mailbox, entries(asked.to)), None):
            sender = from_line(answering.written_to(mail, account))
            subject = asked.subject or "unsubscribe"
            return Letter(sender, target, subject=subject, body=asked.body, wrap="none", sign=False, encrypt=False)
    return next((link for link in _links(mail, "list-unsubscribe") if link.lower().startswith("https://")), None)


def _able_to_send(config: Config | None) -> Sequence[Account]:
    return [each for each in config.accounts.values() if each.smtp and each.enabled] if config else ()


def _references(mail: Mail) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys((*mail.references, mail.message_id))))


def _list_of(mail: Mail) -> answering.Recipients:
    for asked in _letters(mail, "list-post"):
        if post := read_mailbox(asked.to):
            return answering.Recipients([post])
    raise UsageError("this message names no mailing list to write to; reply to all instead")


def _letters(mail: Mail, name: str) -> list[Letter]:
    return [from_mailto(link, Letter()) for link in _links(mail, name) if link.lower().startswith("mailto:")]


def _links(mail: Mail, name: str) -> list[str]:
    value = mail.root.values.get(name, "")
    value = clean(decode_bytes(value)) if "<" in value else mail.root.header(name)  # Some senders encode it whole.
    return ["".join(link.split()) for link in re.findall(r"<([^<>]*)>", value)]  # RFC 2369 §2: spaces are folds.
