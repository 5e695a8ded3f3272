"""Reading, staging offline and syncing, against Dovecot, with another client as the witness."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.cli.driver import Cli, finish
from tests.support.messages import make_message


@pytest.fixture
def cli(dovecot_world):
    return Cli(dovecot_world.config_path, dovecot_world)


def test_changes_staged_offline_show_at_once_and_one_sync_applies_them(cli):
    flagged, deleted, moved = cli.receive("flag", "delete", "move")
    cli.world.relay.down = True
    cli("mark", "flagged", flagged)
    cli("purge", deleted, "--yes")
    cli("move", "--to", "Archive", moved)

    for _ in range(2):
        assert {subject: each["flags"] for subject, each in cli.listed().items()} == {"flag": ["flagged"]}
        assert cli.listed("--folder", "archive")["move"]["id"] == moved
        assert [(row["kind"], row["message"]) for row in cli.rows()] == [
            ("set-flags", flagged),
            ("remove", deleted),
            ("move", moved),
        ]
        cli("sync", code=75)
    assert cli.server_flags() == {"flag": set(), "delete": set(), "move": set()}

    cli.world.relay.down = False
    cli.process("sync")
    assert cli.rows() == []
    assert cli.server_flags() == {"flag": {"\\Flagged"}}
    assert cli.server.subjects("Archive") == ["move"]
    assert cli.listed("--folder", "archive")["move"]["id"] == moved


def test_a_saved_message_is_only_queued_and_once_cancelled_never_reaches_the_server(cli):
    cli("sync")
    row = cli.json("save", "--folder", "inbox", stdin=make_message("Notes"))["row"]

    assert cli.json("list") == {"messages": [], "total": 0, "queued": 1, "unsearched": 0}
    assert "1 queued message not yet on the server: see `shep queue list`" in cli("list").out
    assert all(part in cli("queue", "list").out for part in (row, "ada@example.org", "Notes", "s ago"))
    assert "shep queue cancel" in cli("show", row, code=1).err
    assert "--yes" in cli("queue", "cancel", row, code=2).err
    cli("queue", "cancel", "--yes", code=2)

    for answer, code, left in (("", 1, 1), ("y", 0, 0)):
        child = cli.terminal("queue", "cancel", row)
        child.expect_exact("Cancel 1 row? [y/N]")
        child.sendline(answer)
        assert (finish(child), len(cli.rows())) == (code, left)
    cli("sync")
    assert cli.server.subjects("INBOX") == []
    assert not [command for command in cli.world.relay.commands if "APPEND" in str(command).upper()]


def test_the_row_id_of_an_applied_upload_names_its_message(cli):
    cli("sync")
    row = cli.json("save", "--folder", "Archive", "--read", stdin=make_message("Notes"))["row"]
    cli("sync")
    assert cli.json("show", row)["subject"] == "Notes"
    assert cli.server_flags("Archive") == {"Notes": {"\\Seen"}}


def test_during_a_sync_cancel_and_sync_fail_at_once_while_listing_and_staging_work(cli):
    [first] = cli.receive("first")
    cli.server.append("INBOX", make_message("second"))
    hold = cli.world.relay.hold_reply(r"BODY\.PEEK\[\]")
    with cli.start("sync") as running:
        try:
            assert hold.reached.wait(30)
            group = cli.json("mark", "read", first)["group"]
            assert cli.listed()["first"]["flags"] == ["seen"]
            refusal = cli("queue", "cancel", group, "--yes", code=75).err
            assert all(part in refusal for part in ("sync is running", "already have been applied", "shep undo"))
            assert "running" in cli("sync", code=75).err
            assert cli("sync", "--quiet", code=75)[1:] == (b"", "")
        finally:
            hold.release()
        assert running.wait(30) == 0
    assert cli.server_flags()["first"] == {"\\Seen"}


def test_a_refused_row_is_parked_with_its_reason_and_later_rows_go_through(cli):
    refused, later = cli.receive("refused", "later")
    cli.world.mailbox.set_rights("Archive", "lr")
    group = cli.json("archive", refused)["group"]
    cli("trash", later)

    assert "permission denied" in cli("sync", "--quiet", code=1).err.lower()
    [row] = cli.rows()
    assert (row["state"], row["message"]) == ("failed", refused)
    assert "permission denied" in cli("queue", "list").out.lower()
    assert {subject: each["pending"] for subject, each in cli.listed().items()} == {"refused": False}
    assert cli.server.subjects("Trash") == ["later"]
    assert cli.json("status")["accounts"][0]["failed"] == 1
    cli("sync")

    assert cli.json("queue", "keep", group) == {"count": 1}
    assert list(cli.listed("--folder", "archive")) == ["refused"]
    cli.world.mailbox.set_rights("Archive", None)
    assert cli.json("queue", "retry", row["id"]) == {"count": 1}
    cli("sync")
    assert (cli.rows(), cli.server.subjects("Archive")) == ([], ["refused"])


def test_another_clients_changes_arrive_and_its_deleted_mail_survives_a_purge(cli):
    read, moved, _, _, ours = cli.receive("read", "moved", "expunged", "theirs", "ours")
    uids = {message.subject: message.uid for message in cli.server.messages("INBOX")}
    cli.server.store("INBOX", uids["read"], "+FLAGS", "\\Seen")
    cli.server.create("Plans")
    cli.server.move("INBOX", uids["moved"], "Plans")
    cli.server.expunge("INBOX", uids["expunged"])
    cli.server.store("INBOX", uids["theirs"], "+FLAGS", "\\Deleted")
    cli("purge", ours, "--yes")
    cli("sync")

    assert cli.json("show", read)["flags"] == ["seen"]
    assert cli.json("show", moved)["folder"] == "Plans"
    assert cli.server_flags() == {"read": {"\\Seen"}, "theirs": {"\\Deleted"}}
    assert "expunged" in cli.listed("is:gone")
    assert cli.json("restore", "--query", "subject:expunged")["count"] == 1
    cli("sync")
    assert cli.server.subjects("INBOX") == ["expunged", "read"]


@pytest.mark.parametrize("lost", ["mail", "index.sqlite*"])
def test_losing_the_maildir_or_the_database_neither_deletes_nor_uploads(cli, lost):
    cli.receive("one", "two")
    before = cli.server.snapshot()
    data = Path(cli.json("config", "get", "data_dir")["value"])
    cli.world.reopen()
    for path in list(data.glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    cli("sync")
    assert cli.server.snapshot() == before
    assert [cli.json("show", each["id"])["text"] for each in cli.listed().values()] == ["Hello.", "Hello."]
    assert len(list(data.glob("mail/*/*/cur/*"))) == 2


def test_each_common_failure_gets_one_clear_message_and_its_exit_code(cli):
    [name] = [account["name"] for account in cli.json("account", "list")["accounts"]]
    good = cli.config.read_text()

    def failure(code, **changes):
        for key, value in changes.items():
            cli("config", "set", f"accounts.{name}.{key}", value)
        told = cli.process("sync", code=code)
        cli.config.write_text(good)
        assert (told.out, told.err.count("\n")) == ("", 1)
        return told.err.lower()

    assert "login" in failure(77, password_command="echo wrong")
    assert "certificate" in failure(78, **{"imap.port": cli.world.mailbox.backend.tls_port, "imap.security": "tls"})
    cli.world.relay.down = True
    assert "127.0.0.1" in failure(75)
    assert "no message 999" in cli.process("show", 999, code=1).err
    cli.config.write_text(good.replace("address", "adress"))
    assert all(part in cli.process("list", code=78).err for part in (str(cli.config), "adress", "address"))
    cli.config.write_text(good)


def test_watch_reports_new_mail_and_ends_cleanly_on_sigterm(cli):
    with cli.start("sync", "--watch") as watching:
        try:
            assert b"up to date" in watching.stdout.readline()
            cli.server.append("INBOX", make_message("news"))
            assert b"1 new" in watching.stdout.readline()
        finally:
            watching.send_signal(signal.SIGTERM)
        assert watching.wait(30) == 0
    assert list(cli.listed()) == ["news"]
