"""A notice about a meeting as mail (RFC 6047)."""

from collections.abc import Iterable

from store.calendar import days, guests
from store.calendar.document import Property
from store.calendar.editing import repeat_words
from store.calendar.event import Event
from store.calendar.meetings import Notice
from store.calendar.occurrences import Occurrence
from store.calendar.records import Guest
from store.errors import UsageError
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox, read_mailbox
from store.mail.compose.letter import Outgoing
from store.mail.compose.outgoing import date_field, distinct, new_id
from store.mail.text import clean_line


def _mailbox(guest: Guest, name: str = "") -> Mailbox | None:
    found = read_mailbox(guest.address)
    return found and Mailbox(name or guest.name, found.address)


def _days(event: Event, keys: Iterable[str]) -> str:
    moments = map(event.moment_of, sorted(keys))
    return ", ".join(days.day_words(Occurrence("", "", each, each).local_start) for each in moments)


def as_mail(notice: Notice, name: str, comment: str = "", in_reply_to: str = "") -> Outgoing | None:
    """From the notice's sender, under this name. None if it is only for rooms and the like, which have no address."""
    sender, to = _mailbox(notice.sender, name), [found for each in notice.to if (found := _mailbox(each))]
    if sender is None or (not to and notice.method == "REPLY"):
        unusable = notice.to[0] if sender else notice.sender
        raise UsageError(f"No mail can be sent about this event: {unusable.address!r} is not a mail address.")
    if not to:
        return None
    event, root = notice.event, notice.event.root.copy()
    root.put(Property.made("METHOD", notice.method))
    subject, identifier = f"{notice.title}: {clean_line(event.summary) or '(no title)'}", new_id(sender.address)
    when = Occurrence("", "", *event.when(event.main))
    zone = "" if when.words.endswith("all day") else f" ({when.local_start:%Z})"
    facts = {
        "When": when.words + zone,
        "In a series": "" if event.master else f"only the one of {_days(event, event.parts)}",
        "Repeats": repeat_words(event),
        "No longer on": _days(event, notice.dropped),
        "Where": clean_line(event.main.text_of("LOCATION")),
        "Organizer": str(guests.organizer_of(event)),
    }
    paragraphs = subject, comment, "\n".join(f"{label}: {text}" for label, text in facts.items() if text)
    text = "\n\n".join(filter(None, (*paragraphs, event.main.text_of("DESCRIPTION")))) + "\n"
    calendar = encode.text_part(root.text + "\r\n", f"text/calendar; method={notice.method}")
    wire = b"".join(
        [
            encode.address_field("From", [sender]),
            encode.address_field("To", to),
            encode.text_field("Subject", subject),
            date_field(None),
            encode.ids_field("Message-ID", [identifier]),
            encode.ids_field("In-Reply-To", [in_reply_to]),
            encode.ids_field("References", [in_reply_to]),
            encode.field("MIME-Version", "1.0"),
            encode.multipart("alternative", [encode.text_part(text, "text/plain"), calendar]),
        ]
    )
    return Outgoing(wire, wire, sender.address, distinct(to), identifier, subject)
