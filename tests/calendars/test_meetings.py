"""Invitations in both directions. Whoever sends the mail, each person gets it once, and only after being named."""

import pytest

from tests.support.events import BOSS, SERVERS, answer_of, calendar, day, ics, notices, part, people, stamp, told
from tests.support.tiers import slow

BO, CY = "bo@elsewhere.example", "cy@elsewhere.example"
WITH_XANDIKOS = ["radicale", "xandikos", "real-cyrus"]


def invitation(ana, *lines, answer="NEEDS-ACTION", method="REQUEST", **fields):
    return ics(*people(ana.dav.address, answer), *lines, method=method, **fields)


def replies(ana):
    return [
        answer_of(event, ana.dav.address)
        for method, to, event in notices(ana.world)
        if (method, to) == ("REPLY", [BOSS])
    ]


@pytest.mark.parametrize("kind", WITH_XANDIKOS)
def test_an_invitation_shows_its_clash_and_gets_exactly_one_reply_which_can_be_undone_until_it_leaves(person, kind):
    ana = person(kind)
    ana("event", "add", "Dentist", "--start", f"{day()} 9:30")
    message = ana.receives(invitation(ana))
    shown = ana.json("show", message)["invitation"]
    assert (shown["standing"], [each["summary"] for each in shown["clashes"]]) == ("new", ["Dentist"])
    assert ana.agenda() == ["Dentist"]

    ana("rsvp", message, "no")
    ana("undo")
    assert ana.json("rsvp", message, "yes", "--comment", "Gladly")["mails"] == [BOSS]
    assert ana.agenda("summary", "answer") == [("Planning", "yes"), ("Dentist", None)]
    ana("sync")
    assert ana.json("rsvp", message, "yes")["count"] == 0
    ana("sync")
    assert told(ana.world) == [("REPLY", BOSS)] and replies(ana) == ["ACCEPTED"]
    assert b"Gladly" in notices(ana.world)[0][2].to_ical().replace(b"\r\n ", b"")
    assert answer_of(ana.on_server(), ana.dav.address) == "ACCEPTED" and ana.rows() == []
    assert "has left" in ana("undo", code=1).out

    ana("rsvp", ana.agenda("id")[0][0], "maybe")
    ana("sync")
    assert replies(ana) == ["ACCEPTED", "TENTATIVE"]


@pytest.mark.parametrize("kind", SERVERS)
def test_an_invitation_that_the_server_has_filed_elsewhere_is_answered_there(person, kind):
    ana = person(kind)
    ana("rsvp", ana.receives(invitation(ana)), "yes")
    ana.dav.make_calendar("Filed")
    ana.dav.put(invitation(ana, method=None), "Filed")
    ana("sync")
    assert ana.agenda("calendar", "answer") == [("Filed", "yes")] and ana.dav.events() == {}
    assert replies(ana) == ["ACCEPTED"]


@pytest.mark.parametrize("kind", SERVERS)
def test_two_devices_that_accept_send_one_reply(person, kind):
    ana = person(kind, mail="pymap")
    laptop = type(ana)(ana.world.second_install())
    message = ana.receives(invitation(ana))
    laptop("sync")
    ana("rsvp", message, "yes")
    laptop("rsvp", laptop.world.entry("Invitation").id, "yes")
    ana("sync")
    laptop("sync", code=0 if ana.dav.schedules else 1)
    assert replies(ana) == ["ACCEPTED"] and len(ana.dav.events()) == 1


