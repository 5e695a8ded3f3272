"""Changes that are made while an earlier one is still on its way."""

import re
import time

import pytest

from store.errors import ShepError
from store.mail.compose.letter import Letter
from store.owner import drain
from store.owner.sync import sync
from store.producer import producer
from tests.support.messages import make_message

LETTER = Letter(sender="me@example.com", to="bo@example.org", subject="out", body="x\n")


@pytest.fixture
def snoozed_before_its_restore(make_world):
    world = make_world("dovecot")
    world.deliver("one", "two", "three", "four")
    world.sync()
    world.folder_producer.create(None, "Snoozed")
    targets = world.targets("one")
    world.server.expunge("INBOX", world.server_message("one").uid)
    world.sync()
    world.producer.restore(targets)
    world.producer.snooze(targets, time.time() + 3600)
    world.deliver("new")
    return world


def two_hours_on(monkeypatch):
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 7200)


def test_a_snooze_that_comes_due_before_the_restore_has_run(snoozed_before_its_restore, monkeypatch):
    world = snoozed_before_its_restore
    two_hours_on(monkeypatch)
    world.sync()
    assert "one" in world.on_server()
    assert world.states() == []


def test_snoozed_mail_that_cannot_return_holds_up_nothing(snoozed_before_its_restore, monkeypatch):
    def refuse(store, account):
        raise ShepError("No way back.")

    world = snoozed_before_its_restore
    two_hours_on(monkeypatch)
    monkeypatch.setattr(producer, "return_due", refuse)
    assert "No way back" in world.sync(expect=1).left_out["snoozed"].text
    assert "new" in world.subjects()


@pytest.mark.parametrize("origin", ["work", "home"])
def test_only_the_placement_that_is_moving_between_accounts_has_to_wait(make_world, origin):
    world = make_world("dovecot")
    home = world.new_mailbox()
    world.add_account("home", home)
    raw, other = make_message("one"), "home" if origin == "work" else "work"
    for folder in ("INBOX", "Archive"):
        (world.server if origin == "work" else home.client()).append(folder, raw)
    sync(world.store)

    def move(folder, account, *to):
        target = world.targets("one")[0]._replace(folder=world.folder(folder, account).id)
        return world.producer.move([target], world.folder(*to).id)

    move("INBOX", origin, "INBOX", other)
    with pytest.raises(ShepError, match="still on its way"):
        move("INBOX", other, "Junk", origin)
    assert move("Archive", origin, "Archive", other).count == 1


@pytest.mark.parametrize(("cut_at", "sent", "state"), [("_apply", ["out"], []), ("_settle", [], ["needs-review"])])
def test_an_interrupted_send_is_settled_after_its_server_has_left_the_settings(
    make_world, monkeypatch, cut_at, sent, state
):
    world = make_world("dovecot", smtp=True)
    world.sync()
    world.drafts.send_letter(None, LETTER)
    with monkeypatch.context() as patch:
        patch.setattr(drain, cut_at, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            world.sync()
    world.config_path.write_text(re.sub(r"(?m)^smtp = .*$", "", world.config_path.read_text()))
    world.reopen()
    world.sync(expect=None)
    assert (len(world.smtp.delivered), world.on_server("sent"), world.states()[:1]) == (1, sent, state)
