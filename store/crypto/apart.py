"""Ciphertext that is only a part of a message: inline PGP, or encrypted mail that a list or a forward has wrapped.

Anybody can paste a stolen ciphertext into a message, in the hope of getting it back in a reply. So it is decrypted
only on request, is shown without the text around it, and is never quoted.
"""

import base64

from store.accounts.settings import Scheme
from store.crypto import decrypting
from store.crypto.opening import Opened, open_message
from store.crypto.status import Status
from store.errors import Locked, ShepError
from store.mail import protected_headers
from store.mail.charsets import is_utf8
from store.mail.compose import encode
from store.mail.encryption import inline_pgp, is_encrypted
from store.mail.layers import layer_of
from store.mail.mime import Part, read_message
from store.mail.parse import parse
from store.mail.render import render
from store.mail.splicing import written
from store.raw import Raw

MOST_PIECES = 20
Piece = tuple[Scheme, bytes, str | None]
"""A ciphertext, and the charset of the text in it. That is None if it holds MIME."""


def open_apart(raw: Raw) -> Opened:
    """A message of what is encrypted inside this one. If nothing is, it is as `open_message` gives it."""
    whole = open_message(raw)
    mail = parse(whole.raw)
    pieces = [] if whole.status and whole.status.encrypted and not whole.is_decrypted else _pieces(mail.root)
    armoured = inline_pgp(render(mail).text(links=False).replace("\xa0", " "))
    inline: list[Piece] = [("openpgp", found[0].encode(), mail.root.charset) for found in armoured]
    pieces += [each for each in inline if not any(each[1][:200] in other[1].replace(b"\r", b"") for other in pieces)]
    if not pieces:
        return whole
    parts, problem = [], f"Only the first {MOST_PIECES} parts are decrypted." * (len(pieces) > MOST_PIECES)
    for scheme, ciphertext, charset in pieces[:MOST_PIECES]:
        try:
            parts.append(_part(decrypting.decrypt(scheme, ciphertext).data, charset))
        except Locked:
            raise
        except ShepError as error:
            problem = str(error)
    if not parts:
        return Opened(whole.raw, Status(pieces[0][0], encrypted=True, problem=problem))
    head = written(protected_headers.message_fields(mail.root, None))
    status = Status(pieces[0][0], encrypted=True, decrypted=True, is_apart=True, problem=problem)
    return Opened(head + encode.multipart("mixed", parts), status)


def _pieces(part: Part) -> list[Piece]:
    if (layer := layer_of(part)) and layer.signed is None:
        return [(layer.scheme, layer.data.content(), None)]
    found: list[Piece] = []
    for before, child in zip([None, *part.children], part.children, strict=False):
        if before and before.type == "application/pgp-encrypted" and is_encrypted(before):  # RFC 3156 4
            found.append(("openpgp", child.content(), None))
        elif child.type != "application/pgp-encrypted" or not is_encrypted(child):
            found += _pieces(child)
    if not part.children and is_encrypted(part):
        return [("openpgp", part.content(), "")]
    return found


def _part(data: bytes, charset: str | None) -> bytes:
    payload = read_message(data)[0]
    if charset is None or payload.values.get("content-type"):
        signed = layer_of(payload)
        payload = signed.signed if signed and signed.signed else payload
        return payload.raw[payload.head : payload.end] if payload.fields else b"\r\n" + data
    # Armour is ASCII, so its message's charset is only a hint.
    kind = "text/plain" if is_utf8(data) or not charset.isascii() else f"text/plain; charset={charset}"
    return encode.leaf(kind, "base64", base64.encodebytes(data))
