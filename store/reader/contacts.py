"""People to write to: those in the user's mail, and those that the address book knows."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from store.disk import cards, contacts
from store.disk.store import Store
from store.mail.compose.addresses import address_key, address_text, read_mailbox
from store.mail.compose.identity import first_identity
from store.mail.text import clean_line
from store.query.folding import fold

_SPARE = 32  # Rows read beyond the limit, since some are passed over.


class Contact(NamedTuple):
    name: str
    address: str
    source: Literal["mail", "carddav", "command"] = "mail"
    written_to: bool = False
    note: str = ""  # What else the address book says.

    @property
    def key(self) -> str:
        """The same for every spelling of the address."""
        return address_key(self.address)

    @property
    def entry(self) -> str:
        """As it stands in a To field."""
        return clean_line(address_text([(self.name, self.address)]))

    def has(self, typed: str) -> bool:
        text = fold(f"{self.name} {self.address}")
        return all(word in text for word in contacts.typed_words(typed))


def known(store: Store, typed: str, limit: int | None) -> list[Contact]:
    """Those in the user's mail, and in the address books of their calendar servers."""
    found, with_books = (
        in_mail(store, typed, limit),
        [each.id for each in store.accounts.values() if each.settings.caldav],
    )
    with store.db.read():
        listed = cards.matching(store.db, with_books, typed, limit) if with_books else []
    return merged(found, [Contact(name, address, "carddav") for name, address in listed])[:limit] if listed else found


def in_mail(store: Store, typed: str, limit: int | None) -> list[Contact]:
    """Those that have each typed word, the likeliest first and the user's own addresses last."""
    most = limit and limit + _SPARE
    while True:
        with store.db.read():
            rows = contacts.matching(store.db, typed, most)
        others, own = _sorted_out(store, rows, limit)
        if not most or len(rows) < most or len(others) == limit:
            return (others + own)[:limit]
        most *= 16


def _sorted_out(
    store: Store, rows: Iterable[tuple[str, str, bool]], limit: int | None
) -> tuple[list[Contact], list[Contact]]:
    """Other people and the user. Each address comes once, and only if mail can be sent to it."""
    others: dict[str, Contact] = {}
    own: dict[str, Contact] = {}
    for name, address, written_to in takewhile(lambda _: len(others) != limit, rows):
        if read_mailbox(address) is not None:
            if mine := first_identity(store.config.accounts.values(), [("", address)]):
                own.setdefault(address_key(address), Contact(mine.name, address))
            else:
                others.setdefault(address_key(address), Contact(name, address, "mail", written_to))
    return list(others.values()), list(own.values())


def merged(found_here: Sequence[Contact], listed: Sequence[Contact], pinned: int = 0) -> list[Contact]:
    """The address book's entries, `listed`, go after the people whom the user writes to, and their names win.

    The first `pinned` of those `found_here` keep their places in any case.
    """
    leading = max(pinned, len(list(takewhile(lambda contact: contact.written_to, found_here))))
    found: dict[str, Contact] = {}
    for contact in (*found_here[:leading], *listed, *found_here[leading:]):
        key = contact.key
        if (other := found.setdefault(key, contact)).source != contact.source:
            book, mail = (contact, other) if other.source == "mail" or contact.source == "command" else (other, contact)
            found[key] = book._replace(name=book.name or mail.name, written_to=mail.written_to)
    return list(found.values())
