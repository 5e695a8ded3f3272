import base64
import json
import re
import subprocess
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

from wcwidth import wcswidth

from tests.cli.driver import PROGRAM, finish
from tests.cli.repositories import git, make_series
from tests.support.messages import DATE, make_message

UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
HOSTILE = "[bold]a\x1b]0;title\x07\x1b[31m\x9b2J\u202eb$(touch pwned)"


def with_files(subject, files, body="See https://example.org/plan.\n", sender="Ada <ada@example.org>"):
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Cc"] = sender, "Me <me@example.com>", "cy@example.org"
    message["Subject"], message["Date"], message["Message-ID"] = subject, DATE, "<files@example.org>"
    message.set_content(body)
    for name, data in files.items():
        message.add_attachment(data, "application", "pdf", filename=name)
    return message.as_bytes()


def test_list_and_show_have_the_promised_json_and_mark_nothing(cli):
    raw = with_files("Plan", {"plan.pdf": b"\x00\x01"})
    number = cli.receive_raw(raw)
    [listed] = cli.json("list")["messages"]
    assert listed == {
        "to": [{"name": "Me", "address": "me@example.com"}],
        "cc": [{"name": "", "address": "cy@example.org"}],
        "list": None,
        "parent": None,
        "copies": [],
        "id": number,
        "account": cli.json("status")["accounts"][0]["name"],
        "folder": "INBOX",
        "date": "2026-03-02T09:30:00Z",
        "from": {"name": "Ada", "address": "ada@example.org"},
        "subject": "Plan",
        "message_id": "files@example.org",
        "thread": listed["thread"],
        "tags": [],
        "pending": False,
        "flags": [],
        "has_attachment": True,
        "size": len(raw),
        "downloaded": True,
        "snoozed_until": None,
    }
    assert cli.json("show", number) == listed | {
        "to": [{"name": "Me", "address": "me@example.com"}],
        "cc": [{"name": "", "address": "cy@example.org"}],
        "text": "See https://example.org/plan.",
        "attachments": [{"name": "plan.pdf", "type": "application/pdf", "size": 2}],
        "links": ["https://example.org/plan"],
        "invitation": None,
        "crypto": None,
        "crypto_note": None,
    }
    assert "Attachment 1: plan.pdf (application/pdf, 2 B)\n\nSee https" in cli("show", number).out
    assert "MIME-Version: 1.0\n" in cli("show", number, "--headers").out
    assert cli("show", number, "--raw").data == raw
    assert Path(cli("list", "--format", "paths").out.strip()).read_bytes() == raw
    assert cli("links", number).out == "1  https://example.org/plan\n"
    assert (cli.rows(), cli("count", "is:unread").out) == ([], "1\n")


def test_a_query_searches_all_but_trash_and_junk_and_may_start_with_a_dash(cli):
    for folder in ("Archive", "Trash"):
        cli.server.append(folder, make_message(f"plan {folder}"))
    plan, _, _ = cli.receive("plan inbox", "other", "third")
    cli("mark", "read", plan)
    assert sorted(cli.listed("plan")) == ["plan Archive", "plan inbox"]
    assert list(cli.listed("plan", "-is:read", "-has:attachment")) == ["plan Archive"]
    assert list(cli.listed("plan", "--folder", "trash")) == ["plan Trash"]
    page = cli.json("list", "--limit", 2)
    assert (len(page["messages"]), page["total"], cli.json("count")) == (2, 3, {"count": 3, "unsearched": 0})
    assert "--limit 0" in cli("list", "--limit", 2).err
    assert len(cli("list", "--format", "ids").out.split()) == 3
    assert "--limit" in cli("list", "--limt", 2, code=2).err
    assert "^" in cli("list", "(plan", code=2).err


def test_a_thread_lists_as_one_row_and_shows_oldest_first_across_folders(cli):
    cli.server.append("Sent", make_message("Hi", message_id="a@x"))
    [answer] = cli.receive("Re: Hi", references=["a@x"], date=DATE + timedelta(hours=1))
    assert [each["thread_size"] for each in cli.json("list", "--threads")["messages"]] == [2]
    assert [each["subject"] for each in cli.json("show", answer, "--thread")["messages"]] == ["Hi", "Re: Hi"]


def test_html_is_chosen_on_request(cli):
    message = EmailMessage(SMTP)
    message["Subject"] = "Both"
    message.set_content("plain words")
    message.add_alternative("<p>rich <a href='https://example.org/true'>words</a></p>", subtype="html")
    number = cli.receive_raw(message.as_bytes())
    assert cli.json("show", number)["text"] == "plain words"
    assert "[1] https://example.org/true" in cli("show", number, "--html").out


