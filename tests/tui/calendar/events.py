"""Events and invitations for the app's tests."""

from contextlib import asynccontextmanager
from datetime import date, datetime, time, timedelta
from email.message import EmailMessage
from email.policy import SMTP

from store.calendar.records import Typed
from store.producer.events import Events
from store.reader.agenda import Agenda
from tests.tui.driver import LONG_AGO, running

MONDAY = date(2040, 3, 5)
ORGANIZER = "ada@example.org"


def add(world, summary, start, end=None, **fields):
    return Events(world.store, "script").add(Typed(summary, start, end, **fields)).event


def items(world, first=MONDAY, days=14):
    return Agenda(world.store).between(first, days)


def meeting(summary, guest, start=None, *, method="", sequence=0, answer="NEEDS-ACTION", more=()):
    """An hour long, at floating times."""
    start = start or datetime.combine(MONDAY, time(14))
    lines = [
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", *[f"METHOD:{method}"] * bool(method), "BEGIN:VEVENT"),
        *(f"UID:{summary.encode().hex()}", "DTSTAMP:20200101T000000Z", f"SEQUENCE:{sequence}", f"SUMMARY:{summary}"),
        *(f"DTSTART:{start:%Y%m%dT%H%M%S}", f"DTEND:{start + timedelta(hours=1):%Y%m%dT%H%M%S}"),
        *(f"ORGANIZER;CN=Ada Lovelace:mailto:{ORGANIZER}", f"ATTENDEE;PARTSTAT={answer}:mailto:{guest}", *more),
        *("END:VEVENT", "END:VCALENDAR", ""),
    ]
    return "\r\n".join(lines)


def own_address(world):
    return world.store.config.accounts["work"].address


def invited_to(world, summary, start=None, **options):
    """Puts somebody else's meeting straight into the calendar."""
    Events(world.store, "script").import_file(meeting(summary, own_address(world), start, **options).encode())


def deliver_invitation(world, summary, start=None, *, sender=ORGANIZER, method="REQUEST", sequence=0, **options):
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, own_address(world), f"About {summary} {sequence}"
    message["Date"] = LONG_AGO + timedelta(minutes=sequence)
    message["Message-ID"] = f"<{summary.encode().hex()}.{sequence}@example.org>"
    message.set_content("Please come.\n")
    text = meeting(summary, own_address(world), start, method=method, sequence=sequence, **options)
    message.add_alternative(text, subtype="calendar", params={"method": method})
    world.server.append("INBOX", message.as_bytes(), ())
    world.sync()


@asynccontextmanager
async def in_calendar(world, *keys, **options):
    """The app on MONDAY, in the agenda."""
    async with running(world.config_path, **options) as app:
        await app.press("#", ":", f"+go-to-day {MONDAY}", "enter", *keys)
        yield app


def chosen(app):
    item = app.app.session.calendar.current
    return item and f"{item.start:%a} {item.title}"


def mailed(world):
    return [address for row in world.activity.outbox() for address in row.recipients]
