"""Reading calendars and address books from servers that are slow, odd or wrong."""

import re
import threading
import time

import pytest

from store.owner import reminders
from store.owner.watch import Watcher
from tests.support.dav.relay import Reply
from tests.support.events import SERVERS, Person, day, ics, people, stamp, told
from tests.support.world import eventually

CARD = "BEGIN:VCARD\r\nVERSION:3.0\r\nUID:c1\r\nFN:Zoë Quist\r\nN:Quist;Zoë;;;\r\n{}\r\nEND:VCARD\r\n"


def asked(ana):
    requests = [request.method for request in ana.dav.relay.requests]
    ana.dav.relay.requests.clear()
    return requests


@pytest.mark.parametrize("kind", SERVERS)
def test_changes_come_in_and_a_sync_with_nothing_to_do_only_lists_the_homes(person, kind):
    ana = person(kind)
    event = ana.has(ics())
    ana.dav.put(ics(uid="u2", summary="Second"))
    ana.dav.edit("u1", lambda text: text.replace("Planning", "Changed"))
    assert ana.json("sync")["accounts"][0]["events"] == 2
    assert ana.agenda() == ["Changed", "Second"] and ana.agenda("id")[0] == (event,)
    ana.dav.delete("u2")
    ana("sync")
    asked(ana)
    ana("sync")
    assert ana.agenda() == ["Changed"] and asked(ana) in (["PROPFIND"], ["PROPFIND"] * 2)
    assert "SUMMARY:Second" in ana("event", "export", "--gone").out


def test_radicales_quick_look_misses_no_change(person, monkeypatch):
    ana = person()
    ana.has(ics())

    def later(request, forward):
        reply = forward(request)
        return reply._replace(headers=reply.headers | {"Date": "Fri, 01 Jan 2100 00:00:00 GMT"})

    ana("sync")
    ana.dav.edit("u1", lambda text: text.replace("Planning", "In the same second"))
    ana("sync")
    assert ana.agenda() == ["In the same second"]
    ana.dav.relay.intercept = later
    ana("sync")
    ana("sync")
    assert b"sync-token" not in ana.dav.relay.requests[-1].body
    time.sleep(1.05)
    ana.dav.delete("u1")
    ana("sync")
    assert ana.agenda() == []


@pytest.mark.parametrize("fault", ["no tokens", "token refused", "token tells nothing", "no multiget"])
def test_an_etag_listing_or_single_reads_stand_in(person, fault):
    ana = person()
    ana.has(ics())

    def odd(request, forward):
        if fault == "no tokens":
            return forward(request._replace(body=re.sub(rb"<d:sync-token/>|<s:getctag/>", b"", request.body)))
        if b"multiget" in request.body if fault == "no multiget" else b"sync-collection" in request.body:
            empty = b'<multistatus xmlns="DAV:"><sync-token>x</sync-token></multistatus>'
            return Reply(207, (), empty) if "nothing" in fault else Reply(403)
        return forward(request)

    ana.dav.relay.intercept = odd
    ana.dav.delete("u1")
    for uid in ("u2", "u3"):
        ana.dav.put(ics(uid=uid, summary=uid))
    ana("sync")
    assert ana.agenda() == ["u2", "u3"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, (), b"<html>Log in to the hotel's network</html>"),
        Reply(207, (), b'<multistatus xmlns="DAV:"/>'),
        Reply(207, (), b'<multistatus xmlns="DAV:"><response>'),
        Reply(404),
        Reply(500),
    ],
)
def test_a_bad_listing_removes_nothing_and_is_told(person, reply):
    ana = person()
    ana.has(ics())
    ana.dav.relay.intercept = lambda request, forward: reply
    assert "Calendar: " in ana("sync", code=1 if reply.status in (200, 404) else 75).err
    assert ana.agenda() == ["Planning"] and ana.json("status")["accounts"][0]["calendar_problem"]


def test_a_calendar_that_vanishes_is_announced_and_can_be_put_back(person):
    ana = person()
    ana.dav.make_calendar("Club")
    ana.dav.put(ics(), "Club")
    ana("sync")
    ana.dav.delete_calendar("Club")
    assert "The calendar Club, with 1 event, has vanished" in ana("sync", "--quiet").err
    assert ana.agenda() == []
    ana("event", "import", "-", stdin=ana("event", "export", "--gone").out)
    ana("sync")
    assert ana.agenda("calendar", "summary") == [("Personal", "Planning")]


