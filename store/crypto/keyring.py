"""The keys in the person's GnuPG home: finding, importing and confirming them. An S/MIME certificate is a key too."""

import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from store.accounts.settings import Scheme
from store.crypto import engine
from store.errors import ShepError, UsageError
from store.mail.compose.addresses import address_key, read_mailbox
from store.mail.text import clean_line

Standing = Literal["confirmed", "published", "unconfirmed", "expired", "revoked"]
"""How a key stands to an address, best first. A published one came from the address's own domain, by WKD."""

MAX_KEY_BYTES = 5_000_000
_STANDINGS: dict[str, Standing] = {"f": "confirmed", "u": "confirmed", "e": "expired", "r": "revoked"}
_FROM_WKD = "4"
_ONE_ADDRESS = re.compile(r"[^<>]*+<([^<>\s]++)>[^<>]*+|([^<>\s]++)")
_ESCAPE = re.compile(r"\\x([0-7][0-9a-f])")


class Key(NamedTuple):
    scheme: Scheme
    fingerprint: str
    created: str  # In a form that sorts.
    standing: Standing  # Of the key as a whole.
    uses: str  # Has an E if it can encrypt, and an S if it can sign.
    is_own: bool  # Its secret half is here, or on a card.
    addresses: dict[str, Standing]  # By `address_key`.
    parts: tuple[str, ...] = ()  # The fingerprints of its primary key and its subkeys.
    at_hand: str = ""  # Like `uses`, in lower case, of the current parts whose secret is not kept offline.

    def is_named(self, name: str) -> bool:
        """By its fingerprint or its id, or those of a subkey."""
        return any(part.endswith(digits_of(name)) for part in self.parts)

    @property
    def is_current(self) -> bool:
        return self.standing not in ("expired", "revoked") and "D" not in self.uses

    def standing_for(self, address: str) -> Standing | None:
        found = self.addresses.get(address_key(address))
        return found if found is None or self.standing not in ("expired", "revoked") else self.standing


def spaced(fingerprint: str) -> str:
    """As people compare it."""
    return " ".join(re.findall(".{1,4}", fingerprint))


def digits_of(typed: str) -> str:
    return re.sub(r"[\s:]", "", typed).upper().removeprefix("0X").removesuffix("!")


def listed(scheme: Scheme, patterns: Iterable[str] = (), *, own: bool = False) -> list[Key]:
    """The keys that match any of gpg's patterns, or all. With `own`, those that have a secret half."""
    details = "--with-key-origin" if scheme == "openpgp" else "--with-validation"
    command = "--list-secret-keys" if own else "--list-keys"
    arguments = ["--with-colons", details, command, "--", *patterns]
    keys = _read(scheme, engine.run(scheme, arguments).output)
    if scheme == "openpgp" and keys and all(key.standing != "confirmed" for key in keys) and trusts_every_key():
        # With that setting gpg says of no key that it is valid, even one that the person has certified.
        return _read(scheme, engine.run(scheme, ["--trust-model", "pgp", *arguments]).output)
    return keys


def for_addresses(scheme: Scheme, addresses: Iterable[str], *, own: bool = False) -> list[Key]:
    patterns = [f"<{address}>" for address in addresses]  # Without brackets, bo@ would match jobo@.
    return listed(scheme, patterns, own=own) if patterns else []


def by_fingerprint(scheme: Scheme, fingerprint: str, *, own: bool = False) -> Key | None:
    """A key's id will do too, and so will that of one of its subkeys."""
    if not re.fullmatch("[0-9A-F]{16,64}", digits := digits_of(fingerprint)):
        return None
    return next(iter(listed(scheme, [f"0x{digits}"], own=own)), None)


def trusts_every_key() -> bool:
    """Whether the person has told gpg that a key in their keyring needs no confirming."""
    return _option("openpgp", "trust-model") == "always"


def default_key(scheme: Scheme) -> str:
    """The `default-key` of the person's gpg.conf or gpgsm.conf, or ""."""
    return _option(scheme, "default-key")


