"""A message as a reader sees it: decoded headers, attachments, and the parts to render."""

from collections.abc import Iterator
from functools import cached_property

from store.mail.addresses import Address
from store.mail.charsets import decode_text
from store.mail.contents import contents
from store.mail.filenames import attachment_name, likely_type
from store.mail.headers import decode_header
from store.mail.limits import MAX_SHOWN_BYTES
from store.mail.mime import Part, read_message
from store.mail.people import recipients
from store.mail.summary import summarize_headers
from store.mail.text import clean, clean_line
from store.mail.unpacking import unpack
from store.raw import Raw

_KEY_TYPES = ("application/pgp-keys", "application/pkix-cert", "application/x-x509-user-cert")


class Attachment:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.name = attachment_name(part)
        self.type = part.type

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.pieces()))

    @property
    def likely_type(self) -> str:
        return likely_type(self.type, self.name)

    @property
    def is_picture(self) -> bool:
        return self.likely_type.startswith("image/")

    @property
    def may_be_key(self) -> bool:
        """Whether it looks like a file of OpenPGP keys or of certificates."""
        is_armour = b"-----BEGIN PGP PUBLIC KEY BLOCK-----" in next(self.pieces(), b"")[:1000]
        return is_armour or self.type in _KEY_TYPES or self.name.lower().endswith((".crt", ".cer", ".pem", ".p7c"))

    def pieces(self) -> Iterator[bytes]:
        return self.part.pieces()


class Mail:
    def __init__(self, root: Part, arrived: int = 0, notice: str | None = None) -> None:
        summary = summarize_headers(root, arrived)
        self.root = root
        self.notice = notice
        self.is_secret = False  # It is decrypted, so no lasting file may hold any of it.
        self.subject = summary.subject
        self.date = summary.date
        self.sender: Address = (summary.from_name, summary.from_address)
        self.to = summary.to
        self.cc = summary.cc
        self.bcc = recipients(root, "bcc")
        self.reply_to = recipients(root, "reply-to")
        self.message_id = summary.message_id
        self.references = summary.references
        self.list_id = summary.list_id
        self.attachments = [Attachment(part) for part in contents(root).attached]

    @cached_property
    def headers(self) -> list[tuple[str, str]]:
        charset = self.root.charset
        return [(clean_line(name), decode_header(value, charset)) for name, value in self.root.fields]

    def addresses(self, name: str) -> tuple[Address, ...]:
        """The addresses in any field, such as Mail-Followup-To. A decoded header is no longer safe to split."""
        return recipients(self.root, name.lower())


def parse(raw: Raw, arrived: int = 0, *, as_sent: bool = False) -> Mail:
    """Reads a message. It never raises: one that cannot be read shows as raw text.

    winmail.dat and uuencoded files are unpacked, unless `as_sent` asks for the parts that are really there.
    """
    try:
        root, notice = read_message(raw)
        if not as_sent:
            left_packed = unpack(root)
            notice = notice or left_packed
        return Mail(root, arrived, notice)
    except Exception:
        notice = "This message could not be parsed, so it is shown as raw text."
        return Mail(Part(raw, 0, 0, len(raw), [], "text/plain"), arrived, notice)


def raw_text(raw: Raw) -> str:
    """The source, made safe to display."""
    text = clean(decode_text(raw[:MAX_SHOWN_BYTES]))
    if len(raw) > MAX_SHOWN_BYTES:
        text += f"\n[Only the first {MAX_SHOWN_BYTES // 10**6} MB of the source is shown.]\n"
    return text
