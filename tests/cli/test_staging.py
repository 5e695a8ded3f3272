import shlex

import pytest

from tests.cli import reference
from tests.cli.driver import PROGRAM, finish
from tests.support.messages import make_message


def test_staging_names_its_group_and_its_row_and_says_how_to_undo(cli):
    one, two = cli.receive("one", "two")
    assert cli.json("mark", "read", one) == {"group": "g1", "count": 1, "row": "q1"}
    assert cli.json("tag", "--add", "work", "-", stdin=f"\ufeff{one}\r\n{two}\r\n") == {"group": "g2", "count": 2}
    assert "`shep undo g3`" in cli("junk", two).out
    assert cli.json("archive", "-", stdin="") == {"group": None, "count": 0}
    row = cli.rows()[-1]
    assert row == {
        "id": "q4",
        "group": "g3",
        "kind": "move",
        "state": "waiting",
        "account": row["account"],
        "folder": "INBOX",
        "target": "Junk",
        "message": two,
        "event": None,
        "from": {"name": "Ada Lovelace", "address": "ada@example.org"},
        "subject": "two",
        "created_at": row["created_at"],
        "error": "behind q3",
        "draft": None,
        "not_before": None,
    }
    assert (cli.listed()["one"]["tags"], cli.listed()["one"]["pending"]) == (["work"], True)


def test_a_bad_request_is_refused_before_anything_changes(cli):
    [one] = cli.receive("one")
    for code, words in (
        (2, ("trash",)),
        (2, ("trash", "--query", " ")),
        (2, ("trash", one, "--query", "one")),
        (2, ("trash", "abc")),
        (2, ("purge", one)),
        (2, ("tag", "--add", "two\nlines", one)),
        (2, ("trash", one, "--account", "nobody")),
        (2, ("trash", one, "--key", "")),
        (1, ("trash", one, 999)),
        (1, ("move", "--to", "Nowhere", one)),
        (1, ("mark", "read", one, "--folder", "archive")),
        (1, ("save", "--folder", "inbox", "no-such-file")),
    ):
        assert cli(*words, code=code).err.startswith("shep: ")
    assert cli.rows() == []


def test_a_query_that_moves_covers_only_the_inbox_unless_told_otherwise(cli):
    [archived] = cli.receive("plan old", folder="Archive")
    [new] = cli.receive("plan new")

    def covered(*words):
        return sorted(cli.json(*words, "--dry-run")["messages"])

    for verb in (("trash",), ("purge",), ("move", "--to", "Junk"), ("place", "--in", "Junk")):
        assert covered(*verb, "--query", "plan") == [new]
        assert covered(*verb, "--query", "plan folder:archive") == [archived]
        assert covered(*verb, "--query", "plan", "--folder", "archive") == [archived]
        assert covered(*verb, "--query", "plan", "--all-folders") == [archived, new]
    assert covered("mark", "read", "--query", "plan") == [archived, new]
    assert cli.rows() == []


def test_a_key_returns_the_first_result_even_after_the_sync(cli):
    cli.server.create("Old")
    cli.server.create("Doomed")
    one, two = cli.receive("one", "two")
    requests = [
        ("archive", one, "--folder", "inbox", "--key", "a"),
        ("purge", two, "--yes", "--key", "b"),
        ("folder", "rename", "Old", "New", "--key", "c"),
        ("folder", "delete", "Doomed", "--yes", "--key", "d"),
    ]
    first = [cli.json(*words) for words in requests]
    cli("sync")
    assert [cli.json(*words) for words in requests] == first
    assert "already used" in cli("trash", one, "--key", "a", code=1).err
    assert cli.rows() == []


def test_a_held_group_folds_to_a_line_can_be_inspected_and_runs_once_approved(cli):
    cli.receive(*(f"mail {number}" for number in range(21)))
    group = cli.json("archive", "--query", "mail", "--hold")["group"]
    [line] = cli("queue", "list").out.splitlines()
    assert all(part in line for part in (group, "21 held"))
    assert len(cli("queue", "list", group).out.splitlines()) == len(cli.rows()) == 21
    assert cli("queue", "list", "--folder", "trash").out == ""
    cli("sync")
    assert cli("count").out == "21\n"

    assert [cli.json("queue", verb, group)["count"] for verb in ("approve", "pause")] == [21, 21]
    cli("sync")
    assert cli.server.subjects("Archive") == []
    cli("queue", "resume", group)
    assert len(cli.json("sync", "--dry-run")["accounts"][0]["would_apply"]) == 21
    assert "would apply 21 rows" in cli("sync", "--dry-run").out
    assert cli.server.subjects("Archive") == []
    assert cli.json("sync")["accounts"][0]["applied"] == 21
    assert len(cli.server.subjects("Archive")) == 21


def test_undo_and_redo_work_after_a_sync(cli):
    [one] = cli.receive("one")
    group = cli.json("trash", one)["group"]
    cli("sync")
    assert cli.json("undo") == {"group": "g2", "count": 1, "of": group, "skipped": {}, "waiting": 0, "draft": None}
    cli("sync")
    assert cli.server.subjects("INBOX") == ["one"]
    assert "Redid" in cli("redo", group).out
    cli("sync")
    assert cli.server.subjects("Trash") == ["one"]
    assert [each["label"] for each in cli.json("history")["groups"]] == [
        "Trash 1 message",
        "Undo g1: Trash 1 message",
        "Trash 1 message",
    ]
    assert "undone" in cli("history").out.splitlines()[-1]


def test_undo_at_a_terminal_leaves_a_scripts_decision_alone(cli):
    by_hand, scripted = cli.receive("by hand", "scripted")
    assert finish(cli.terminal("archive", by_hand)) == 0
    cli("archive", scripted)
    assert finish(cli.terminal("undo")) == 0
    assert list(cli.listed()) == ["by hand"]


