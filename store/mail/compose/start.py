"""The letter that a composer opens with: new, a reply, a forward, a mailto link or a saved draft."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Literal
from urllib.parse import unquote

from msgspec.structs import replace

from store.accounts.settings import Account
from store.errors import UsageError
from store.mail.addresses import Address
from store.mail.compose.addresses import address_key, address_text, entries, read_mailbox, split_entry
from store.mail.compose.block import HeaderBlock, hide_bcc, without_bcc
from store.mail.compose.encode import is_utf8, one_line
from store.mail.compose.identity import identity, owns
from store.mail.compose.letter import Enclosure, Letter
from store.mail.contents import contents, has_html
from store.mail.filenames import attachment_name, safe_name
from store.mail.flowed import is_flowed
from store.mail.headers import decode_bytes, decode_header, message_ids
from store.mail.incoming import loaded
from store.mail.mime import MESSAGE_TYPES, Part
from store.mail.parse import Mail, parse
from store.mail.render import render
from store.mail.subjects import without_replies
from store.mail.text import clean
from store.raw import Raw

_FORWARD_PREFIX = re.compile(r"fwd?:", re.IGNORECASE)
_SIGNATURE_TYPES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_LONGEST_SIGNATURE = 10  # Lines. More after a "-- " is likely to be text that someone wrote.


def new_letter(account: Account) -> Letter:
    return Letter(sender=address_text([identity(account)]), body=_signature(account))


def reply(raw: Raw, account: Account, mode: Literal["sender", "all", "list"] = "sender") -> Letter:
    """A reply to a message. Its body is an empty line to write on, the quote and the signature."""
    mail = parse(raw)
    to, cc = _reply_recipients(mail, account, mode)
    author = mail.sender[0] or mail.sender[1] or "Someone"
    opening = f"On {_when(mail)}, {author} wrote:" if mail.date else f"{author} wrote:"
    subject = without_replies(mail.subject)
    return Letter(
        sender=_written_to(mail, account),
        to=address_text(to),
        cc=address_text(cc),
        subject=f"Re: {subject}".rstrip(),
        body=f"\n\n{opening}\n{_quoted(_text(mail, links=False))}{_signature(account)[1:]}",
        in_reply_to=mail.message_id,
        references=tuple(filter(None, dict.fromkeys((*mail.references, mail.message_id)))),
    )


def forward(raw: Raw, account: Account, attached: bool = False) -> Letter:
    raw = loaded(raw, " for forwarding")
    mail = parse(raw)
    if attached:
        name = safe_name(re.sub(r"[/\\]", "_", mail.subject)[:80]) or "message"
        enclosures = [Enclosure(f"{name}.eml", "message/rfc822", without_bcc(raw))]
        body = _signature(account)
    else:
        enclosures = [hide_bcc(_enclosure(part)) for part in enclosed_parts(mail) if part.type not in _SIGNATURE_TYPES]
        shown = {"From": address_text([mail.sender]), "Date": _when(mail) if mail.date else ""}
        shown |= {"Subject": mail.subject, "To": address_text(mail.to), "Cc": address_text(mail.cc)}
        head = "".join(f"{name}: {value}\n" for name, value in shown.items() if value)
        body = f"\n\n-------- Forwarded message --------\n{head}\n{_text(mail)}\n{_signature(account)[1:]}"
    subject = mail.subject if _FORWARD_PREFIX.match(mail.subject) else f"Fwd: {mail.subject}".rstrip()
    return Letter(sender=_written_to(mail, account), subject=subject, body=body, enclosures=tuple(enclosures))


def from_mailto(url: str, account: Account) -> Letter:
    """The letter for a mailto: link (RFC 6068), which may set the text and the thread, but no file or sender."""
    scheme, _, rest = url.strip().partition(":")
    if scheme.lower() != "mailto":
        raise UsageError(f"{url[:200]!r} is not a mailto: link")
    path, _, query = rest.removeprefix("//").partition("?")
    given: dict[str, list[str]] = {"to": [unquote(path)]}
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        given.setdefault(unquote(name).lower(), []).append(unquote(value))  # A plus is a plus here (§5).

    def line(name: str) -> str:
        first_lines = (one_line(re.split(r"[\r\n]", value)[0]) for value in given.get(name, ()))
        return ", ".join(filter(None, first_lines))

    body = clean("\n".join(given.get("body", ())).replace("\r\n", "\n").replace("\r", "\n"))
    parent = message_ids(line("in-reply-to").encode().decode("latin-1"))[:1]
    letter = replace(new_letter(account), to=line("to"), cc=line("cc"), bcc=line("bcc"))
    letter = replace(letter, subject=one_line(given.get("subject", [""])[0]), body=body + _signature(account))
    return replace(letter, in_reply_to="".join(parent), references=tuple(parent))


def from_message(raw: Raw) -> Letter:
    """Reopens a draft or a Sent copy."""
    raw = loaded(raw, " for a draft")
    mail, block = parse(raw), HeaderBlock.read(raw)
    found = contents(mail.root)
    nested = _nested(mail)
    written = [part for part in found.shown if part not in found.attached and part not in nested]
    if all(part.type == "text/plain" and not is_flowed(part.parameters) for part in written):
        texts = ("".join(part.text(part.end - part.start)) for part in written)
        body = clean("\n".join(texts))
    else:
        body = _text(mail)
    markdown = any(part.parameters.get("markup") == "markdown" for part in written)
    subject = "".join(block.values("subject")[:1])
    return Letter(
        sender=_as_typed(mail, "from"),
        to=_as_typed(mail, "to"),
        cc=_as_typed(mail, "cc"),
        bcc=_as_typed(mail, "bcc"),
        subject=one_line(subject) if subject.isascii() and "=?" not in subject else mail.subject,
        body=body if markdown else _with_links(mail, body),
        enclosures=tuple(map(_enclosure, enclosed_parts(mail))),
        in_reply_to="".join(message_ids(mail.root.values.get("in-reply-to", ""))[:1]),
        references=tuple(message_ids(mail.root.values.get("references", ""))),
        markdown=markdown,
        source=raw,
    )


def unsubscribe(raw: Raw, account: Account) -> Letter | str | None:
    """How to leave a message's list: a letter to send, else an https address, else None (RFC 2369 §3.2)."""
    mail = parse(raw)
    links = _links(mail, "list-unsubscribe")
    for link in links:
        if link.lower().startswith("mailto:"):
            asked = from_mailto(link, replace(account, signature=""))
            if target := next(filter(read_mailbox, entries(asked.to)), None):
                sender = _written_to(mail, account)
                return Letter(sender=sender, to=target, subject=asked.subject or "unsubscribe", body=asked.body)
    return next((link for link in links if link.lower().startswith("https://")), None)


