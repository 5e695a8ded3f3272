"""One bad thing blocks nothing else, and is told truly."""

import json
import re
import time

import pytest

from store.mail.compose.letter import Letter
from store.owner.cancel import cancel
from store.producer.staging import Options
from tests.support.messages import make_message
from tests.support.relay import Reply, uid_ranges

SIX = [f"m{number}" for number in range(6)]


def file_of(world, subject):
    files = (path for path in world.mailbox.backend._mail.rglob("*") if path.parent.name in ("cur", "new"))
    (path,) = [path for path in files if f"Subject: {subject}".encode() in path.read_bytes()]
    return path


@pytest.mark.parametrize("bad", [["m0"], ["m3"], ["m5"], ["m1", "m2", "m4"]])
def test_an_unreadable_file_on_dovecot_costs_only_itself(dovecot_world, bad):
    world = dovecot_world
    world.mailbox.fill("INBOX", map(make_message, SIX))
    world.deliver("filed", folder="Archive")
    paths = [file_of(world, subject) for subject in bad]
    for path in paths:
        path.chmod(0)
    for _ in range(2):
        result = world.shep("sync", expect=1)
        assert f"would not give {len(bad)} message" in result.stderr and "up to date" not in result.stdout
        assert (world.subjects(), world.subjects("archive")) == (sorted(set(SIX) - set(bad)), ["filed"])
    assert "would not give" in world.shep("status").stdout
    for path in paths:
        path.chmod(0o600)
    world.sync()
    assert (world.subjects(), world.activity.accounts()[0].left_out) == (SIX, [])


@pytest.mark.parametrize("decision", ["nothing", "purge", "move"])
def test_mail_that_the_server_can_no_longer_read_blocks_nothing(world, intercept, decision):
    def hanging_up(run, command):
        if "HEADER" in command.line and any(2 in span for span in uid_ranges(command.uids)):
            return Reply(b"NO Failed", (b"* BYE FETCH failed: Internal error occurred\r\n",))
        return run(command)

    intercept(world.mailbox, "UID FETCH", hanging_up)
    if decision != "nothing":
        world.producer.purge(world.targets("two")) if decision == "purge" else world.producer.move(
            world.targets("two"), "Junk"
        )
    world.producer.mark(world.targets("one"), "read")
    world.deliver("three")
    world.sync(expect=1 if decision == "purge" else 0)
    assert "three" in world.subjects()
    assert world.states() == (["failed"] if decision == "purge" else [])


@pytest.mark.parametrize("item", ["RFC822.SIZE INTERNALDATE", "BODY.PEEK[]"])
def test_a_refusal_for_one_message_is_retried_and_then_isolated(dovecot_world, intercept, item):
    world = dovecot_world
    world.deliver(*SIX)

    def refusing(run, command):
        damaged = item in command.line and any(3 in span for span in uid_ranges(command.uids))
        return Reply(b"NO System Error (Failure)") if damaged else run(command)

    honest = intercept(world.mailbox, "UID FETCH", refusing)
    assert world.sync(expect=None).exit_code != 0
    assert sorted(world.search("-is:partial")) == ["m0", "m1", "m3", "m4", "m5"]
    honest()
    world.relay.answer(re.escape(item), b"NO System Error (Failure)")
    world.sync()
    assert sorted(world.search("-is:partial")) == SIX


@pytest.mark.parametrize("command", ["RFC822.SIZE", r"UID FETCH 1:\*", "^EXAMINE .INBOX"])
@pytest.mark.parametrize("answer", [b"NO Broken", b"OK Nothing"])
def test_an_inbox_that_was_not_read_is_not_up_to_date(dovecot_world, command, answer):
    world = dovecot_world
    world.deliver("one", "two")
    world.relay.answer(command, answer, times=None)
    result = world.shep("sync", expect=None)
    assert result.returncode != 0 and "INBOX" in result.stderr and "up to date" not in result.stdout


def test_an_added_header_is_no_reason_for_review(make_world, intercept):
    world = make_world("bare")
    world.sync()

    def adding(run, command):
        raw = b"X-Added: yes\r\n" + command.literals[0]
        return run(
            command._replace(
                text=re.sub(rb"(?s)\{\d+\+?\}.*", lambda _: b"{%d+}\r\n%s" % (len(raw), raw), command.text)
            )
        )

    intercept(world.mailbox, "APPEND", adding)
    world.producer.save(make_message("saved"), world.folder("inbox").id)
    world.relay.drop_reply("^APPEND")
    world.sync(expect=75)
    assert world.sync().alerts == []
    assert (world.on_server(), world.states()) == (["saved"], [])


def test_later_syncs_remind_of_a_sent_copy_that_was_refused(world):
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="hello"))
    world.relay.answer("^APPEND", b"NO [OVERQUOTA] Full")
    world.sync(expect=1)
    result = world.shep("sync", "--quiet")
    assert "the Sent copy" in result.stderr and "OVERQUOTA" in result.stderr
    assert "up to date" not in world.shep("sync").stdout
    assert "sent; copy failed" in world.shep("history").stdout


def test_history_does_not_call_undone_what_an_undo_could_not_reverse(world):
    world.producer.mark(world.targets("two"), "read")
    world.producer.purge(world.targets("one"))
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="hello"))
    world.sync()
    assert [world.history.undo().count for _ in range(3)] == [0, 0, 1]
    groups = json.loads(world.shep("history", "--json").stdout)["groups"]
    assert [group["label"] for group in groups if group["undone"]] == ["Mark 1 message read"]


@pytest.mark.parametrize("ending", ["held", "held and cancelled", "cancelled", "undone", "approved"])
def test_a_snooze_changes_the_return_time_only_while_it_stands(world, ending):
    world.folder_producer.create(None, "Snoozed")
    first = time.time() + 3600
    world.producer.snooze(world.targets("one"), first)
    world.sync()
    staged = world.producer.snooze(
        world.targets("one"), first + 9999, Options(hold=ending not in ("cancelled", "undone"))
    )
    if "cancelled" in ending:
        cancel(world.store, [f"g{staged.group}"])
    elif ending != "held":
        world.history.undo() if ending == "undone" else world.recovery.approve([f"g{staged.group}"])
    assert world.store.db.rows("SELECT until, returns_to FROM snooze") == [
        (first + 9999 * (ending == "approved"), world.folder("inbox").id)
    ]


@pytest.mark.parametrize("approved", [False, True])
def test_a_held_move_leaves_a_kept_one_alone_until_it_is_approved(world, approved):
    kept = world.producer.move(world.targets("one"), "Junk")
    world.relay.answer("^UID MOVE", b"NO Not there")
    world.sync(expect=1)
    world.recovery.keep([f"q{kept.row}"])
    held = world.producer.move(world.targets("one"), "Archive", Options(hold=True))
    assert world.subjects("junk") == ["one"]
    world.recovery.approve([f"g{held.group}"]) if approved else cancel(world.store, [f"g{held.group}"])
    world.sync()
    assert (world.on_server("archive"), world.states()) == ((["one"], []) if approved else ([], ["kept"]))


def test_an_mbox_that_mutt_saves_beside_the_maildirs_is_told(world):
    mbox = world.data_dir / "mail/work/Saved"
    mbox.write_bytes(b"From ada@example.org Mon Mar  2 09:30:00 2026\n" + make_message("saved"))
    assert "Saved is an mbox" in world.shep("sync", expect=1).stderr
    mbox.unlink()
    world.sync()
