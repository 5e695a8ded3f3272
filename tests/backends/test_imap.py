"""What a sync makes of a server whose answers are wrong."""

import pytest

from tests.support.relay import Reply


@pytest.fixture
def garble(world, monkeypatch):
    """`garble(item, old, new)` changes the answers about the second message, in the fetches that ask for `item`."""
    honest = world.mailbox.provider.misbehave

    def start(item, old, new):
        def misbehave(link, command):
            reply = honest(link, command)
            if command.name != "UID FETCH" or item not in command.line:
                return reply
            changed = (each.replace(old, new, 1) if each.startswith(b"* 2 ") else each for each in reply.untagged)
            return Reply(reply.status, tuple(changed))

        monkeypatch.setattr(world.mailbox.provider, "misbehave", misbehave)
        return lambda: monkeypatch.setattr(world.mailbox.provider, "misbehave", honest)

    return start


@pytest.mark.parametrize("spelled", [b"BODY[] NIL BODY[HEADER]", b"(BODY[]"])
def test_a_message_whose_body_is_garbled_stays_partial_and_comes_later(world, garble, spelled):
    world.deliver("one", "two", "three")
    mend = garble("BODY.PEEK[]", b"BODY[]", spelled)
    assert "would not give 1 message" in world.shep("sync", expect=None).stderr
    assert (world.search("is:partial"), world.subjects()) == (["two"], ["one", "three", "two"])
    mend()
    world.sync()
    world.assert_agrees()


def test_a_message_whose_flags_are_garbled_is_not_thought_gone(world, garble):
    world.deliver("one", "two")
    world.sync()
    garble("FLAGS", b"FLAGS (", b"FLAGS ((")
    assert "not valid IMAP" in world.shep("sync", expect=1).stderr
    assert world.subjects() == ["one", "two"]
