"""Letters that hold a secret: answers to encrypted mail, and the drafts of mail that is to be encrypted."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from store.accounts.settings import Account
from store.crypto import engine, keyring, sealing
from store.crypto.opening import Opened, open_message
from store.crypto.protection import key_for_drafts
from store.errors import ShepError
from store.mail.compose import encode
from store.mail.compose.build import build_draft
from store.mail.compose.letter import Letter
from store.mail.compose.reopening import PROTECTION, from_message
from store.mail.encryption import inline_pgp
from store.mail.mime import read_message
from store.mail.parse import parse
from store.mail.render import render
from store.raw import Raw


def answer(raw: Raw, account: Account, start: Callable[[Raw], Letter]) -> Letter:
    """The reply or forward that `start` makes of a message. It is encrypted if that was. Raises Locked."""
    opened = open_message(raw)
    letter = start(opened.raw)
    if opened.status and opened.is_decrypted:
        return _encrypted_like(opened, letter)
    if letter.forwards:
        return letter if opened.raw is raw else start(raw)  # As it came.
    if not (opened.status.encrypted if opened.status else _is_inline(raw)):
        return letter
    # Nothing secret is quoted, so somebody who has no key can still answer that they cannot read it.
    scheme = opened.status.scheme if opened.status else "openpgp"
    with suppress(engine.NotInstalled):
        if keyring.listed(scheme, own=True):
            return replace(letter, encrypt=True, scheme=scheme)
    return letter


def sealed_draft(account: Account, letter: Letter) -> bytes:
    """The letter as an encrypted message, which is all that is stored of it, here and on the server."""
    draft = build_draft(replace(letter, encrypt=True))
    return encode.field(PROTECTION, "encrypt") + sealing.for_author(key_for_drafts(account, letter), draft)


def reopened(raw: Raw) -> Letter:
    """An encrypted draft as a letter, which stays encrypted. Raises Locked."""
    opened = open_message(raw)
    if opened.is_decrypted:
        letter = from_message(opened.raw)
        # The form from before RFC 9788 may have Bcc only outside. In the RFC's own, one there is not the author's.
        if not letter.bcc and "hp" not in read_message(opened.raw)[0].parameters:
            letter = replace(letter, bcc=from_message(raw).bcc)
        return _encrypted_like(opened, letter)
    if opened.status and PROTECTION.lower() in read_message(raw)[0].values:
        raise ShepError(f"The draft cannot be decrypted. {opened.status.problem}")
    return replace(from_message(raw), sign=False, encrypt=False)  # Another program has sealed it, and it goes as it is.


def _encrypted_like(opened: Opened, letter: Letter) -> Letter:
    assert opened.status is not None
    scheme = opened.status.scheme
    own = next((key for each in opened.keys if (key := keyring.by_fingerprint(scheme, each, own=True))), None)
    return replace(letter, encrypt=True, scheme=scheme, own_key=own.fingerprint if own else "")


def _is_inline(raw: Raw) -> bool:
    """Whether its author's own text is inline PGP."""
    if raw.find(b"BEGIN PGP MESSAGE") < 0:
        return False
    lines = [line for line in render(parse(raw)).lines if not line.spans or line.spans[0].style != "notice"]
    text = "\n".join(line.shown for line in lines if not line.quote).strip()
    return any(found.start() == 0 for found in inline_pgp(text))
