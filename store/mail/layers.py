"""The layers of signing and encryption around a message (RFC 9787 4). Nothing here is checked or decrypted.

Only a layer around the whole message says anything about it. One further in may have been put there by anybody.
"""

from typing import NamedTuple

from store.accounts.settings import Scheme
from store.mail.contents import is_blank
from store.mail.mime import Part
from store.mail.smime import SMIME_TYPES, is_enveloped

SIGNATURE_TYPES: dict[str, Scheme] = {
    "application/pgp-signature": "openpgp",
    "application/pkcs7-signature": "smime",
    "application/x-pkcs7-signature": "smime",
}
_SIGNATURE_SUFFIXES = (".asc", ".sig", ".p7s")
_FROM_EXCHANGE = ["text/plain", "application/pgp-encrypted", "application/octet-stream"]


class Layer(NamedTuple):
    scheme: Scheme
    data: Part  # The ciphertext, or the signature.
    signed: Part | None = None  # What is signed. None if this is a layer of encryption.


def layer_of(part: Part) -> Layer | None:
    """The layer that this part is, if it is one and nothing has been added to it."""
    kind, inside = part.type, part.children
    if kind == "multipart/signed" and len(inside) == 2:
        scheme = SIGNATURE_TYPES.get(inside[1].type) or SIGNATURE_TYPES.get(part.parameters.get("protocol", "").lower())
        name = inside[1].filename.lower()
        # Nothing signs the second part, so it must not be able to pass for text or for a document.
        is_bare = inside[1].type in (*SIGNATURE_TYPES, "application/octet-stream") and not inside[1].children
        is_bare &= not name or name.endswith(_SIGNATURE_SUFFIXES)
        return Layer(scheme, inside[1], inside[0]) if scheme and is_bare else None
    if kind == "multipart/encrypted" and len(inside) == 2 and inside[0].type == "application/pgp-encrypted":
        return Layer("openpgp", inside[1])
    if kind == "multipart/mixed" and len(inside) == 3 and [each.type for each in inside] == _FROM_EXCHANGE:
        return Layer("openpgp", inside[2]) if is_blank(inside[0]) else None
    if kind in SMIME_TYPES or (kind == "application/octet-stream" and part.filename.lower() == "smime.p7m"):
        if inside:
            return Layer("smime", part, inside[0])
        is_labelled = part.parameters.get("smime-type", "").lower().endswith("enveloped-data")
        return Layer("smime", part) if is_labelled or is_enveloped(next(part.pieces(), b"")) else None
    return None


def encryption_of(root: Part) -> Layer | None:
    """The layer that encrypts the whole message. Some gateways sign that again from outside (RFC 2634 1.1)."""
    layer = layer_of(root)
    while layer and layer.signed:
        layer = layer_of(layer.signed)
    return layer
