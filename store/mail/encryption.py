"""Recognising ciphertext and bare signatures anywhere in a message, in all the wrappings that they come in."""

import re

from store.mail.layers import SIGNATURE_TYPES, encryption_of, layer_of
from store.mail.mime import MESSAGE_TYPES, Part
from store.mail.smime import SMIME_TYPES

_PGP_MESSAGE = re.compile(
    r"^-----BEGIN PGP MESSAGE-----[ \t\r]*+\n(?:(?!-----).*+\n)*+-----END PGP MESSAGE-----", re.MULTILINE
)
_SIGNATURE_NAMES = ("signature.asc", "smime.p7s", "openpgp_signature", "openpgp_signature.asc", "pgp.sig")
_PGP_BODY_NAMES = ("encrypted.asc", "msg.asc", "message.asc", "message.pgp", "pgpexch.htm.pgp", "pgpexch.rtf.pgp")
_ON_REQUEST = "`shep show --decrypt`, or the app's command `decrypt`, shows that on its own."
_PROTECTED = "is encrypted with Microsoft's rights management. Only Outlook, or the link that came with it, opens it."

INLINE_PGP = f"Text in this message is encrypted with PGP. {_ON_REQUEST}"


def encryption_notices(root: Part) -> list[str]:
    """What to tell the reader about the encrypted parts at any depth, since lists and gateways wrap them."""
    return ["This message is encrypted."] if encryption_of(root) else _notices(root, "This message")


def _notices(part: Part, whose: str) -> list[str]:
    if part.type == "application/x-microsoft-rpmsg-message" or part.filename.lower().endswith(".rpmsg"):
        return [f"{whose} {_PROTECTED}"]
    if is_encrypted(part):
        return [f"{whose} is encrypted, at least in part. {_ON_REQUEST}"]
    whose = "An attached message" if part.type in MESSAGE_TYPES else whose
    return [notice for child in part.children for notice in _notices(child, whose)]


def inline_pgp(text: str) -> list[re.Match[str]]:
    """The armoured messages in a text."""
    return list(_PGP_MESSAGE.finditer(text)) if "-----END PGP MESSAGE-----" in text else []


def bare_signatures(root: Part, attached: list[Part]) -> set[Part]:
    """The attachments that only sign the message. The signature of a file, such as release.tar.asc, is not one."""
    found = {part.children[1] for part in root.walk() if part.type == "multipart/signed" and len(part.children) > 1}
    for part in attached:  # Lists and gateways flatten multipart/signed.
        name = part.filename.lower()
        if name in _SIGNATURE_NAMES or (not name and part.type in SIGNATURE_TYPES):
            found.add(part)
    return found


def is_encrypted(part: Part) -> bool:
    name = part.filename.lower()
    if part.type in SMIME_TYPES or name == "smime.p7m":
        return (layer := layer_of(part)) is not None and layer.signed is None
    if part.type == "application/pgp-encrypted":
        # Exchange turns multipart/encrypted into multipart/mixed, and only this first part tells (RFC 3156 4).
        return not name or b"Version: 1" in next(part.pieces(), b"")[:100]
    if part.type == "application/pgp" or name in _PGP_BODY_NAMES:  # From before RFC 3156, or without it.
        return name.endswith(".pgp") or b"-----BEGIN PGP MESSAGE-----" in next(part.pieces(), b"")
    return part.type == "multipart/encrypted"