def _option(scheme: Scheme, name: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["gpgconf", "--list-options", engine.PROGRAMS[scheme]]
        options = subprocess.run(command, capture_output=True, timeout=engine.SECONDS).stdout.decode(errors="replace")
        if found := re.search(rf'^{name}:.*:"(.*)$', options, re.MULTILINE):
            return found[1].replace("%3a", ":")
    return ""


def look_up(address: str) -> list[Key]:
    """Asks the address's domain for its OpenPGP key (WKD), and imports that. The domain learns who is asking."""
    if (mailbox := read_mailbox(address)) is None:
        raise UsageError(f"{address!r} is not an address.")
    only_wkd = ["--auto-key-locate", "clear,nodefault,wkd", "--with-colons", "--with-key-origin"]
    done = engine.run("openpgp", [*only_wkd, "--locate-external-keys", "--", mailbox.address], online=True)
    if not done.find("IMPORT_OK"):
        why = done.reason.rpartition(": ")[2]
        raise ShepError(f"No key for {mailbox.address} came from its domain{'' if why == 'No data' else f' ({why})'}.")
    return _imported("openpgp", done)


def import_keys(pieces: Iterable[bytes]) -> list[Key]:
    """Imports a file of public keys or certificates. That confirms none of them."""
    data = b""
    for piece in pieces:
        if len(data := data + piece) > MAX_KEY_BYTES:
            raise ShepError(f"A file of keys may be at most {MAX_KEY_BYTES // 10**6} MB.")
    found = _read("openpgp", engine.run("openpgp", ["--with-colons", "--show-keys"], data).output)
    if any(key.is_own for key in found):  # Shep would take it for the person's own, and encrypt their mail to it.
        raise ShepError("That file holds a secret key. If it is yours, save it and import it with gpg.")
    scheme: Scheme = "openpgp" if found or b"-----BEGIN PGP" in data else "smime"
    if keys := _imported(scheme, engine.run(scheme, ["--import"], data)):
        return keys
    raise ShepError("That file holds no key that GnuPG can read. It reads no OpenPGP key of version 6.")


def confirm(key: Key, address: str) -> None:
    """Certifies, for this device alone, that an OpenPGP key is the address's. It needs the person's secret key."""
    names = engine.run("openpgp", ["--with-colons", "--list-keys", key.fingerprint]).output.decode(errors="replace")
    rows = [row.split(":") for row in names.split("\n") if row.startswith("uid:")]
    meant = [f"={_unescaped(row[9])}" for row in rows if _address(row[9]) == address_key(address) and row[1] != "r"]
    if not meant:  # With no name, gpg would certify them all.
        raise ShepError(f"The key {key.fingerprint} does not name {address}.")
    done = engine.run("openpgp", ["--yes", "--quick-lsign-key", "--", key.fingerprint, *meant], secret=True)
    now = by_fingerprint("openpgp", key.fingerprint)
    if not now or now.standing_for(address) != "confirmed":
        why = "your own key is not trusted ultimately, which `gpg --edit-key` sets" if done.succeeded else done.reason
        raise ShepError(f"The key is not confirmed: {why}.")


def _imported(scheme: Scheme, done: engine.Run) -> list[Key]:
    fingerprints = [line[1] for line in done.find("IMPORT_OK") if len(line) > 1]
    return listed(scheme, fingerprints) if fingerprints else []


def _read(scheme: Scheme, listing: bytes) -> list[Key]:
    keys: list[Key] = []
    for line in listing.decode(errors="replace").split("\n"):
        row = [*line.split(":"), *[""] * 20]
        standing = _STANDINGS.get(row[1][:1], "published" if row[19].partition(" ")[0] == _FROM_WKD else "unconfirmed")
        if row[0] in ("pub", "sec", "crt", "crs"):
            keys.append(Key(scheme, "", row[5].zfill(15), standing, row[11], row[0] in ("sec", "crs"), {}))
        elif row[0] == "fpr" and keys:
            keys[-1] = keys[-1]._replace(fingerprint=keys[-1].fingerprint or row[9], parts=(*keys[-1].parts, row[9]))
        elif row[0] == "uid" and keys and (address := _address(row[9])):
            keys[-1].addresses[address] = min(keys[-1].addresses.get(address, standing), standing, key=rank)
        if row[0] in ("sec", "ssb", "crs") and keys and row[14] != "#" and standing not in ("expired", "revoked"):
            keys[-1] = keys[-1]._replace(at_hand=keys[-1].at_hand + re.sub("[^a-z]", "", row[11]))
    return keys


def rank(standing: Standing) -> int:
    return get_args(Standing).index(standing)


def _address(user_id: str) -> str | None:
    """None if it has several, since whoever certified it may have meant either."""
    found = _ONE_ADDRESS.fullmatch(_unescaped(user_id))
    address = found and (found[1] or found[2])
    return address_key(address) if address and "@" in address and clean_line(address) == address else None


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