def _signature(account: Account) -> str:
    signature = re.sub(r"\A-- ?\n", "", account.signature.strip("\n"))
    return f"\n\n-- \n{signature}\n" if signature.strip() else ""


def _when(mail: Mail) -> str:
    moment = datetime.fromtimestamp(mail.date).astimezone()
    return f"{moment:%a}, {moment.day} {moment:%b %Y at %H:%M %z}"


def _text(mail: Mail, links: bool = True) -> str:
    return render(mail).text(links=links).strip("\n")


def _with_links(mail: Mail, text: str) -> str:
    """The text, or that of the HTML version if only that says where its links lead."""
    if not has_html(mail.root):
        return text
    page = render(mail, prefer_html=True)
    targets = (re.sub(r"^\w+:(//)?|/$", "", link) for link in page.links)
    return text if all(target in text for target in targets) else page.text().strip("\n") + "\n"


def _quoted(text: str) -> str:
    lines = text.split("\n")
    ending = [index for index, line in enumerate(lines) if line == "-- "]
    if ending and len(lines) - ending[-1] <= _LONGEST_SIGNATURE + 1:
        lines = "\n".join(lines[: ending[-1]]).rstrip("\n").split("\n")
    return "".join(f">{line}\n" if line[:1] in ("", ">") else f"> {line}\n" for line in lines)


