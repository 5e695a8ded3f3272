"""Checks a signature, and judges it against the address that the message says it is from."""

from typing import NamedTuple, get_args

from msgspec.structs import replace

from store.accounts.settings import Scheme
from store.crypto import engine, keyring
from store.crypto.status import Status, Verdict
from store.mail.layers import Layer

_NO_PUBLIC_KEY = "9"
_SPOILT: dict[str, Verdict] = {"EXPSIG": "expired", "EXPKEYSIG": "expired", "REVKEYSIG": "revoked"}
_CHAIN_ERRORS: dict[str, Verdict] = {"94": "revoked", "101": "expired"}  # gpgsm's, from libgpg-error.


class Signature(NamedTuple):
    """What gpg says of one, whoever the sender is."""

    key: str  # Its fingerprint, or its id.
    fault: Verdict | None = None
    is_trusted: bool = True  # False if gpgsm finds no chain from it to a root that the person trusts.


def in_layer(layer: Layer) -> list[Signature]:
    assert layer.signed is not None
    signed, data = layer.signed, layer.data.content()
    if signed in layer.data.children:  # Opaque. What gpgsm has checked must be what is shown.
        done = engine.run(layer.scheme, ["--output", "-", "--verify"], data)
        return read(layer.scheme, done) if done.output == signed.raw else []
    content = signed.raw[signed.head : signed.end]
    if b"\r\n" not in signed.raw[signed.head : signed.start]:  # It was signed with CRLF (RFC 3156 5).
        content = content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return read(layer.scheme, engine.run(layer.scheme, ["--verify"], content, signature=data))


def read(scheme: Scheme, done: engine.Run) -> list[Signature]:
    each: list[dict[str, list[str]]] = []
    for keyword, *arguments in done.status:
        if keyword == "NEWSIG":
            each.append({})
        elif each:
            each[-1][keyword] = arguments
    return [_signature(scheme, lines) for lines in each]


def _signature(scheme: Scheme, lines: dict[str, list[str]]) -> Signature:
    if (error := lines.get("ERRSIG")) and error[5] == _NO_PUBLIC_KEY:
        return Signature(error[0], "unknown-key")
    if lines.get("ERROR", [""])[0] == "verify.findkey":  # The message does not bring its certificate.
        return Signature("", "unknown-key")
    if not (valid := lines.get("VALIDSIG")) or not lines.keys() & {"GOODSIG", *_SPOILT}:
        return Signature("", "bad")
    fault = next((_SPOILT[keyword] for keyword in reversed(_SPOILT) if keyword in lines), None)
    if scheme == "openpgp":
        return Signature(valid[-1], fault)  # That is the primary key, which the addresses belong to.
    chain = lines.get("TRUST_NEVER") or lines.get("TRUST_UNDEFINED") or [""]
    is_trusted = bool(lines.keys() & {"TRUST_FULLY", "TRUST_ULTIMATE"})
    return Signature(valid[0], _CHAIN_ERRORS.get(chain[0]) or fault, is_trusted)


def judged(status: Status, signatures: list[Signature], sender: str | None) -> Status:
    """The status with the verdict on the best of the signatures. `sender` is None unless there is exactly one."""
    verdicts = [_judged(status, each, sender) for each in signatures or [Signature("", "bad")]]
    return min(verdicts, key=lambda each: get_args(Verdict).index(each.signature))


def _judged(status: Status, signature: Signature, sender: str | None) -> Status:
    status = replace(status, is_unchecked=False)
    if signature.fault == "bad":
        return replace(status, signature="bad")
    if signature.fault == "unknown-key" or not (key := keyring.by_fingerprint(status.scheme, signature.key)):
        return replace(status, signature="unknown-key", signer=signature.key or "which it does not name")
    standing = key.standing_for(sender) if sender else None
    verdict: Verdict
    if "revoked" in (signature.fault, key.standing, standing):
        verdict = "revoked"
    elif "expired" in (signature.fault, key.standing, standing):
        verdict = "expired"
    elif standing is None:
        verdict = "other-address"
    else:
        verdict = "verified" if standing == "confirmed" and signature.is_trusted else "unconfirmed"
    signer = sender if standing else next(iter(key.addresses), key.fingerprint)
    return replace(status, signature=verdict, signer=signer)