def test_a_purge_takes_only_the_mail_that_was_counted_in_the_question(cli):
    cli.receive("spam 1", "spam 2")
    child = cli.terminal("purge", "--query", "spam")
    child.expect_exact("Delete 2 messages for good?")
    cli.receive("spam 3")
    child.sendline("y")
    assert finish(child) == 0
    cli("sync")
    assert cli.server.subjects("INBOX") == ["spam 3"]


def test_a_folder_delete_spares_mail_that_was_not_counted_in_the_question(cli):
    cli.server.create("Old")
    cli.receive("counted", folder="Old")
    assert "1 message (1 unread)" in cli("folder", "delete", "old", code=2).err
    child = cli.terminal("folder", "delete", "old")
    child.expect_exact("[y/N]")
    cli.receive("late", folder="Old")
    child.sendline("y")
    assert finish(child) == 0
    cli("sync", code=1)
    assert cli.server.subjects("Old") == ["counted", "late"]


def test_folders_change_at_once_and_whole_membership_is_one_decision(cli):
    [one] = cli.receive("one")
    for name in ("A", "B"):
        cli("folder", "create", name)
    assert cli.json("place", "--in", "A", "--in", "B", one)["count"] == 1
    cli("folder", "rename", "B", "C")
    folders = {each["path"]: (each["total"], each["pending"]) for each in cli.json("folder", "list")["folders"]}
    assert [folders[path] for path in ("INBOX", "A", "C")] == [(0, False), (1, True), (1, True)]
    cli("sync")
    assert [cli.server.subjects(path) for path in ("INBOX", "A", "C")] == [[], ["one"], ["one"]]
    assert "--folder" in cli("trash", one, code=2).err
    cli("copy", "--to", "inbox", "--folder", "A", one)
    cli("folder", "delete", "C", "--yes")
    cli("sync")
    assert (cli.server.subjects("INBOX"), "C" in cli.server.folders()) == (["one"], False)


def test_snoozed_mail_leaves_the_inbox_until_it_is_unsnoozed(cli):
    [one] = cli.receive("one")
    assert "shep folder create Snoozed" in cli("snooze", "--until", "2h", one, code=1).err
    cli("folder", "create", "Snoozed")
    cli("snooze", "--until", "2h", one)
    cli("sync")
    assert cli.server.subjects("Snoozed") == ["one"]
    assert cli.listed("is:snoozed")["one"]["snoozed_until"]
    cli("unsnooze", "--query", "one")
    cli("sync")
    assert cli.server.subjects("INBOX") == ["one"]


def test_mail_moves_between_accounts_and_account_narrows_a_command(cli, make_world):
    other = make_world("pymap")
    mailbox = other.mailbox
    cli(
        *("account", "add", mailbox.user, "--name", "second", "--password-command", f"echo {mailbox.password}"),
        *("--imap-host", mailbox.host, "--imap-port", mailbox.port, "--security", "none"),
    )
    one, two = cli.receive("one", "two")
    first = cli.json("show", one)["account"]
    cli("move", "--to", "archive", "--to-account", "second", one)
    cli("sync")
    cli("sync")
    assert (cli.server.subjects("INBOX"), other.server.subjects("Archive")) == (["two"], ["one"])

    assert "--account" in cli("save", "--folder", "inbox", stdin=make_message("x"), code=2).err
    assert "not in second" in cli("trash", two, "--account", "second", code=1).err
    cli("mark", "read", two)
    cli("mark", "flagged", "--query", "one", "--account", "second")
    cli("undo", "--account", first)
    assert [row["account"] for row in cli.rows()] == ["second"]
    assert cli.rows("--account", first) == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda raw: b"\xef\xbb\xbf" + raw.replace(b"\r\n", b"\n"),
        lambda raw: raw.decode().encode("utf-16"),
        lambda raw: b"From ada@example.org Mon Mar  2 09:30:00 2026\n" + raw,
    ],
)
def test_a_message_as_people_save_it_reaches_the_server_as_a_clean_one(cli, saved):
    raw = make_message("Notes")
    cli("sync")
    cli("save", "--folder", "inbox", stdin=saved(raw))
    cli("sync")
    assert [message.raw for message in cli.server.messages("INBOX")] == [raw]


def test_a_header_wrapped_in_colour_codes_is_refused_rather_than_lost(cli):
    cli("sync")
    coloured = make_message("Notes").replace(b"Subject: Notes", b"\x1b[1mSubject: Notes\x1b[0m")
    assert "Line 3 of the message has terminal colour" in cli("save", "--folder", "inbox", stdin=coloured, code=2).err


def test_the_filter_in_the_manual_files_new_mail_within_the_same_sync(cli, tmp_path):
    manual = (reference.PAGE.parent / "scripting.md").read_text()
    (tmp_path / "filter").write_text(
        f'shep() {{ {shlex.join(PROGRAM)} "$@"; }}\n' + manual.partition("#!/bin/sh\n")[2].partition("```")[0]
    )
    cli.server.create("Lists")
    cli.receive("old", sender="boss@example.org")
    cli("config", "set", "sync.new_mail_hook", f"sh {shlex.quote(str(tmp_path / 'filter'))}")
    cli.server.append("INBOX", make_message("news", headers={"List-Id": "<announce.example.org>"}))
    cli.server.append("INBOX", make_message("urgent", sender="boss@example.org"))
    assert cli("sync", "--quiet")[1:] == (b"", "")
    assert (cli.server_flags(), cli.server.subjects("Lists")) == ({"old": set(), "urgent": {"\\Flagged"}}, ["news"])
