"""Signs and encrypts a finished message, as PGP/MIME (RFC 3156) or S/MIME (RFC 8551). That is to seal it."""

import base64
from collections.abc import Iterable

from msgspec.structs import replace

from store.accounts.settings import Account, Scheme
from store.crypto import engine
from store.crypto.keyring import Key
from store.crypto.protection import Author, MissingKeys, author_of, recipients_of
from store.errors import ShepError
from store.mail.compose import encode, payload
from store.mail.compose.addresses import address_key, read_mailboxes
from store.mail.compose.block import HeaderBlock
from store.mail.compose.identity import is_to_be_encrypted, is_to_be_signed
from store.mail.compose.letter import Letter, Outgoing

# By their numbers in RFC 9580 9.5, which gpgsm uses too.
_HASHES = {"2": "sha-1", "3": "ripemd160", "8": "sha-256", "9": "sha-384", "10": "sha-512", "11": "sha-224"}


def seal(account: Account, letter: Letter, outgoing: Outgoing) -> Outgoing:
    """`outgoing` is the letter as it is built. Raises MissingKeys or Locked rather than protect it less."""
    author = author_of(account, letter)
    signer = author.key_to("sign") if is_to_be_signed(account, letter) else None
    blind = HeaderBlock.read(outgoing.copy).only("bcc".__eq__).head()
    if is_to_be_encrypted(account, letter):
        return _encrypted_copies(author, signer, letter, outgoing, blind)
    assert signer is not None
    outer, inner = payload.split(outgoing.wire, hidden=False)
    wire = outer + _signed(author.scheme, signer, inner)
    return replace(outgoing, wire=wire, copy=blind + wire)


def for_author(key: Key, message: bytes) -> bytes:
    """Encrypted to its author alone, and unsigned, so that it needs no passphrase and cannot pass for sent mail."""
    outer, inner = payload.split(message, hidden=True)
    return outer + _encrypted(key.scheme, [key.fingerprint], inner)


def _encrypted_copies(author: Author, signer: str | None, letter: Letter, outgoing: Outgoing, blind: bytes) -> Outgoing:
    own, scheme, people = author.key_to("encrypt"), author.scheme, recipients_of(letter, author)
    if lacking := [each for each in people if each.lack]:
        raise MissingKeys(lacking, scheme)
    keys = {address_key(each.address): each.key.fingerprint for each in people if each.key}

    def prepared(message: bytes) -> tuple[bytes, bytes]:
        # Most programs for S/MIME know nothing of protected headers, and would never show the subject.
        outer, inner = payload.split(message, hidden=True, legacy=scheme == "smime")
        return outer, _signed(scheme, signer, inner) if signer and scheme == "smime" else inner

    def copy_for(addresses: Iterable[str], parts: tuple[bytes, bytes]) -> bytes:
        readers = dict.fromkeys([*(keys[address_key(each)] for each in addresses), own])
        return parts[0] + _encrypted(scheme, list(readers), parts[1], signer, online=True)

    # A ciphertext shows how many keys it is for, so each blind recipient gets one of their own (RFC 9787 9.4).
    seen = {address_key(each.address) for each in read_mailboxes(letter.to, "To") + read_mailboxes(letter.cc, "Cc")}
    named = tuple(each for each in outgoing.recipients if address_key(each) in seen)
    groups = [*[named] * bool(named), *((each,) for each in outgoing.recipients if each not in named)]
    parts = prepared(outgoing.wire)
    wires = [copy_for(group, parts) for group in groups]
    return replace(
        outgoing,
        wire=wires[0],
        copy=copy_for((), prepared(outgoing.copy)) if blind else wires[0],
        recipients=groups[0],
        subject=payload.HIDDEN_SUBJECT,
        blind=tuple((group[0], wire) for group, wire in zip(groups[1:], wires[1:], strict=True)),
    )


def _signed(scheme: Scheme, key: str, content: bytes) -> bytes:
    content = payload.unalterable(content)
    form = ["--armor", "--no-textmode"] if scheme == "openpgp" else ["--no-armor"]
    done = engine.run(scheme, [*form, "--local-user", key, "--output", "-", "--detach-sign"], content, secret=True)
    if not (done.succeeded and (created := done.find("SIG_CREATED"))):
        raise ShepError(f"It could not be signed: {done.reason}.")
    algorithm = _HASHES.get(created[0][2], "unknown")
    if scheme == "openpgp":
        protocol, algorithm = "application/pgp-signature", f"pgp-{algorithm.replace('-', '')}"
        signature = _file(protocol, "signature.asc", "7bit", done.output)
    else:
        protocol = "application/pkcs7-signature"
        signature = _file(protocol, "smime.p7s", "base64", base64.encodebytes(done.output))
    return encode.multipart(f'signed; micalg={algorithm}; protocol="{protocol}"', [content, signature])


def _encrypted(
    scheme: Scheme, keys: list[str], content: bytes, signer: str | None = None, online: bool = False
) -> bytes:
    """Only OpenPGP takes a `signer` in the same step. `online` lets gpgsm fetch lists of revoked certificates."""
    arguments = [word for key in keys for word in ("--recipient", key)]
    signs = signer is not None and scheme == "openpgp"
    if scheme == "openpgp":  # Shep has judged the keys, each for its address, which gpg cannot do by fingerprint.
        arguments += ["--armor", "--no-textmode", "--trust-model", "always", "--set-filename", ""]
        arguments += ["--local-user", signer, "--sign"] if signer else []
    else:
        arguments.append("--no-armor")
    online &= scheme == "smime"
    done = engine.run(scheme, [*arguments, "--output", "-", "--encrypt"], content, secret=signs, online=online)
    if not (done.succeeded and done.output):
        raise ShepError(f"It could not be encrypted: {done.reason}.")
    if scheme == "smime":
        kind = "application/pkcs7-mime; smime-type=enveloped-data"
        return _file(kind, "smime.p7m", "base64", base64.encodebytes(done.output))
    parts = [encode.leaf("application/pgp-encrypted", "7bit", b"Version: 1\n")]
    parts.append(_file("application/octet-stream", "encrypted.asc", "7bit", done.output, "inline"))
    return encode.multipart('encrypted; protocol="application/pgp-encrypted"', parts)


def _file(kind: str, name: str, encoding: str, data: bytes, disposition: str = "attachment") -> bytes:
    head = encode.field("Content-Disposition", f'{disposition}; filename="{name}"')
    return head + encode.leaf(f'{kind}; name="{name}"', encoding, data)