def test_attachments_are_saved_inside_the_folder_and_overwrite_nothing(cli, tmp_path):
    number = cli.receive_raw(with_files("Files", {"../../a.pdf": b"\x00one", "b.pdf": b"two"}))
    assert [each["size"] for each in cli.json("attachment", "list", number)["attachments"]] == [4, 3]
    saved = cli.json("attachment", "save", number, "--to", tmp_path / "out")["saved"]
    saved += cli.json("attachment", "save", number, "b.pdf", "--to", tmp_path / "out")["saved"]
    assert sorted(map(Path, saved)) == sorted((tmp_path / "out").iterdir())
    assert [Path(path).read_bytes() for path in saved] == [b"\x00one", b"two", b"two"]
    assert cli("attachment", "save", number, 1, "--to", "-").data == b"\x00one"
    assert "Name one" in cli("attachment", "open", number, code=2).err


def test_text_from_mail_and_servers_reaches_neither_the_terminal_nor_a_shell(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = "x\x9b\u202e[bold]$(touch pwned)"
    cli.server.create(folder)
    encoded = "=?utf-8?q?" + "".join(f"={byte:02X}" for byte in HOSTILE.encode()) + "?="
    raw = with_files("SUBJECT", {"FILE": b"x"}, body=HOSTILE, sender="NAME <ada@example.org>")
    number = cli.receive_raw(re.sub(rb"SUBJECT|FILE|NAME", encoded.encode(), raw))
    told = [cli("move", "--to", "x[bold]$(touch pwned)", number), cli("move", "--to", HOSTILE, number, code=1)]
    for words in (
        ("list", "is:unread"),
        ("show", number),
        ("show", number, "--headers"),
        ("attachment", "list", number),
        ("attachment", "save", number),
        ("folder", "list"),
        ("queue", "list"),
        ("history",),
        ("pipe", number, "--command", "cat >/dev/null"),
    ):
        told += cli(*words), cli(*words, "--json")
    assert [result for result in told if UNSAFE.search(result.out + result.err)] == []
    assert "Subject: [bold]a2Jb$(touch pwned)\n" in cli("show", number).out
    assert not (tmp_path / "pwned").exists()

    child = cli.terminal("export", number)
    assert finish(child) == 0
    assert "Subject:" in child.before
    assert not UNSAFE.search(child.before.replace("\r\n", "\n"))


def test_wide_characters_keep_the_columns_aligned(cli):
    for name in ("山田太郎", "Zoë 👩‍🎨", "Bo", "長い名前" * 8, "e\u0301e\u0301 ❤️"):
        cli.server.append("INBOX", make_message("SUBJECT", sender=f"{name} <a@example.org>"))
    cli("sync")
    lines = cli("list").out.splitlines()
    assert len(lines) == 5
    assert len({wcswidth(line) for line in lines}) == 1


def test_an_exported_series_applies_with_git_am_whatever_its_dates(cli, tmp_path):
    source, clone, patches = make_series(tmp_path, "--thread", "--cover-letter")
    for age, patch in enumerate(patches):  # The last patch claims to be the oldest.
        date = datetime.strftime(DATE - timedelta(hours=age), "Date: %a, %d %b %Y %H:%M:%S +0000")
        text = re.sub(r"(?m)^Date: .*", date, patch.read_text().partition("\n")[2], count=1)
        number = cli.receive_raw(text.replace("\n", "\r\n").encode())
    mbox = cli("export", number, "--thread", "--patches").data
    assert base64.b64decode(cli.json("export", number, "--thread", "--patches")["mbox_base64"], validate=True) == mbox
    git(clone, "am", stdin=mbox)
    assert git(clone, "log", "--format=%T %B") == git(source, "log", "--format=%T %B")


def test_pipe_runs_a_command_for_each_message_and_stops_at_a_failure(cli):
    first, second = cli.receive("one", "two", body="words\n")
    assert cli.json("pipe", first, second, "--text", "-c", 'echo "$SHEP_ID $(cat)"')["results"] == [
        {"id": number, "output": f"{number} words\n"} for number in (first, second)
    ]
    assert f"message {first}, with exit code 3" in cli("pipe", first, second, "-c", "exit 3", code=1).err


def test_a_closed_pipe_and_an_ascii_locale_are_no_error(cli):
    [number] = cli.receive("Zoë 山田", body="line\n" * 30_000)
    with cli.start("show", str(number)) as showing:
        showing.stdout.close()
        assert (showing.stderr.read(), showing.wait()) == (b"", 0)
    ascii_only = cli.env(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert "Zo? ??" in cli.process("list", env=ascii_only).out
    assert json.loads(cli.process("list", "--json", env=ascii_only).out)["messages"][0]["subject"] == "Zoë 山田"
    assert "not valid text" in cli("tag", "--add", "x", "--query", "x", "--key", "\udcff", code=2).err


def test_output_that_cannot_be_written_fails_the_run(cli, tmp_path):
    [number] = cli.receive("one")
    (tmp_path / "read-only").touch()
    with (tmp_path / "read-only").open("rb") as unwritable:
        done = subprocess.run(
            [*PROGRAM, "export", str(number)], stdout=unwritable, stderr=subprocess.PIPE, env=cli.env(), text=True
        )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
