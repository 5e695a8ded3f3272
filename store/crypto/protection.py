"""How a letter is to be protected, and with whose keys."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from store.accounts.settings import Account, Scheme
from store.crypto import engine, keyring
from store.crypto.keyring import Key
from store.errors import ShepError
from store.mail.compose.addresses import address_key, entries, read_mailbox
from store.mail.compose.identity import identity_of
from store.mail.compose.letter import Letter

Finding = Literal["confirmed", "published", "accepted", "unconfirmed", "expired", "revoked", "missing"]
_LACKS: dict[Finding, str] = {
    "unconfirmed": "has only a key that nobody has confirmed",
    "expired": "has only a key that has expired",
    "revoked": "has only a key that was revoked",
    "missing": "has no key",
}


class Recipient(NamedTuple):
    address: str
    finding: Finding
    key: Key | None = None  # The best that there is.

    @property
    def lack(self) -> str:
        """Why mail cannot be encrypted to them, or ""."""
        return _LACKS.get(self.finding, "")

    @property
    def can_be_accepted(self) -> bool:
        """gpgsm encrypts to no certificate that it cannot trace to a trusted root."""
        return self.finding == "unconfirmed" and self.key is not None and self.key.scheme == "openpgp"


class MissingKeys(ShepError):
    def __init__(self, lacking: list[Recipient], scheme: Scheme) -> None:
        self.lacking, self.scheme = lacking, scheme
        named = "; ".join(f"{each.address} {each.lack}" for each in lacking)
        super().__init__(f"Nothing was sent, since it cannot be encrypted with {engine.NAMES[scheme]}: {named}.")

    @property
    def doubtful(self) -> dict[str, str]:
        """The fingerprints of the unconfirmed keys that the person may accept, by address."""
        return {each.address: each.key.fingerprint for each in self.lacking if each.key and each.can_be_accepted}


class Author(NamedTuple):
    """The person's own keys for a letter. With S/MIME, one certificate may sign and another encrypt."""

    scheme: Scheme
    signing: Key | None
    encrypting: Key | None
    address: str

    def has(self, fingerprint: str) -> bool:
        """Whether one of its keys is that one. With "", whether it has any."""
        return any(key and key.is_named(fingerprint) for key in (self.signing, self.encrypting))

    def key_to(self, use: Literal["sign", "encrypt"]) -> str:
        if key := self.signing if use == "sign" else self.encrypting:
            return key.fingerprint
        raise self.lack_of(use)

    def lack_of(self, use: str) -> ShepError:
        making = f"`gpg --quick-generate-key {self.address}` makes one" if self.scheme == "openpgp" else ""
        return ShepError(
            f"You have no current {engine.NAMES[self.scheme]} key for {self.address} that can {use}. "
            f"{making or '`gpgsm --import` takes one in'}, and the setting `key` names one for another address."
        )


def author_of(account: Account, letter: Letter) -> Author:
    identity = identity_of(account, letter.sender)
    address = mailbox.address if (mailbox := read_mailbox(letter.sender)) else identity.address
    chosen = letter.scheme or identity.scheme
    author = _author(chosen or "openpgp", address, identity.key, letter.own_key)
    if chosen is None and not author.has(identity.key):
        with suppress(engine.NotInstalled):
            other = _author("smime", address, identity.key, letter.own_key)
            author = other if other.has(identity.key) else author
    if identity.key and not author.has(identity.key) and letter.scheme is None:
        raise ShepError(f"The setting `key` of {identity.address} names no current secret key here: {identity.key}.")
    return author


def key_for_drafts(account: Account, letter: Letter) -> Key:
    """Any key of the person's will do, so that the text is still saved while From names an address that has none."""
    author = author_of(account, letter)
    schemes = filter(engine.is_installed, engine.PROGRAMS)
    others = (
        key for scheme in schemes for key in keyring.listed(scheme, own=True) if key.is_current and "E" in key.uses
    )
    if key := author.encrypting or next(others, None):
        return key
    raise author.lack_of("encrypt")


def _author(scheme: Scheme, address: str, named: str, fallback: str) -> Author:
    """The key that the settings name comes first, then gpg's default or the newest for the address, then `fallback`."""
    found = keyring.for_addresses(scheme, [address], own=True)
    keys = [key for key in found if key.standing_for(address) not in (None, "revoked")]
    default = keyring.default_key(scheme) if len(keys) > 1 else ""
    # One whose secret is kept offline could neither sign nor open a draft again.
    keys.sort(key=lambda key: (len({*key.at_hand} & {*"se"}), default and key.is_named(default), key.created))
    keys.reverse()
    first, last = (keyring.by_fingerprint(scheme, each, own=True) for each in (named, fallback))
    keys = [key for key in (first, *keys, last) if key]
    signing, encrypting = (next((each for each in keys if each.is_current and use in each.uses), None) for use in "SE")
    return Author(scheme, signing, encrypting, address)


def recipients_of(letter: Letter, author: Author) -> list[Recipient]:
    """Each whole address in the letter, once, with its key."""
    typed = (read_mailbox(entry) for field in (letter.to, letter.cc, letter.bcc) for entry in entries(field))
    addresses = {address_key(mailbox.address): mailbox.address for mailbox in typed if mailbox}
    keys = [key for key in keyring.for_addresses(author.scheme, addresses.values()) if _encrypts(key)]
    keys.sort(key=lambda key: key.created, reverse=True)
    found = [_recipient(address, keys, author, letter.accepted) for address in addresses.values()]
    if any(each.can_be_accepted for each in found) and keyring.trusts_every_key():
        return [each._replace(finding="accepted") if each.can_be_accepted else each for each in found]
    return found


def look_up(lacking: Iterable[Recipient]) -> tuple[tuple[str, ...], list[str]]:
    """Asks their domains. Returns the fingerprints to accept, and what went wrong.

    gpg does not note that a key is published if it had that key already, so the letter has to.
    """
    found: list[str] = []
    problems = []
    for each in lacking:
        try:
            found += (key.fingerprint for key in keyring.look_up(each.address))
        except ShepError as error:
            problems.append(str(error))
    return tuple(found), problems


def _encrypts(key: Key) -> bool:
    """One that has ended has no uses left, and is kept so that the person hears why."""
    return key.standing in ("expired", "revoked") or ("E" in key.uses and key.is_current)


def _recipient(address: str, keys: list[Key], author: Author, accepted: tuple[str, ...]) -> Recipient:
    if address_key(address) == address_key(author.address) and author.encrypting:
        return Recipient(address, "confirmed", author.encrypting)
    named = [(standing, key) for key in keys if (standing := key.standing_for(address))]
    if not named:
        return Recipient(address, "missing")
    standing, key = min(named, key=lambda each: (keyring.rank(each[0]), each[1].fingerprint not in accepted))
    return Recipient(
        address, "accepted" if standing == "unconfirmed" and key.fingerprint in accepted else standing, key
    )