def test_one_unreadable_event_blocks_no_other_and_stays_told_until_it_is_deleted(alone):
    (folder := alone.world.data_dir / "calendars/local").mkdir(parents=True)
    (folder / "bad.ics").write_text(ics("DTSTART:soon", uid="bad"))
    (folder / "good.ics").write_text(ics())
    for _ in range(2):
        event = re.search(r"delete (e\d+)", alone("sync", code=1).err)[1]
    assert alone.agenda() == ["Planning"] and "'soon', which is not a date" in alone("status").out
    alone("event", "delete", event)
    alone("sync")
    assert alone.json("status")["accounts"][0]["left_out"] == [] and not (folder / "bad.ics").exists()


def test_the_password_follows_no_redirect_to_plain_http(make_calendar_world):
    ana = Person(make_calendar_world("radicale"))
    ana.dav.relay.intercept = lambda request, forward: Reply(301, {"Location": "http://dav.example.invalid/"})
    assert "which is not https" in ana("sync", code=78).err
    assert "which is not https" in ana("doctor", code=78).out


def test_a_delay_that_the_server_names_is_kept(person):
    ana = person()
    ana.dav.relay.intercept = lambda request, forward: Reply(429, {"Retry-After": "600"})
    ana("sync", code=75)
    asked(ana)
    ana("sync", code=75)
    assert asked(ana) == []


@pytest.mark.parametrize("kind", SERVERS)
def test_contacts_complete_addresses(person, kind):
    ana = person(kind)
    ana.dav.put_card(CARD.format("item1.EMAIL;TYPE=WORK:zoe@quist.example\r\nEMAIL:z@home.example"))
    ana("sync")
    found = ana.json("contacts", "zoe qui")["contacts"]
    assert sorted((each["name"], each["address"], each["source"]) for each in found) == [
        ("Zoë Quist", "z@home.example", "carddav"),
        ("Zoë Quist", "zoe@quist.example", "carddav"),
    ]
    ana.dav.delete_card("c1")
    ana("sync")
    assert ana.json("contacts", "zoe")["contacts"] == []


def test_the_watcher_syncs_both_and_a_calendar_that_hangs_delays_no_mail(person):
    ana = person()
    world, stop = ana.world, threading.Event()
    message = ana.receives(ics(*people(ana.dav.address), method="REQUEST"))
    watching = threading.Thread(target=Watcher(world.store, None, lambda report: None).run, args=(stop,))
    watching.start()
    try:
        ana("rsvp", message, "yes")
        eventually(lambda: told(world) and not ana.rows())
        ana.dav.relay.hang = True
        asked(ana)
        ana("event", "add", "Stuck", "--start", day())
        eventually(lambda: ana.dav.relay.requests)
        world.deliver("Urgent")
        ana("compose", "--to", "bo@example.org", "--subject", "Out", "--body", "Hi", "--queue")
        eventually(lambda: "Urgent" in world.subjects() and len(world.smtp.delivered) == 2, seconds=15)
    finally:
        stop.set()
        ana.dav.relay.hang, ana.dav.relay.down = False, True
        watching.join(10)
    assert not watching.is_alive()


def test_each_reminder_is_given_once_and_none_for_what_is_declined_or_over(alone, monkeypatch):
    def alarm(trigger):
        return "BEGIN:VALARM", "ACTION:DISPLAY", f"TRIGGER:{trigger}", "END:VALARM"

    for text in (
        ics(*alarm("-P1D"), *alarm("-PT30M"), uid="a", summary="Own"),
        ics(uid="b", summary="Usual"),
        ics(*people("ana@example.org", "DECLINED"), uid="c", summary="Declined"),
        ics(uid="d", summary="Over", start=stamp(-2), end=stamp(-2, 10)),
    ):
        alone("event", "import", "-", stdin=text)
    start, shown = time.mktime(time.strptime(f"{day()} 9", "%Y-%m-%d %H")), []
    monkeypatch.setattr(reminders, "notify", lambda title, text: shown.append(title))
    for minutes in (-1500, -1440, -1400, -20, -10, -9, 1, 60):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: start + 60 * minutes)
        reminders.remind(alone.world.store, lambda text: None)
    assert shown == ["Own", "In 20 min: Own", "In 10 min: Usual"]
