"""A draft or a Sent copy, read back as a letter."""

import re
from typing import get_args

from store.accounts.settings import Scheme, Wrap
from store.mail.charsets import is_utf8
from store.mail.compose import fields
from store.mail.compose.addresses import decoded_list
from store.mail.compose.block import LOCAL_FIELD, HeaderBlock
from store.mail.compose.letter import Enclosure, Letter
from store.mail.compose.quoting import html_with_more_links, own_words
from store.mail.contents import contents
from store.mail.filenames import attachment_name
from store.mail.flowed import is_flowed
from store.mail.headers import decode_header, message_ids
from store.mail.incoming import loaded
from store.mail.mime import MESSAGE_TYPES, Part
from store.mail.parse import Mail, parse
from store.mail.render import render
from store.mail.text import clean, one_line
from store.raw import Raw

OWN_DRAFT = "X-Shep-Draft"
"""Marks a draft whose text is still to be wrapped.

Its words are the letter's `wrap` or "default", then "forwards" and "unfilled" if the letter has those set.
"""

PROTECTION = "X-Shep-Draft-Protection"
"""What a draft says of its `sign`, `encrypt`, `scheme` and `own_key`, as in "no-sign encrypt smime"."""

PRIVATE = re.compile(
    # Notes that a mail program leaves for itself in a draft. Some name folders, identities or blind recipients.
    r".*draft.*|gcc|x-unsent|x-(identity|account)(-key)?|x-universally-unique-identifier"
    r"|x-uniform-type-identifier|(x-)?mutt-.*|x-(mozilla|enigmail|evolution|kmail|claws|sylpheed|k9mail|apple"
    r"|notmuch|gm|gmail|ms-exchange)(-.*)?"
    r"|af|nf|ps|srh|sfn|dsr|mid|cfg|pt|s|rq|ssv|nsv|ssh|r|ng|maid|naid|scf|rmid|fmid"  # Claws Mail's.
    # What an earlier sending added.
    rf"|received|authentication-results|dkim-signature|(arc|resent)-.*|{LOCAL_FIELD.pattern}"
)
_NOT_TYPED = re.compile(r"user-agent|x-mailer|autocrypt.*|(x-)?face|thread-(index|topic)|x-(ms|forwarded)-.*")


def from_message(raw: Raw) -> Letter:
    raw = loaded(raw, " for a draft")
    mail, block = parse(raw, as_sent=True), HeaderBlock.read(raw)
    found = contents(mail.root)
    nested = _nested(mail)
    written = [part for part in found.shown if part not in found.attached and part not in nested]
    markdown = any(part.parameters.get("markup") == "markdown" for part in written)
    is_fixed = all(part.type == "text/plain" and not is_flowed(part.parameters) for part in written)
    shown = own_words(render(mail))
    shown = (not markdown and html_with_more_links(mail, shown)) or shown
    if shown.numbered or not is_fixed:
        body = shown.text().strip("\n") + "\n"
    else:
        body = clean("\n".join("".join(part.text(part.end - part.start)) for part in written))
    notes = " ".join(block.values(OWN_DRAFT.lower())).split()
    subject = "".join(block.values("subject")[:1])
    protection = " ".join(block.values(PROTECTION.lower())).split() or _mutts_protection(block)
    return Letter(
        sender=_as_typed(mail, "from"),
        to=_as_typed(mail, "to"),
        cc=_as_typed(mail, "cc"),
        bcc=_as_typed(mail, "bcc"),
        subject=one_line(subject) if subject.isascii() and "=?" not in subject else mail.subject,
        body=body,
        enclosures=tuple(map(as_enclosure, enclosed_parts(mail))),
        in_reply_to="".join(message_ids(mail.root.values.get("in-reply-to", ""))[:1]),
        references=tuple(message_ids(mail.root.values.get("references", ""))),
        markdown=markdown,
        source=raw,
        headers=_further(mail),
        wrap=next((wrap for wrap in get_args(Wrap) if wrap in notes), None),
        forwards="forwards" in notes,
        unfilled="unfilled" in notes,
        sign="sign" in protection or (False if "no-sign" in protection else None),
        encrypt="encrypt" in protection or (False if "no-encrypt" in protection else None),
        scheme=next((scheme for scheme in get_args(Scheme) if scheme in protection), None),
        own_key=next((word for word in protection if re.fullmatch("[0-9A-F]{40,64}", word)), ""),
    )


def protection_note(letter: Letter) -> str:
    """The value of its PROTECTION field."""
    chosen = {"sign": letter.sign, "encrypt": letter.encrypt}
    words = [f"{'' if wanted else 'no-'}{name}" for name, wanted in chosen.items() if wanted is not None]
    return " ".join(filter(None, (*words, letter.scheme, letter.own_key)))


def _mutts_protection(block: HeaderBlock) -> list[str]:
    """What Mutt has noted in a postponed message, such as `X-Mutt-PGP: ES<key>`, in the words of PROTECTION."""
    for scheme, name in (("openpgp", "mutt-pgp"), ("smime", "mutt-smime")):
        flags = re.sub("<[^<>]*+>", "", "".join([*block.values(name), *block.values(f"x-{name}")])).upper()
        if wanted := ["encrypt"] * ("E" in flags) + ["sign"] * ("S" in flags):
            return [*wanted, scheme]
    return []


def _further(mail: Mail) -> tuple[tuple[str, str], ...]:
    """The further headers that a person might have typed. `Source` keeps the rest out of sight."""
    found, charset = [], mail.root.charset
    for name, raw in mail.root.fields:
        lower = name.lower()
        is_hidden = PRIVATE.fullmatch(lower) or _NOT_TYPED.fullmatch(lower) or lower in fields.THREAD_FIELDS
        if not is_hidden and fields.is_addable(name):
            decode = decoded_list if lower in fields.ADDRESS_FIELDS else decode_header
            found.append((name, decode(raw.replace("\r\n", ""), charset)))
    return tuple(each for each in found if each[1])


def _nested(mail: Mail) -> set[Part]:
    """The parts that lie inside an attached message."""
    return {inner for part in mail.root.walk() if part.type in MESSAGE_TYPES for inner in part.walk()[1:]}


def enclosed_parts(mail: Mail) -> list[Part]:
    """The attached parts that become a letter's enclosures: all but those inside an attached message."""
    nested = _nested(mail)
    return [part for part in contents(mail.root).attached if part not in nested]


def as_enclosure(part: Part) -> Enclosure:
    name, data = part.filename or attachment_name(part), part.content()
    is_legacy = part.type.startswith("text/") and part.charset and not is_utf8(data)
    return Enclosure(name, f"{part.type}; charset={part.charset}" if is_legacy else part.type, data)


def _as_typed(mail: Mail, name: str) -> str:
    values = [value.replace("\r\n", "").strip(" \t\r\n") for key, value in mail.root.fields if key.lower() == name]
    value = ", ".join(filter(None, values))
    return "" if value.lower().startswith("undisclosed-recipients:") else decoded_list(value, mail.root.charset)