def _written_to(mail: Mail, account: Account) -> str:
    """The From of an answer: the address one wrote from, or else the one that was written to."""
    delivered = (each for name in ("x-original-to", "delivered-to", "envelope-to") for each in mail.addresses(name))
    candidates = (mail.sender, *mail.to, *mail.cc, *delivered)
    return address_text([identity(account, (address for _, address in candidates))])


def _reply_recipients(mail: Mail, account: Account, mode: str) -> tuple[list[Address], list[Address]]:
    def others(mailboxes: Iterable[Address]) -> list[Address]:
        return [mailbox for mailbox in mailboxes if not owns(account, mailbox[1])]

    if mode == "list":
        posts = [link for link in _links(mail, "list-post") if link.lower().startswith("mailto:")]
        post = read_mailbox(from_mailto(posts[0], account).to) if posts else None
        if post is None:
            raise UsageError("this message names no mailing list to write to; reply to all instead")
        return [post], []
    copied = others((*mail.to, *mail.cc)) if mode == "all" else []
    if owns(account, mail.sender[1]) and not others(mail.reply_to):
        to = others(mail.to) or others(mail.cc) or [mail.sender]  # One's own message: carry on with the same people.
    elif mode == "all" and (followers := others(mail.addresses("mail-followup-to"))):
        to, copied = followers, []
    elif mode == "all":
        to = list(mail.reply_to or [mail.sender])
        addressed = {address_key(address) for _, address in (*mail.to, *mail.cc)}
        if mail.reply_to and all(address_key(address) in addressed for _, address in others(to)) and others(to):
            copied = others([mail.sender]) + copied  # A list set Reply-To to itself, and the author is one of "all".
    else:
        to = list(mail.addresses("mail-reply-to") or mail.reply_to or [mail.sender])
    seen: set[str] = set()
    return _unseen(to, seen), _unseen(copied, seen)


def _unseen(mailboxes: list[Address], seen: set[str]) -> list[Address]:
    fresh = []
    for name, address in mailboxes:
        if "@" in address and address_key(address) not in seen:
            seen.add(address_key(address))
            # A broken address from a stranger is shown as one bad entry; it must not read back as several.
            whole = entries(address) == [address] and split_entry(address) == ("", address)
            fresh.append((name, address) if whole else (address, ""))
    return fresh


def _links(mail: Mail, name: str) -> list[str]:
    value = mail.root.values.get(name, "")
    value = clean(decode_bytes(value)) if "<" in value else mail.root.header(name)  # Some senders encode it whole.
    return ["".join(link.split()) for link in re.findall(r"<([^<>]*)>", value)]  # RFC 2369 §2: spaces are folds.


def _nested(mail: Mail) -> set[Part]:
    """The parts that lie inside an attached message."""
    return {inner for part in mail.root.walk() if part.type in MESSAGE_TYPES for inner in part.walk()[1:]}


def enclosed_parts(mail: Mail) -> list[Part]:
    """The attached parts that become a letter's enclosures: all but those inside an attached message."""
    nested = _nested(mail)
    return [part for part in contents(mail.root).attached if part not in nested]


def _enclosure(part: Part) -> Enclosure:
    name, data = part.filename or attachment_name(part), part.content()
    is_legacy = part.type.startswith("text/") and part.charset and not is_utf8(data)
    return Enclosure(name, f"{part.type}; charset={part.charset}" if is_legacy else part.type, data)


def _as_typed(mail: Mail, name: str) -> str:
    """An address field as text. Unlike a parsed list, it keeps entries that are not addresses yet."""
    values = [value.replace("\r\n", "").strip(" \t\r\n") for key, value in mail.root.fields if key.lower() == name]
    value = ", ".join(filter(None, values))
    if value.isascii() and "=?" not in value:
        return "" if value.lower().startswith("undisclosed-recipients:") else one_line(value)
    typed = []
    # Until they are split, encoded words stay encoded: a comma inside one separates nothing.
    for entry in entries(decode_bytes(value, mail.root.charset)):
        mailbox = split_entry(entry) if read_mailbox(entry) else None
        text = decode_header((mailbox.name if mailbox else entry).encode().decode("latin-1"))
        typed.append(address_text([(text, mailbox.address)]) if mailbox else text)
    return ", ".join(typed)
