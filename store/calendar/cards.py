"""The names and addresses in a vCard (RFC 6350)."""

from store.calendar.document import Component, parse
from store.calendar.records import Unreadable
from store.mail.compose.addresses import read_mailbox
from store.mail.text import clean_line

_MOST_CHARACTERS = 200


def people_in(text: str) -> list[tuple[str, str]]:
    """(name, address) for each address that mail can be sent to. A card that cannot be read has none."""
    try:
        cards = Component("", parse(text)).children("VCARD")
    except Unreadable:
        return []
    return [
        (clean_line(card.text_of("FN"))[:_MOST_CHARACTERS], mailbox.address)
        for card in cards
        for line in card.all("EMAIL")
        if (mailbox := read_mailbox(clean_line(line.as_text).removeprefix("mailto:")))
    ]
