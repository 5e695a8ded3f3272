"""A move onto a copy of the same message loses no flag, and its undo hands out none."""

import pytest

from store.actions.intents.filing import MoveTo
from store.producer.producer import Target
from tests.support.messages import make_message

MARKED = {"\\Seen", "\\Flagged", "todo"}
RAW = make_message("twice")


def flags_in(server, folder):
    return [set(each.flags) - {"\\Recent"} for each in server.messages(folder) if each.subject == "twice"]


def targets(world, *accounts):
    found = [each for account in accounts for each in world.entries("inbox", account) if each.subject == "twice"]
    return [Target(each.id, each.folder.id) for each in found]


def sync_all(world):
    for _ in range(3):  # Each account's half waits for the other's.
        world.sync(expect=None)
    assert world.states() == []


def test_within_an_account_the_copy_that_stays_gets_the_flags(world):
    world.server.append("INBOX", RAW, MARKED)
    world.server.append("Archive", RAW, ["\\Answered"])
    world.sync()
    world.producer.stage(MoveTo(world.folder("archive").id), targets(world, "work"))
    sync_all(world)
    assert (flags_in(world.server, "INBOX"), flags_in(world.server, "Archive")) == ([], [MARKED | {"\\Answered"}])


@pytest.mark.parametrize(("at_work", "at_home"), [(MARKED, set()), (set(), MARKED)], ids=["from marked", "onto marked"])
@pytest.mark.parametrize("folder", ["INBOX", "Archive"])
def test_between_accounts_each_gets_its_own_back(world, home, at_work, at_home, folder):
    world.server.append("INBOX", RAW, at_work)
    home.server.append("INBOX", RAW, at_home)
    sync_all(world)
    world.producer.stage(MoveTo(world.folder(folder, "home").id), targets(world, "work", "home"))
    sync_all(world)
    assert (flags_in(world.server, "INBOX"), flags_in(home.server, folder)) == ([], [MARKED])
    world.history.undo()
    sync_all(world)
    assert (flags_in(world.server, "INBOX"), flags_in(home.server, "INBOX")) == ([at_work], [at_home])
    assert flags_in(home.server, "Archive") == []
