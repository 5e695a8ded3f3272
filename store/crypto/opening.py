"""Takes the layers of signing and encryption off a message, in memory."""

import re
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from store.crypto.status import Status
from store.errors import Locked, ShepError
from store.mail import protected_headers
from store.mail.charsets import is_utf8
from store.mail.layers import Layer, encryption_of, layer_of
from store.mail.limits import MAX_PROTECTED_BYTES
from store.mail.mime import Part, read_message
from store.mail.parse import Mail, parse
from store.mail.people import recipients
from store.mail.splicing import content_fields, written
from store.raw import Raw

MAX_LAYERS = 3  # Of encryption.
_SIGNS = (b"multipart/signed", b"pgp-encrypted", b"pkcs7-mime", b"smime.p7m")
_SIGN_WITHIN_BYTES = 300_000
_EIGHT_BIT = re.compile(rb"content-transfer-encoding:\s*+(8bit|binary)", re.IGNORECASE)


class Opened(NamedTuple):
    raw: Raw  # The message to show and to answer: decrypted, and with its protected headers.
    status: Status | None = None  # None for ordinary mail. A signature may be left to `checked`.
    signed: Layer | None = None
    sender: str | None = None  # Its one From address, unless the headers disagree.
    keys: tuple[str, ...] = ()  # The key that decrypted it is among these.

    @property
    def is_decrypted(self) -> bool:
        return bool(self.status and self.status.decrypted)

    def mail(self, arrived: int = 0) -> Mail:
        mail = parse(self.raw, arrived)
        mail.is_secret = self.is_decrypted
        return mail

    def checked(self) -> Status | None:
        """The status with the verdict on its signature."""
        if not (self.status and self.status.is_unchecked and self.signed):
            return self.status
        from store.crypto import signatures  # Ordinary mail opens without loading what runs gpg.

        try:
            _refuse_huge(self.signed.signed or self.signed.data)
            return signatures.judged(self.status, signatures.in_layer(self.signed), self.sender)
        except ShepError as error:
            return replace(self.status, is_unchecked=False, problem=str(error))


def is_encrypted(raw: Raw) -> bool:
    root = _root(raw)
    return root is not None and encryption_of(root) is not None


def open_message(raw: Raw) -> Opened:
    """Raises Locked. Mail that cannot be decrypted for another reason comes as it is, and its status says why."""
    if (root := _root(raw)) is None or (layer := layer_of(root)) is None:
        return Opened(raw)
    if (encrypted := encryption_of(root)) is None:
        return _signed(raw, root, layer)
    try:
        return _decrypted(root, encrypted)
    except Locked:
        raise
    except ShepError as error:
        return Opened(raw, Status(encrypted.scheme, encrypted=True, problem=str(error)))


def _root(raw: Raw) -> Part | None:
    """None for mail that has no sign of a layer, which need not be parsed here, and for mail that cannot be."""
    start = raw[:_SIGN_WITHIN_BYTES].lower()
    with suppress(Exception):  # As in `parse`.
        return read_message(raw)[0] if any(sign in start for sign in _SIGNS) else None
    return None


def _signed(raw: Raw, root: Part, layer: Layer) -> Opened:
    assert layer.signed is not None
    inner = protected_headers.holder(layer.signed)
    if inner and len(raw) <= MAX_PROTECTED_BYTES:
        raw = _message(root, inner, root if inner is layer.signed else inner)
    return _with_sender(Opened(raw, Status(layer.scheme, is_unchecked=True), layer), root, inner)


def _decrypted(root: Part, layer: Layer) -> Opened:
    from store.crypto import decrypting, signatures  # As in `checked`.

    # A signature outside the encryption does not count: anybody can sign a ciphertext that they cannot read.
    for _ in range(MAX_LAYERS):
        _refuse_huge(layer.data)
        result = decrypting.decrypt(layer.scheme, layer.data.content())
        payload = read_message(result.data)[0]
        if (further := encryption_of(payload)) is None:
            break
        layer = further
    else:
        raise ShepError(f"It has more than {MAX_LAYERS} layers of encryption.")
    signed = layer_of(payload)
    if layer.scheme == "smime" and _is_garbled(result.data, payload, signed):
        raise ShepError(decrypting.DAMAGED)
    payload = signed.signed if signed and signed.signed else payload
    inner = protected_headers.holder(payload)
    raw = _message(root, inner, protected_headers.without_legacy_display(inner) if inner else payload)
    status = Status(layer.scheme, encrypted=True, decrypted=True, is_unchecked=signed is not None)
    opened = _with_sender(Opened(raw, status, signed, keys=result.keys), root, inner)
    assert opened.status is not None
    if result.signatures:
        return opened._replace(status=signatures.judged(opened.status, result.signatures, opened.sender))
    if layer.scheme == "smime" and (checked := opened.checked()):
        if checked.signature == "bad":  # Nothing else shows that a ciphertext in CBC mode has been changed.
            raise ShepError(decrypting.DAMAGED)
        return opened._replace(status=checked)
    return opened


def _is_garbled(data: bytes, payload: Part, signed: Layer | None) -> bool:
    """S/MIME's usual cipher has no integrity check, but a change to the ciphertext turns 16 bytes into noise."""
    if not signed and (payload.type == "multipart/signed" or payload.parameters.get("smime-type") == "signed-data"):
        return True
    return not is_utf8(data) and not _EIGHT_BIT.search(data)


def _message(outer: Part, inner: Part | None, content: Part) -> bytes:
    fields = [*protected_headers.message_fields(outer, inner), *content_fields(content)]
    return b"".join([written(fields), b"\r\n", content.raw[content.start : content.end]])


def _with_sender(opened: Opened, outer: Part, inner: Part | None) -> Opened:
    """Lists show the From that is outside, so a message is verified only if that agrees with the one inside."""
    assert opened.status is not None
    outside, inside = recipients(outer, "from"), recipients(inner, "from") if inner else ()
    if inside and [address.lower() for _, address in inside] != [address.lower() for _, address in outside]:
        named = ",".join(address for _, address in inside).replace(" ", "")  # A name could pose as more of the status.
        return opened._replace(status=replace(opened.status, inner_sender=named[:100] or "nobody"))
    return opened._replace(sender=outside[0][1] if len(outside) == 1 else None)


def _refuse_huge(part: Part) -> None:
    if part.end - part.start > MAX_PROTECTED_BYTES:
        raise ShepError(f"It is larger than {MAX_PROTECTED_BYTES // 10**6} MB.")
