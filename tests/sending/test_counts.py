"""What `shep status` and the status line count: a send is one thing, whatever rows follow it."""

import time

import pytest

from store.mail.compose.letter import Letter
from store.producer.staging import Options


@pytest.fixture
def world(make_world):
    world = make_world(smtp=True)
    world.deliver("Lunch")
    world.sync()
    return world


def reply(world, to="bob@example.org", **options):
    """Three rows: the send, its Sent copy and the answered flag."""
    letter = Letter(sender="ana@example.org", to=to, subject="Re: Lunch", body="Yes")
    world.drafts.send_letter(None, letter, world.entry("Lunch").id, **options)


def counts(world):
    [status] = world.activity.accounts()
    names = "outbox", "pending", "held", "failed", "needs_review"
    return {name: count for name in names if (count := getattr(status, name))}


def test_a_send_is_pending_only_once_it_is_due(world):
    reply(world, at=time.time() + 3600)
    assert (len(world.states()), counts(world)) == (3, {"outbox": 1})
    reply(world)
    reply(world, options=Options(hold=True))
    world.producer.mark(world.targets("Lunch"), "read")
    assert counts(world) == {"outbox": 3, "pending": 2, "held": 1}


def test_each_send_that_went_wrong_counts_once(world):
    world.smtp.refuse |= {"nobody@example.org": "550 no such user", "busy@example.org": "451 try again later"}
    for to in ("nobody@example.org", "busy@example.org"):
        reply(world, to)
    world.sync(expect=None)
    assert world.states().count("failed") == 3
    assert counts(world) == {"outbox": 2, "failed": 1, "pending": 1}


def test_what_waits_for_an_uncertain_send_is_not_pending(world):
    reply(world)
    world.smtp.drop_at = "after-data"
    world.sync(expect=None)
    assert counts(world) == {"outbox": 1, "needs_review": 1}
