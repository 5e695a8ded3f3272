"""A message while it is written, and once it is frozen for sending."""

import mimetypes
import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from store.accounts.settings import Scheme, Wrap
from store.errors import UsageError

MAX_ATTACHMENT_BYTES = 200 * 1024 * 1024
# The headers that a person types, each with the attribute of a Letter that holds it.
TYPED_FIELDS = {"from": "sender", "to": "to", "cc": "cc", "bcc": "bcc", "subject": "subject"}
_COMPRESSED = {"gzip": "application/gzip", "bzip2": "application/x-bzip2", "xz": "application/x-xz"}


class Enclosure(Struct, frozen=True):
    name: str
    type: str
    data: bytes


class Letter(Struct, frozen=True):
    """A message being written. Address fields hold text as it was typed, and message ids have no angle brackets."""

    sender: str = ""
    to: str = ""
    cc: str = ""
    bcc: str = ""
    subject: str = ""
    body: str = ""
    enclosures: tuple[Enclosure, ...] = ()
    in_reply_to: str = ""
    references: tuple[str, ...] = ()
    markdown: bool = False
    source: bytes = b""  # The message that it was opened from. Its unedited parts are sent as they were.
    headers: tuple[tuple[str, str], ...] = ()  # The name and typed value of each further field, such as Reply-To.
    wrap: Wrap | None = None  # How its long lines are sent. None leaves that to the settings.
    forwards: bool = False  # Whether it passes on the message that it was started from.
    unfilled: bool = False  # A template has left placeholders in it, for a recipient who was not named yet.
    sign: bool | None = None  # None leaves each of these three to its identity.
    encrypt: bool | None = None
    scheme: Scheme | None = None
    own_key: str = ""  # The fingerprint to encrypt its drafts to, if its identity has no key.
    accepted: tuple[str, ...] = ()  # Fingerprints that the person allows for this letter, though they are unconfirmed.


class Outgoing(Struct, frozen=True):
    wire: bytes  # What recipients get: never a Bcc or Resent-Bcc.
    copy: bytes  # What is filed in Sent, with Bcc.
    sender: str  # The envelope's bare addresses, domains in ASCII.
    recipients: tuple[str, ...]
    message_id: str  # Without angle brackets.
    subject: str
    blind: tuple[tuple[str, bytes], ...] = ()  # Further recipients, each with a wire of their own.


def attach_file(path: str | os.PathLike[str]) -> Enclosure:
    """Reads a file now, so that the letter does not depend on it later."""
    file = Path(os.path.expanduser(path))
    try:
        if file.is_dir():
            raise UsageError(f"cannot attach {str(file)!r}: it is a folder; pack it into an archive first")
        with file.open("rb") as stream:
            data = stream.read(MAX_ATTACHMENT_BYTES + 1)
    except OSError as problem:
        raise UsageError(f"cannot attach {str(file)!r}: {problem.strerror}") from None
    if len(data) > MAX_ATTACHMENT_BYTES:
        raise UsageError(f"cannot attach {str(file)!r}: it is larger than {MAX_ATTACHMENT_BYTES >> 20} MB")
    kind, compression = mimetypes.guess_type(file.absolute())
    if compression:
        kind = _COMPRESSED.get(compression)
    return Enclosure(os.fsencode(file.name).decode(errors="replace"), kind or "application/octet-stream", data)


class Envelope(NamedTuple):
    """How a finished message is to be sent, as sendmail's options say it."""

    sender: str | None = None  # -f
    recipients: tuple[str, ...] = ()
    header_recipients: bool = True  # -t
    account: str | None = None  # -a, as in msmtp. Without it, the sender picks one.
    full_name: str = ""  # -F, for the From that Shep writes if the message has none.


AS_WRITTEN = Envelope()
