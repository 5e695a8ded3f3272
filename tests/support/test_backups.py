import pytest

from store.disk.mirror import fence_if_restored
from tests.support.backups import back_up_home, back_up_server, restore_data_dir, restore_home, restore_server


def test_a_second_install_shares_the_server_and_nothing_else(world):
    other = world.second_install()
    other.deliver("one")
    world.sync()
    assert other.search("one") == []
    world.producer.file_as(world.targets("one"), "archive")
    other.sync()
    assert (other.subjects(), other.states()) == (["one"], [])
    world.sync()
    other.sync()
    assert other.subjects("archive") == ["one"]
    assert other.store.config.state_dir != world.store.config.state_dir


def test_a_second_install_gets_the_doctors_check(world):
    other = world.second_install()
    other.deliver("one")
    other.sync()
    other.store.db.run("UPDATE folder SET total = 7")
    with pytest.raises(AssertionError, match="wrong counts"):
        world.close()


@pytest.mark.parametrize("kind", ["dovecot", "bare"])
def test_a_restored_server_issues_uids_again_under_the_same_uidvalidity(make_world, kind):
    world = make_world(kind)
    world.deliver("old")
    backup, validity = back_up_server(world.mailbox), world.server.uidvalidity("INBOX")
    for subject in ("first", "second"):
        world.server.store("INBOX", 1, "+FLAGS", ["\\Seen"])
        world.deliver(subject)
        assert [(each.uid, each.subject) for each in world.server.messages("INBOX")] == [(1, "old"), (2, subject)]
        restore_server(world.mailbox, backup)
        assert [(each.subject, each.flags) for each in world.server.messages("INBOX")] == [("old", set())]
        assert world.server.uidvalidity("INBOX") == validity


@pytest.mark.parametrize(("restore", "fenced"), [(restore_home, 0), (restore_data_dir, 1)])
def test_only_a_state_dir_that_stays_gives_a_restore_away(world, restore, fenced):
    world.deliver("old")
    world.sync()
    world.producer.mark(world.targets("old"), "read")
    backup = back_up_home(world)
    world.deliver("new")
    world.sync()

    restore(world, backup)

    assert (world.subjects(), world.states()) == (["old"], ["queued"])
    (file,) = (world.data_dir / "mail/work/INBOX/cur").iterdir()
    assert file.stat().st_nlink == 2
    assert fence_if_restored(world.store.db, world.store.config, *world.store.accounts) == fenced