@pytest.mark.parametrize("kind", SERVERS)
def test_updates_and_cancellations_are_applied_only_when_asked_and_mail_nobody(person, kind):
    ana = person(kind)
    first = ana.receives(invitation(ana, "RRULE:FREQ=WEEKLY;COUNT=2"))
    ana("rsvp", first, "yes")
    event = ana.agenda("id")[0][0]
    ana("event", "edit", event, "--remind", "1h")
    renamed = ana.receives(
        invitation(ana, "RRULE:FREQ=WEEKLY;COUNT=2", summary="Renamed", stamped="20260102T000000Z"), "Two"
    )
    assert ana.agenda() == ["Planning"] * 2 and ana.json("show", renamed)["invitation"]["standing"] == "update"
    ana("event", "apply", renamed)
    ana("sync")
    assert (
        ana.agenda("summary", "answer") == [("Renamed", "yes")] * 2 and "1h before" in ana("event", "show", event).out
    )

    later = {"start": stamp(hour=11), "end": stamp(hour=12), "summary": "Renamed"}
    moved = ana.receives(invitation(ana, "RRULE:FREQ=WEEKLY;COUNT=2", "SEQUENCE:1", **later), "Three")
    ana("event", "apply", moved)
    ana("sync")
    assert ana.agenda("start", "answer")[0] == (f"{day()}T11:00:00Z", "unanswered")
    assert "newer version" in ana("rsvp", first, "no", code=1).err
    assert replies(ana) == ["ACCEPTED"]
    ana("rsvp", moved, "yes")
    ana("sync")
    assert replies(ana) == ["ACCEPTED"] * 2

    one = invitation(
        ana, "SEQUENCE:2", f"RECURRENCE-ID:{stamp(7, 11)}", method="CANCEL", start=stamp(7, 11), end=stamp(7, 12)
    )
    ana("event", "apply", ana.receives(one, "Four"))
    ana("sync")
    assert ana.agenda() == ["Renamed"]
    ana("event", "apply", ana.receives(invitation(ana, "SEQUENCE:3", method="CANCEL", **later), "Five"))
    ana("sync")
    assert ana.agenda() == [] and ana.dav.events() == {}
    assert "has been cancelled" in ana("rsvp", moved, "yes", code=1).err
    ana("undo")
    ana("sync")
    assert ana.agenda("answer") == [("yes",)] and len(told(ana.world)) == 2 and ana.rows() == []
    assert "SCHEDULE-AGENT" not in ana.dav.get("u1")


@pytest.mark.parametrize("kind", SERVERS)
def test_accepting_an_update_replies_once_and_deleting_ones_copy_not_at_all(person, kind):
    ana = person(kind)
    ana("rsvp", ana.receives(invitation(ana)), "yes")
    update = ana.receives(invitation(ana, "SEQUENCE:1", start=stamp(1), end=stamp(1, 10)), "Moved")
    event = ana.json("rsvp", update, "yes")["event"]
    ana("sync")
    assert replies(ana) == ["ACCEPTED"] * 2 and notices(ana.world)[1][2]["SEQUENCE"] == 1
    for command in (("event", "delete", event), ("undo",)):
        ana(*command)
        ana("sync")
    assert ana.agenda("answer") == [("yes",)] and len(told(ana.world)) == 2


@pytest.mark.parametrize("kind", SERVERS)
@pytest.mark.parametrize("agent", ["", ";SCHEDULE-AGENT=CLIENT"])
def test_one_occurrence_is_declined_with_one_reply_whichever_program_stored_the_series(person, kind, agent):
    ana = person(kind)
    event = ana.has(invitation(ana, "RRULE:FREQ=WEEKLY;COUNT=2", method=None).replace("CN=Olga", f"CN=Olga{agent}"))
    for answer in (("yes",), ("no", "--on", day(7))):
        ana("rsvp", event, *answer)
        ana("sync")
    assert ana.agenda("answer") == [("yes",), ("no",)] and told(ana.world) == [("REPLY", BOSS)] * 2


def test_a_message_that_is_not_the_stored_organizers_changes_nothing_unasked(alone):
    def mail(*lines, organizer=BOSS, method="REQUEST"):
        return ics(*people("ana@example.org", organizer=organizer), *lines, method=method)

    alone("rsvp", alone.receives(mail()), "yes")
    forged = alone.receives(mail("SEQUENCE:5", organizer=BO, method="CANCEL"), "Forged", BO)
    assert (
        f"names {BO} as the organizer, but your event has {BOSS}" in alone("event", "apply", forged, "-y", code=1).err
    )
    copied = alone.receives(mail("SEQUENCE:5", method="CANCEL"), "Copied", BO)
    assert f"from {BO}, and not from the organizer" in alone("event", "apply", copied, code=2).err
    own = alone.receives(mail("UID:u2", organizer="ana@example.org").replace("UID:u1\r\n", ""), "Own", BO)
    assert "names you as the organizer" in alone("event", "apply", own, code=1).err
    assert alone.agenda() == ["Planning"]
    alone("event", "apply", copied, "--yes")
    assert alone.agenda() == []


def test_an_answer_to_a_meeting_that_has_moved_meanwhile_is_not_sent(person):
    ana = person()
    ana("rsvp", ana.has(invitation(ana, method=None)), "yes")
    ana.dav.edit("u1", lambda text: text.replace(stamp(), stamp(hour=7)))
    assert "07:00" in ana("sync", code=1).err
    assert told(ana.world) == []


