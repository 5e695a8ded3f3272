"""Identities: the addresses that an account writes from, each with its name, signature and Reply-To."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from store.accounts.settings import Account, Identity
from store.mail.compose import fields
from store.mail.compose.addresses import address_key, address_text, read_mailbox, split_entry
from store.mail.compose.letter import Letter


def identities(account: Account) -> list[Identity]:
    """All that the account writes as, the main one first. An alias differs from that only in its address."""
    main = Identity(**{name: getattr(account, name) for name in Identity.__struct_fields__})
    others = (
        replace(
            each,
            name=each.name or account.name,
            **{name: getattr(main, name) for name in ("sign", "encrypt", "scheme") if getattr(each, name) is None},
        )
        for each in account.identities
    )
    return [main, *others, *(replace(main, address=alias) for alias in account.aliases)]


def owns(account: Account, address: str) -> bool:
    """Whether this is the address of one of the account's identities, with or without a `+tag`."""
    return identity_for(account, address) is not None


def identity_for(account: Account, address: str, name: str = "") -> Identity | None:
    """The identity that owns an address, with that address. `name` picks among several that do."""
    if read_mailbox(address) is None:
        return None
    key, known = address_key(address), sorted(identities(account), key=lambda each: each.name != name)
    untagged = re.sub(r"\+[^@]*@", "@", key, count=1)
    for each in known:
        if address_key(each.address) == key:
            return each
    for each in known:
        if address_key(each.address) == untagged:
            return replace(each, address=address)
    for each in known:
        if re.fullmatch(".*".join(map(re.escape, address_key(each.address).split("*"))), key):
            return replace(each, address=address)
    return None


def identity_of(account: Account, sender: str) -> Identity:
    """The identity that a typed From stands for, else the main one."""
    mailbox = split_entry(sender.strip())
    return (mailbox and identity_for(account, mailbox.address, mailbox.name)) or identities(account)[0]


def first_identity(accounts: Iterable[Account], people: Iterable[tuple[str, str]]) -> Identity | None:
    """The first account's identity among these (name, address) pairs, else the next one's."""
    people = list(people)
    found = (identity_for(account, address, name) for account in accounts for name, address in people)
    return next(filter(None, found), None)


def from_line(identity: Identity) -> str:
    return address_text([(identity.name, identity.address)])


def completed_sender(account: Account, typed: str) -> str:
    """A typed From, with its name if it is a bare address of the account's. An alias may be meant to have none."""
    found = identity_for(account, typed)
    is_alias = not owns(replace(account, aliases=()), typed)
    return typed if found is None or is_alias else from_line(found)


def signature(identity: Identity) -> str:
    """What ends a letter's text: an empty line, the dashes and the signature. Or nothing."""
    text = re.sub(r"\A-- ?\n", "", identity.signature.strip("\n"))
    return f"\n\n-- \n{text}\n" if text.strip() else ""


def letter_from(identity: Identity) -> Letter:
    """An empty letter, signed."""
    headers = (("Reply-To", identity.reply_to),) if identity.reply_to else ()
    return Letter(sender=from_line(identity), body=signature(identity), headers=headers)


def switched(letter: Letter, old: Identity, new: Identity) -> Letter:
    """The letter with another identity's signature and Reply-To. One that was edited or removed is left alone."""
    before, after, body = signature(old).lstrip("\n"), signature(new), letter.body
    if before:
        head, found, tail = body.rpartition(before)
        body = head + after.lstrip("\n") + tail if found else body
    elif after and after.lstrip("\n") not in body:
        body = body.rstrip("\n") + after
    if old.reply_to != new.reply_to and fields.value(letter, "Reply-To") == old.reply_to:
        letter = fields.with_fields(letter, [("Reply-To", new.reply_to)])
    if old.encrypt and letter.encrypt is None and not new.encrypt:  # Only the person turns encryption off.
        letter = replace(letter, encrypt=True)
    return replace(letter, body=body)


def is_to_be_encrypted(account: Account, letter: Letter) -> bool:
    return bool(identity_of(account, letter.sender).encrypt if letter.encrypt is None else letter.encrypt)


def is_to_be_signed(account: Account, letter: Letter) -> bool:
    """Encrypted mail is, unless the letter says otherwise."""
    usual = identity_of(account, letter.sender).sign or is_to_be_encrypted(account, letter)
    return bool(usual if letter.sign is None else letter.sign)
