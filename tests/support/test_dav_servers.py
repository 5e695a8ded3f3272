"""The calendar servers give empty accounts, real refusals and their own mail; the relay breaks things to order."""

import base64
import time
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection

import pytest

from tests.support.dav.relay import HttpRelay, Reply

KINDS = ["radicale", "xandikos", "real-cyrus"]
CARD = "BEGIN:VCARD\nVERSION:3.0\nUID:bo\nFN:Bo Lind\nN:Lind;Bo;;;\nEMAIL:bo@example.net\nEND:VCARD\n"


def event(uid, *lines):
    head = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//test//EN", "BEGIN:VEVENT", f"UID:{uid}", "SUMMARY:Café"]
    times = ["DTSTAMP:20260101T000000Z", "DTSTART:20260302T100000Z", "DTEND:20260302T110000Z"]
    return "\n".join([*head, *times, *lines, "END:VEVENT", "END:VCALENDAR", ""])


def connect(relay, timeout=20):
    return closing(HTTPConnection("127.0.0.1", relay.port, timeout=timeout))


def ask(connection, method="GET", path="/", headers=None):
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    except OSError:
        connection.close()
        raise


@pytest.mark.parametrize("kind", KINDS)
def test_every_server_runs_the_same_scenario(make_calendar_world, kind):
    world = make_calendar_world(kind, settings='name = "Ana"')
    dav, neighbour = world.dav, make_calendar_world(kind, smtp=False).dav
    account = tomllib.loads(world.config_path.read_text())["accounts"]["work"]
    assert (account["address"], account["caldav"]["url"], account["name"]) == (dav.address, dav.url, "Ana")
    assert list(dav.calendars()) == ["Personal"]
    dav.make_calendar("Work & play")
    path = dav.put(event("one", "RRULE:FREQ=DAILY;COUNT=3"))
    dav.put(event("two"), "Work & play", "other.ics")
    dav.edit("two", lambda text: text.replace("Café", "Thé"))
    assert "SUMMARY:Thé\r\n" in dav.get("two")
    assert (list(dav.events()), neighbour.events()) == (["one"], {})
    found = dav.between(datetime(2026, 3, 3, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC))
    assert [each.start.day for each in found] == [3, 4]
    dav.put_card(CARD)
    dav.delete_card("bo")
    assert dav.relay.requests == []
    with connect(dav.relay) as connection:
        for password, status in (("wrong", 401), (dav.password, 200)):
            secret = base64.b64encode(f"{dav.login}:{password}".encode()).decode()
            assert ask(connection, "GET", path, {"Authorization": f"Basic {secret}"})[0] == status
    assert dav.relay.connections == 1
    dav.delete("one")
    dav.delete_calendar("Work & play")
    assert dav.get("one") is dav.get("two") is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_server_that_schedules_mails_guests_and_organisers(make_calendar_world, kind):
    dav = make_calendar_world(kind).dav
    dav.put(event("mine", f"ORGANIZER:mailto:{dav.address}", "ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:bo@example.com"))
    dav.put(event("theirs", "ORGANIZER:mailto:cy@example.com", f"ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:{dav.address}"))
    dav.edit("theirs", lambda text: text.replace("NEEDS-ACTION", "ACCEPTED"))
    expected = [["bo@example.com"], ["cy@example.com"]] if dav.schedules else []
    assert [recipients for _, recipients, _ in dav.mailed] == expected


@pytest.fixture
def reached():
    return []


@pytest.fixture
def relay(reached):
    with HttpRelay(lambda request: reached.append(request.path) or Reply(200, {}, b"true")) as relay:
        yield relay


def test_the_relay_loses_one_request_or_reply(relay, reached):
    relay.lose_request("PUT")
    relay.lose_reply("PUT", 3)
    with connect(relay) as connection:
        ask(connection, "GET", "/0")
        for path in ("/1", "/3"):
            with pytest.raises(ConnectionError):
                ask(connection, "PUT", path)
            ask(connection, "PUT", "/next")
    assert reached == ["/0", "/next", "/3", "/next"]
    assert len(relay.requests) == 5


def test_the_relay_lies_dawdles_goes_down_and_hangs(relay, reached):
    with connect(relay) as connection:
        relay.intercept, relay.delay = lambda request, forward: forward(request)._replace(status=507), 0.05
        started = time.monotonic()
        assert ask(connection) == (507, b"true")
        assert time.monotonic() - started >= 0.05
        relay.down = True
        for _ in ("open", "new"):
            with pytest.raises(ConnectionError):
                ask(connection)
    relay.down, relay.hang = False, True
    with connect(relay, timeout=0.1) as connection, pytest.raises(TimeoutError):
        ask(connection)
    assert reached == ["/"]