@pytest.mark.parametrize("kind", WITH_XANDIKOS)
def test_guests_hear_once_of_each_change_that_concerns_them(person, kind):
    ana = person(kind)
    seen = []

    def news(*command):
        staged = ana.json(*command)
        ana("sync")
        fresh = told(ana.world)
        for each in seen:
            fresh.remove(each)
        seen.extend(fresh)
        assert {address for _, address in fresh} <= set(staged["mails"])
        return fresh

    invited = news("event", "add", "Kick-off", "--start", f"{day()} 9am", "--invite", f"Bo <{BO}>, {CY}")
    assert invited == [("REQUEST", BO), ("REQUEST", CY)]
    ((event,),) = ana.agenda("id")
    assert news("event", "edit", event, "--remind", "5m") == []
    assert news("event", "edit", event, "--start", "10am") == invited
    assert notices(ana.world)[-1][2]["SEQUENCE"] == 1
    assert ("CANCEL", CY) in news("event", "edit", event, "--uninvite", CY)
    assert news("event", "delete", event) == [("CANCEL", BO)]
    assert ana.rows() == [] and ana.dav.events() == {}


@pytest.mark.parametrize("kind", SERVERS)
def test_a_guests_answer_is_noted_when_asked(person, kind):
    ana = person(kind)
    event = ana.json("event", "add", "Kick-off", "--start", f"{day()} 9am", "--invite", BO)["event"]
    ana("sync")
    (uid,) = ana.dav.events()

    def answer(status, stamped, guest=BO):
        lines = f"ORGANIZER:mailto:{ana.dav.address}", f"ATTENDEE;PARTSTAT={status}:mailto:{guest}"
        return ics(*lines, uid=uid, stamped=stamped, method="REPLY")

    old, new = (
        ana.receives(answer("DECLINED", stamp(-9)), "No", BO),
        ana.receives(answer("ACCEPTED", stamp(-8)), "Yes", BO),
    )
    assert "Your event does not say so yet" in ana("show", new).out
    ana("event", "apply", new)
    ana("sync")
    assert "newer answer" in ana("event", "apply", old, code=1).err
    assert (
        "but answers for" in ana("event", "apply", ana.receives(answer("DECLINED", stamp(-7)), "Fake", CY), code=2).err
    )
    assert ana.json("event", "show", event)["guests"][1] == {"name": "", "address": BO, "answer": "yes"}
    assert answer_of(ana.on_server(uid), BO) == "ACCEPTED"


@pytest.mark.parametrize("kind", WITH_XANDIKOS)
def test_an_import_mails_nobody_and_nor_does_undoing_it(person, kind):
    ana = person(kind)
    mine = part(*people(BO, organizer=ana.dav.address), uid="mine")
    text = calendar(mine, part(*people(ana.dav.address, "ACCEPTED"), uid="theirs"), method="PUBLISH")
    assert ana.json("event", "import", "-", stdin=text)["imported"] == 2
    ana("sync")
    assert ana.agenda("answer") == [(None,), ("yes",)]
    assert ana.json("event", "import", "-", stdin=text)["duplicates"] == 2
    assert f"ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE:mailto:{BO}" in ana("event", "export").out.replace(
        "\r\n ", ""
    ).replace('"', "")
    for command in ("undo", "redo"):
        ana(command)
        ana("sync")
    assert told(ana.world) == [] and len(ana.dav.events()) == 2
    ana("rsvp", ana.agenda("id")[1][0], "no")
    ana("sync")
    assert told(ana.world) == [("REPLY", BOSS)]


@slow
def test_a_write_that_would_mail_guests_whom_another_device_has_added_is_parked(person):
    ana = person("xandikos")
    staged = ana.json("event", "edit", ana.has(ics()), "--summary", "Private joke")
    ana.dav.edit("u1", lambda _: ics(*people(BO, organizer=ana.dav.address)))
    assert f"would mail {BO}" in ana("sync", code=1).err
    assert len(told(ana.world)) == 1
    ana("queue", "retry", staged["row"])
    ana("sync")
    assert len(told(ana.world)) == 2


def test_a_guest_of_one_occurrence_is_sent_only_that(person):
    ana = person()
    event = ana.json("event", "add", "Weekly", "--start", f"{day()} 9am", "--repeat", "weekly", "--notes", "Secret")[
        "event"
    ]
    ana("event", "edit", event, "--on", day(7), "--notes", "Open", "--invite", BO)
    ana("sync")
    ((_, _, data),) = ana.world.smtp.delivered
    assert b"Secret" not in data and b"RRULE" not in data and b"RECURRENCE-ID" in data


def test_a_terminal_asks_before_guests_are_mailed(alone):
    event = alone.json("event", "add", "Kick-off", "--start", day(), "--invite", BO)["event"]
    asking = alone.terminal("event", "delete", event)
    asking.expect(f"This will mail {BO}")
    asking.sendline("n")
    asking.expect("Nothing was changed")
    assert alone.agenda() == ["Kick-off"]
    assert alone.json("event", "delete", event, "--no-mail")["mails"] == []
