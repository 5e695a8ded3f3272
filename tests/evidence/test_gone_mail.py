"""What the server no longer has is kept, and its loss in bulk is told."""

import pytest

from store.backends.imap import copies

DAY = 86_400


def vanish(world, subject, folder="INBOX"):
    world.server.expunge(folder, world.server_message(subject, folder).uid)


def live_through(world, pass_time, days):
    for _ in range(days // 2):
        pass_time(2 * DAY)
        world.sync(expect=None)


@pytest.fixture
def world(make_world):
    world = make_world()
    world.deliver("one", "two", "three", "four")
    world.deliver("binned", folder="Trash")
    world.sync()
    return world


@pytest.mark.parametrize(
    ("setting", "days", "kept"),
    [("auto", 28, ["binned", "one"]), ("auto", 32, ["one"]), (30, 32, []), ("forever", 32, ["binned", "one"])],
)
def test_by_default_only_what_vanished_from_the_trash_expires(world, pass_time, setting, days, kept):
    world.configure({} if setting == "auto" else {"sync.keep_gone_days": setting})
    vanish(world, "one")
    vanish(world, "binned", "Trash")
    assert world.sync().alerts == []
    live_through(world, pass_time, days)
    assert sorted(world.search("is:gone")) == kept
    assert sum(path.is_file() for path in (world.data_dir / "originals").rglob("*")) == 3 + len(kept)


@pytest.mark.parametrize("jumps", [[400], [-400, 400], [400, -400, 400]])
def test_a_jump_of_the_clock_expires_nothing(world, pass_time, jumps):
    world.configure({"sync.keep_gone_days": 1})
    vanish(world, "one")
    world.sync()
    for days in jumps:
        pass_time(days * DAY)
        world.sync()
    assert world.search("is:gone") == ["one"]


def test_a_wiped_server_is_announced_and_nothing_expires_until_that_is_seen(world):
    world.configure({"sync.keep_gone_days": 0})
    for folder in ("INBOX", "Trash"):
        for subject in world.on_server(folder):
            vanish(world, subject, folder)
    for _ in range(2):
        assert "5 messages vanished" in world.shep("sync", "--quiet").stderr
    assert "5 messages vanished" in world.shep("status").stdout
    assert len(world.search("is:gone")) == 5

    assert "5 messages vanished" in world.shep("status", "--dismiss").stdout
    assert world.shep("sync").stdout == "work: up to date\n"
    assert world.search("is:gone") == []


def test_the_alert_ends_once_the_mail_is_restored(world):
    subjects = world.on_server()
    for subject in subjects:
        vanish(world, subject)
    assert world.sync().alerts
    world.producer.restore(world.targets(*subjects))
    assert (world.sync().alerts, world.on_server()) == ([], subjects)


def test_mail_whose_restore_failed_does_not_expire(world):
    vanish(world, "one")
    world.sync()
    world.producer.restore(world.targets("one"))
    world.relay.answer("^APPEND", b"NO [OVERQUOTA] Full")
    world.configure({"sync.keep_gone_days": 0})
    world.sync(expect=1)
    world.sync()
    assert world.search("is:gone") == ["one"]


def test_mail_filed_into_an_excluded_folder_is_not_gone(world):
    message = world.entry("one").id
    world.configure({"accounts.work.exclude_folders": ["Archive"]})
    world.deliver("unwanted", folder="Archive")
    world.server.move("INBOX", world.server_message("one").uid, "Archive")
    world.sync()
    assert (world.search("is:gone"), [entry.id for entry in world.entries("Archive")]) == ([], [message])


@pytest.mark.parametrize("remade", [None, "in Shep", "elsewhere"])
def test_restore_puts_mail_back_in_every_folder_that_it_was_in_even_one_that_was_lost(world, remade):
    world.server.create("Work")
    world.deliver("filed", folder="Work")
    world.server.copy("INBOX", world.server_message("one").uid, "Work")
    world.sync()
    before = {folder: world.on_server(folder) for folder in world.server.folders()}
    world.server.delete("Work")
    world.server.delete("Trash")
    vanish(world, "one")
    world.sync()
    if remade:
        world.folder_producer.create(None, "Work") if remade == "in Shep" else world.server.create("Work")
        world.sync()
    assert world.producer.restore(world.reader.scope("is:gone")).count == 3
    assert world.subjects("Work") == ["filed", "one"]
    world.sync()
    assert {folder: world.on_server(folder) for folder in world.server.folders()} == before
    assert (world.folder("trash").path, world.states()) == ("Trash", [])
    world.assert_agrees()


def test_mail_that_vanishes_from_the_trash_and_another_folder_at_once_is_kept(world, pass_time):
    world.server.copy("Trash", world.server_message("binned", "Trash").uid, "Archive")
    world.sync()
    vanish(world, "binned", "Archive")
    vanish(world, "binned", "Trash")
    live_through(world, pass_time, 36)
    assert world.search("is:gone") == ["binned"]


def test_the_alert_adds_up_and_says_what_another_account_has(world, home):
    world.deliver("five")
    world.sync()
    home.server.append("INBOX", world.server_message("one").raw)
    for subject in ("one", "two", "three", "four"):
        vanish(world, subject)
    assert "4 messages vanished from the server. 1 of them" in world.sync().alerts[0]
    vanish(world, "five")
    assert "5 messages vanished" in world.sync().alerts[0]


def test_yahoos_limit_on_a_search_hides_no_mail_in_an_excluded_folder(make_world, monkeypatch):
    monkeypatch.setattr(copies, "_SEARCH_FROM", 0)
    world = make_world("yahoo", settings='exclude_folders = ["Archive"]')
    world.mailbox.provider.message_limit = 3
    world.deliver("one")
    world.sync()
    world.server.move("INBOX", 1, "Archive")
    world.deliver(*"abcdefg", folder="Archive")
    world.sync()
    assert (world.search("is:gone"), world.subjects("Archive")) == ([], ["one"])
