"""neomutt, notmuch and plain file commands, working in Shep's maildirs."""

import os
import shutil
import subprocess

import pexpect
import pytest

from store.actions.flags import FLAGGED, SEEN
from store.disk import stamps
from store.owner import maildirs
from tests.support.messages import make_message
from tests.support.world import eventually


@pytest.fixture
def world(world):
    world.deliver("one", "two", "three")
    world.sync()
    world.mail = world.data_dir / "mail/work"
    world.relay.commands.clear()
    return world


def installed(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def file_of(world, subject):
    return world.reader.paths([world.entry(subject).id])[0]


def uploads(world):
    return [line for line in world.relay.commands if line.startswith("APPEND")]


def test_neomutt_flags_and_moves_reach_the_server_without_an_upload(world, tmp_path):
    installed("neomutt")
    moved = world.entry("two").id
    settings = tmp_path / "muttrc"
    settings.write_text(
        f'set folder="{world.mail}" spoolfile=+INBOX mbox_type=Maildir delete=yes\n'
        "set confirmappend=no move=no sleep_time=0\n"
        'push "<search>one<enter><flag-message><search>two<enter><clear-flag>N'
        '<search>two<enter><save-message>=Archive<enter><quit>"\n'
    )
    neomutt = pexpect.spawn("neomutt", ["-n", "-F", str(settings)], env={**os.environ, "TERM": "xterm"}, timeout=20)
    neomutt.expect(pexpect.EOF)
    neomutt.close()
    world.sync()

    assert FLAGGED in world.server_message("one").flags
    assert SEEN in world.server_message("two", "archive").flags
    assert (world.on_server(), world.entry("two").id, uploads(world)) == (["one", "three"], moved, [])
    world.assert_agrees()


def test_notmuch_tags_and_scripted_moves_reach_the_server(world, tmp_path):
    installed("notmuch")
    settings = tmp_path / "notmuch"
    settings.write_text(f"[database]\npath={world.data_dir / 'mail'}\n[maildir]\nsynchronize_flags=true\n")

    def notmuch(*words):
        return subprocess.run(
            ["notmuch", f"--config={settings}", *words], check=True, capture_output=True, text=True
        ).stdout

    notmuch("new")
    assert notmuch("count", "tag:unread") == "3\n"
    notmuch("tag", "-unread", "+flagged", "subject:one")
    shutil.move(notmuch("search", "--output=files", "subject:two").strip(), world.mail / "Archive/cur")
    world.sync()

    assert world.server_message("one").flags == {SEEN, FLAGGED}
    assert (world.on_server("archive"), uploads(world)) == (["two"], [])
    notmuch("new")
    assert notmuch("count", "folder:work/Archive") == "1\n"
    world.assert_agrees()


def test_a_move_whose_old_file_goes_only_after_a_sync_is_still_a_move(world):
    old = file_of(world, "one")
    rewritten = old.read_bytes().replace(b"\r\n", b"\n").replace(b"\n\n", b"\nContent-Length: 7\nLines: 1\n\n", 1)
    (world.mail / "Archive/new/1.host").write_bytes(rewritten)
    world.sync()
    old.unlink()
    assert world.sync().notices == []
    assert (world.on_server(), world.on_server("archive"), uploads(world)) == (["three", "two"], ["one"], [])
    world.assert_agrees()


def test_a_local_and_a_remote_flag_change_both_stand(world):
    path = file_of(world, "one")
    path.rename(f"{path}S")
    world.server.store("INBOX", world.server_message("one").uid, "+FLAGS", [FLAGGED])
    world.sync()
    assert world.server_message("one").flags == {SEEN, FLAGGED}
    world.assert_agrees()


def test_an_unknown_file_is_held_and_uploaded_only_once_approved(world):
    (world.mail / "INBOX/new/2.host").write_bytes(make_message("stranger").replace(b"\r\n", b"\n"))
    assert "queue approve" in world.sync().notices[0]
    assert world.sync().notices == []
    (row,) = world.activity.rows()
    assert (row.state, row.subject, uploads(world)) == ("held", "stranger", [])
    world.recovery.approve([f"q{row.id}"])
    world.sync()
    assert world.on_server().count("stranger") == 1
    assert list((world.mail / "INBOX/new").iterdir()) == []
    world.assert_agrees()


def test_an_edited_message_with_a_known_id_is_not_taken_for_it(world):
    edited = world.mail / "Archive/cur/3.host:2,"
    edited.write_bytes(file_of(world, "one").read_bytes().replace(b"Hello", b"My only notes"))
    world.sync()
    assert (world.states(), edited.exists(), world.on_server("archive")) == (["held"], True, [])


def test_a_large_folder_is_not_listed_after_sheps_own_changes_but_is_after_another_programs(world, monkeypatch):
    monkeypatch.setattr(stamps, "CARRY_FROM", 2)
    world.sync()
    compared, compare = [], maildirs.compare
    monkeypatch.setattr(maildirs, "compare", lambda s, folder, d: compared.append(folder.path) or compare(s, folder, d))
    world.producer.mark(world.targets("one"), "read")
    world.deliver("four")
    world.sync()
    assert "INBOX" not in compared

    eventually(lambda: stamps.is_settled(stamps.read(world.mail / "INBOX")))
    file_of(world, "two").rename(f"{file_of(world, 'two')}F")
    world.producer.mark(world.targets("three"), "read")
    world.sync()
    assert FLAGGED in world.server_message("two").flags


def test_a_deleted_file_comes_back_and_sync_says_so(world):
    file_of(world, "one").unlink()
    assert "1 mail file was missing" in world.sync().notices[0]
    assert world.on_server() == ["one", "three", "two"]
    world.assert_agrees()
