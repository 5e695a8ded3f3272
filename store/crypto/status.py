"""What is known of a message's signature and encryption, and the words that say so."""

from typing import Literal

import msgspec

from store.accounts.settings import Scheme

Verdict = Literal["verified", "unconfirmed", "other-address", "expired", "revoked", "unknown-key", "bad"]
"""Of a signature, best first."""
Tone = Literal["good", "plain", "doubt", "bad"]

_VERDICTS: dict[Verdict, tuple[Tone, str]] = {
    "verified": ("good", "Verified: signed by {signer}."),
    "unconfirmed": ("doubt", "Not verified: nothing confirms that the key that signed it belongs to {signer}."),
    "other-address": ("bad", "Not verified: it is signed by a key for {signer}, which is not the sender's address."),
    "expired": ("doubt", "Not verified: the key of {signer}, or its signature, has expired."),
    "revoked": ("bad", "Not verified: the key of {signer} has been revoked."),
    "unknown-key": ("doubt", "Not verified: it is signed by a key that you do not have, {signer}."),
    "bad": ("bad", "Not verified: its signature is bad, or of a kind that GnuPG cannot check."),
}


class Status(msgspec.Struct, frozen=True):
    scheme: Scheme
    encrypted: bool = False
    decrypted: bool = False
    signature: Verdict | None = None
    signer: str | None = None  # An address of the key that signed or, if there is none, the key's id.
    is_unchecked: bool = False  # It has a signature, whose verdict is still to come.
    is_apart: bool = False  # This is only what was encrypted inside another message.
    problem: str = ""  # Why it was not decrypted, or its signature not checked.
    inner_sender: str = ""  # The From inside its layers, if that is not the one outside.

    def lines(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = []
        if self.is_apart:
            lines.append(("doubt", "Only the encrypted text is shown. Anybody may have put it in this message."))
            return lines + [("bad", self.problem)] * bool(self.problem)
        if self.encrypted and not self.decrypted:
            return [("bad", f"Encrypted, and not decrypted. {self.problem}")]
        tone, words = _VERDICTS[self.signature] if self.signature else self._without_verdict()
        lines.append((tone, "Encrypted. " * self.encrypted + words.replace("{signer}", self.signer or "")))
        if self.inner_sender:
            lines.append(("bad", f"Inside, it says that it is from {self.inner_sender}. A reply goes there."))
        return lines

    def _without_verdict(self) -> tuple[Tone, str]:
        if self.is_unchecked:
            return "plain", "Checking its signature…"
        if self.problem:
            return "doubt", f"Its signature is not checked. {self.problem}"
        return "plain", "Not signed, so anybody may have written it."
