"""Events and invitations for tests, and ways to read what Shep has made of them that share no code with it."""

import email
import email.policy
from datetime import date, timedelta
from email.message import EmailMessage

import icalendar
import pytest

from tests.cli.driver import Cli
from tests.support.tiers import WITH_REAL_SERVERS

SCHEDULING = ["xandikos", "real-cyrus"]
SERVERS = ["radicale", *(pytest.param(kind, marks=WITH_REAL_SERVERS) for kind in SCHEDULING)]
"""For a test that should hold on all of them. Plain `pytest` has time for one."""

MONDAY = date.today() + timedelta(14 - date.today().weekday())
"""In the future, since servers mail nobody about the past."""
BOSS = "olga@elsewhere.example"
PARTSTATS = {"yes": "ACCEPTED", "maybe": "TENTATIVE", "no": "DECLINED", "unanswered": "NEEDS-ACTION", None: None}


def day(offset=0):
    return (MONDAY + timedelta(offset)).isoformat()


def stamp(offset=0, hour=9):
    return f"{MONDAY + timedelta(offset):%Y%m%d}T{hour:02}0000Z"


def part(*lines, uid="u1", summary="Planning", start=None, end=None, stamped="20260101T000000Z"):
    times = [f"DTSTART:{start or stamp()}", f"DTEND:{end or stamp(hour=10)}"]
    times = [] if any(line.startswith("DTSTART") for line in lines) else times
    return ["BEGIN:VEVENT", f"UID:{uid}", f"DTSTAMP:{stamped}", f"SUMMARY:{summary}", *times, *lines, "END:VEVENT"]


def calendar(*parts, method=None):
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Other//EN", *[f"METHOD:{method}"] * bool(method)]
    return "\r\n".join([*lines, *(line for each in parts for line in each), "END:VCALENDAR", ""])


def ics(*lines, method=None, **fields):
    return calendar(part(*lines, **fields), method=method)


def people(guest, answer="NEEDS-ACTION", organizer=BOSS):
    return (
        f"ORGANIZER;CN=Olga:mailto:{organizer}",
        f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:{organizer}",
        f"ATTENDEE;PARTSTAT={answer};RSVP=TRUE:mailto:{guest}",
    )


def message_with(text, subject, sender=BOSS):
    message = EmailMessage(email.policy.SMTP)
    message["From"], message["To"], message["Subject"] = sender, "ana@example.org", subject
    message["Message-ID"] = f"<{subject.replace(' ', '-')}@elsewhere.example>"
    message.set_content("About our meeting.\n")
    method = str(icalendar.Calendar.from_ical(text).get("METHOD", "PUBLISH"))
    message.add_alternative(text, subtype="calendar", params={"method": method})
    return message.as_bytes()


def parts_of(text):
    return icalendar.Calendar.from_ical(text).walk("VEVENT")


def answer_of(event, address):
    lines = event["ATTENDEE"] if isinstance(event["ATTENDEE"], list) else [event["ATTENDEE"]]
    return next(line.params.get("PARTSTAT") for line in lines if line.lower() == f"mailto:{address}")


def notices(world, since=(0, 0)):
    """(method, recipients, first VEVENT) of the mail from Shep and from the calendar's server, past so many each."""
    found = []
    own, servers = world.smtp.delivered if world.smtp else [], world.dav.mailed if world.dav else []
    for _, recipients, data in [*own[since[0] :], *servers[since[1] :]]:
        parts = email.message_from_bytes(data, policy=email.policy.default).walk()
        read = icalendar.Calendar.from_ical(
            next(p for p in parts if p.get_content_type() == "text/calendar").get_content()
        )
        found.append((str(read["METHOD"]), sorted(recipients), read.walk("VEVENT")[0]))
    return found


def told(world):
    """(method, recipient) of each, sorted."""
    return sorted((method, address) for method, recipients, _ in notices(world) for address in recipients)


class Person(Cli):
    """The command line of a world with a calendar."""

    def __init__(self, world):
        super().__init__(world.config_path, world)
        self.dav = getattr(world, "dav", None)

    def agenda(self, *fields, days=35, first=None):
        """The summaries or, for each occurrence, these fields."""
        events = self.json("agenda", "--from", first or day(), "--days", days)["events"]
        return [tuple(each[name] for name in fields) if fields else each["summary"] for each in events]

    def has(self, text):
        """Puts an event on the server, syncs, and returns its id."""
        before = set(self.agenda("id"))
        self.dav.put(text)
        self("sync")
        ((event,),) = set(self.agenda("id")) - before
        return event

    def receives(self, text, subject="Invitation", sender=BOSS):
        """Returns the message's id."""
        self.world.server.append("INBOX", message_with(text, subject, sender))
        self("sync")
        return self.world.entry(subject).id

    def rows(self):
        return [(row["kind"], row["state"]) for row in self.json("queue", "list")["rows"]]

    def errors(self):
        return " ".join(row["error"] or "" for row in self.json("queue", "list")["rows"])

    def on_server(self, uid="u1"):
        return parts_of(self.dav.get(uid))[0]

    def writes(self):
        return [request for request in self.dav.relay.requests if request.method in ("PUT", "DELETE")]
