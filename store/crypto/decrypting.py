"""Decrypts bytes. The latest results stay in memory, so that one passphrase or touch serves all uses of a message."""

import hashlib
import threading
from typing import NamedTuple

from store.accounts.settings import Scheme
from store.crypto import engine, keyring, signatures
from store.crypto.signatures import Signature
from store.errors import Locked, ShepError
from store.mail.limits import MAX_PROTECTED_BYTES

_MOST_KEPT = 20
_MOST_KEPT_BYTES = 50_000_000
# Only GOODMDC vouches for the text, since gpg.conf can have damage overlooked.
_WHOLE: dict[Scheme, list[str]] = {
    "openpgp": ["BEGIN_DECRYPTION", "PLAINTEXT", "DECRYPTION_OKAY", "GOODMDC", "END_DECRYPTION"],
    "smime": ["DECRYPTION_OKAY"],
}
_HIDDEN = "0" * 16
_NOT_OPENED = "Your secret key was not unlocked, or the message, which hides whom it is for, is not for you."
DAMAGED = "It is damaged, or was changed on its way."


class Decrypted(NamedTuple):
    data: bytes
    signatures: list[Signature]  # OpenPGP can sign in the same step as it encrypts.
    keys: tuple[str, ...]  # Fingerprints or ids. The person's key that opened it is among them.


_kept: dict[bytes, Decrypted] = {}
_keeping = threading.Lock()


def decrypt(scheme: Scheme, ciphertext: bytes) -> Decrypted:
    """Raises Locked, or a ShepError that says why it cannot be read."""
    name = hashlib.sha256(ciphertext).digest()
    if (known := _kept.get(name)) and not _has_new_key(scheme, known):
        return known
    result = _decrypt(scheme, ciphertext)
    with _keeping:
        _kept.pop(name, None)
        while len(_kept) >= _MOST_KEPT or sum(len(each.data) for each in _kept.values()) > _MOST_KEPT_BYTES:
            del _kept[next(iter(_kept))]
        _kept[name] = result
    return result


def _has_new_key(scheme: Scheme, known: Decrypted) -> bool:
    return any(each.fault == "unknown-key" and keyring.by_fingerprint(scheme, each.key) for each in known.signatures)


def _decrypt(scheme: Scheme, ciphertext: bytes) -> Decrypted:
    done = engine.run(scheme, ["--output", "-", "--decrypt"], ciphertext, secret=True)
    if not _is_whole(scheme, done):  # gpg prints the text before it has found the damage.
        raise _failure(scheme, done)
    if scheme == "smime":
        return Decrypted(done.output, [], tuple(line[0] for line in done.find("ENC_TO")))
    return Decrypted(done.output, signatures.read(scheme, done), tuple(line[1] for line in done.find("DECRYPTION_KEY")))


def _is_whole(scheme: Scheme, done: engine.Run) -> bool:
    """The exit status does not tell: both programs fail over another recipient's key, and gpg over a signature."""
    whole = _WHOLE[scheme]
    steps = [line[0] for line in done.status if line[0] in (*whole, "DECRYPTION_FAILED", "BADMDC", "NODATA")]
    return steps == whole and "max-output" not in done.said


def _failure(scheme: Scheme, done: engine.Run) -> ShepError:
    if "max-output" in done.said:
        return ShepError(f"It holds more than {MAX_PROTECTED_BYTES // 10**6} MB.")
    if "No secret key" in done.said and not done.find("DECRYPTION_INFO"):
        # For a hidden recipient gpg tries every key, and does not tell a locked one from a wrong one.
        if any(line[0] == _HIDDEN for line in done.find("ENC_TO")) and keyring.listed(scheme, own=True):
            return Locked(_NOT_OPENED) if engine.is_asking() else engine.locked()
        if not any(keyring.by_fingerprint(scheme, line[0], own=True) for line in done.find("ENC_TO")):
            return ShepError("It is not encrypted to any secret key that you have.")
        if scheme == "openpgp" and not done.find("ERROR"):
            return engine.locked()  # With `quiet` in gpg.conf, it leaves no other sign.
        return ShepError(f"Your key did not open it: {done.reason}.")
    if scheme == "smime" and not done.find("ENC_TO"):
        return ShepError(
            f"gpgsm cannot read it: {done.reason}. It may be damaged, or use AES-GCM or an elliptic curve."
        )
    if scheme == "openpgp" and "unknown version" in done.said:
        return ShepError("It is in the form of RFC 9580, for a key of version 6, which GnuPG does not read.")
    return ShepError(DAMAGED)
