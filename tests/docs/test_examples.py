"""Runs the `sh` blocks of README.md and docs/*.md, as they are written, against servers on loopback."""

import os
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pexpect
import pytest

from shep_cli import registry
from store.accounts.config import config_path
from tests.cli import reference
from tests.cli.driver import Cli, finish
from tests.cli.repositories import git, make_series
from tests.support.events import ics, message_with, people, stamp
from tests.support.importing import maildir_with
from tests.support.messages import make_message
from tests.support.rules import rule, set_rules

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Lines that start like this install something, or need root or a service manager.
SKIPPED = ("python3 -m venv ", "apt-get ", "sudo ", ".venv/bin/python ", "systemctl ", "journalctl ", "launchctl ")
# These open the app or look up a real domain, so they are only parsed.
PARSED = (
    "shep",
    "shep account add ana@example.org",
    "shep open thread.mbox",
    "shep account add ana@example.org --from-maildir ~/Mail/work",
)
OPENS_EDITOR = re.compile(r"shep (compose|reply|forward) (?!.*--body)")


class Block(NamedTuple):
    name: str
    text: str

    def commands(self):
        """A script is one command. In any other block, each line is."""
        lines = (re.sub(r"(^|\s+)# .*", "", line) for line in self.text.splitlines())
        return (
            [self.text]
            if self.text.startswith("#!")
            else [line for line in lines if line and not line.startswith(SKIPPED)]
        )


BLOCKS = [
    Block(f"{page.stem}-{number}", text)
    for page in PAGES
    for number, text in enumerate(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


class Machine:
    """A home with Shep's default paths, one synced account, and what the examples take for granted."""

    def __init__(self, world, home):
        self.world, self.home, self.cli = world, home, Cli(world.config_path, world)
        world.data_dir = home / ".local/share/shep"
        world.configure({"data_dir": str(world.data_dir)})
        config_path().parent.mkdir(parents=True)
        config_path().symlink_to(world.config_path)
        self.install("shep", f'PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.join(world.command)} "$@"')
        self.install("sa-learn", "cat >>learned")
        self.install("editor", 'echo Hello >>"$1"')
        self.environment = {**os.environ, "PATH": f"{home}/.local/bin:{os.environ['PATH']}", "EDITOR": "editor"}
        self.folder, self.stdin = home, ""
        (home / "usage.png").write_bytes(b"\x89PNG")
        (home / "report.eml").write_bytes(make_message("Report", sender=world.mailbox.user, to="bo@example.org"))

    def install(self, name, script):
        program = self.home / ".local/bin" / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)

    def prepare(self, text):
        """Brings about the mail, groups and files that a block names."""
        world = self.world
        world.deliver("Invoice", sender="billing@example.org")
        world.deliver("Plans", sender="boss@example.org")
        world.deliver("News", headers={"List-Id": "<announce.example.org>"}, date=datetime(2020, 1, 1, tzinfo=UTC))
        if "shep rsvp" in text:
            world.deliver(*(f"Mail {number}" for number in range(4, 41)))
            for sequence in (0, 1):
                world.sync()
                lines = *people(world.mailbox.user), "RRULE:FREQ=DAILY", f"SEQUENCE:{sequence}"
                invitation = ics(*lines, method="REQUEST", start=stamp(-21), end=stamp(-21, 10))
                world.server.append("INBOX", message_with(invitation, f"Meeting {sequence}"))
        elif " 41" in text:
            world.deliver(*(f"Mail {number}" for number in range(4, 41)))
            world.sync()
            _, self.folder, patches = make_series(self.home, "--thread")
            world.server.append("INBOX", patches[0].read_bytes().partition(b"\n")[2].replace(b"\n", b"\r\n"))
            for name in ("usage.png", "report.eml"):
                shutil.copy(self.home / name, self.folder)
            git(self.folder, "config", "user.name", "Ana")
            git(self.folder, "config", "user.email", "ana@example.org")
        world.sync()
        world.deliver("Offer", folder="junk")
        world.server.create("Lists")
        world.sync()
        if "shep rsvp" in text:  # The mail is 41 and 42, and its event e7.
            for number in range(1, 7):
                self.cli("event", "add", f"Event {number}", "--start", "today")
        elif " e7" in text:
            for number in range(1, 8):
                self.cli("event", "add", f"Event {number}", "--start", "yesterday 9am", "--repeat", "daily")
        if "shep rules" in text:
            set_rules(world, rule("list:announce.example.org", "mark read", "move Lists"))
        if "g7" in text:
            for number in range(1, 9 if "g8" in text else 7):
                self.cli("tag", "--add", f"tag{number}", "--query", "Plans" if number == 8 else "News")
        if "queue resolve" in text:  # As after a restore.
            world.reopen()
            shutil.rmtree(world.state_dir)
            self.cli("sync", code=1)
        if "/backup/shep/ " in text:
            shutil.copytree(world.data_dir, self.home / "backup/shep")
        if 'example.org"' in text:
            world.add_account('"example.org"', world.new_mailbox())
        if "--from-mbsync" in text:
            old = world.new_mailbox()
            login = f'User {old.user}\nPassCmd "echo {old.password}"\n'
            (self.home / ".mbsyncrc").write_text(
                f"IMAPAccount old\nHost {old.host}\nPort {old.port}\nTLSType None\n{login}"
            )
        if "shep import" in text:
            maildir_with(self.home / "Mail", {"INBOX": ["Kept"]})
            (self.home / "old.mbox").write_bytes(b"From a@b Thu Jan  1 00:00:00 1970\n" + make_message("Old"))
        if "notmuch dump" in text:
            (self.home / ".notmuch-config").write_text(f"[database]\npath={self.home}/Mail\n")
            self.run("notmuch new")
        if text.startswith("#!"):  # The new-mail hook.
            self.environment |= {"SHEP_ACCOUNT": "work", "SHEP_FIRST_DOWNLOAD": "0"}
            self.stdin = self.cli("list", "--format", "ids").out
        world.reopen()

    def run(self, command):
        """Fails unless every program in the command exits 0."""
        command = command.replace("/home/ana", str(self.home)).replace("/backup/", f"{self.home}/backup/")
        shell = ["bash", "-e", "-o", "pipefail", "-c", command]
        if OPENS_EDITOR.match(command):
            child = pexpect.spawn(shell[0], shell[1:], cwd=self.folder, env=self.environment, encoding="utf-8")
            child.expect_exact("[s]end")
            child.sendline("s")
            assert finish(child) == 0, f"{command}\n{child.before}"
        else:
            done = subprocess.run(
                shell,
                cwd=self.folder,
                env=self.environment,
                input=self.stdin,
                capture_output=True,
                text=True,
                timeout=60,
            )
            assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.commands()], ids=lambda block: block.name)
def test_an_example_runs(block, make_world, private_home):
    for program in ("git", "jq", "notmuch", "rsync", "sqlite3"):
        if f"{program} " in block.text and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    machine = Machine(make_world(smtp=True), private_home)
    machine.prepare(block.text)
    for command in block.commands():
        if command in PARSED:
            with mock.patch.object(registry.Command, "invoke") as invoked:
                machine.cli(*shlex.split(command)[1:])
            invoked.assert_called_once()
        else:
            machine.run(command)


def test_each_exception_is_still_needed():
    lines = [line for block in BLOCKS for line in block.text.splitlines()]
    assert [start for start in SKIPPED if not any(line.startswith(start) for line in lines)] == []
    assert set(PARSED) <= {command for block in BLOCKS for command in block.commands()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_and_options_that_the_text_names_exist(page):
    known = {words: {name for each in command.params for name in each.opts} for words, command in reference.commands()}
    for mention in re.findall(r"`shep\s+([a-z][^`]*)`", page.read_text()):
        words = tuple(mention.split())
        fitting = [options for name, options in known.items() if name[: len(words)] == words[: len(name)]]
        assert fitting or words[0].startswith("mailto:"), mention
        assert {word for word in words if word.startswith("--")} <= {"--help"}.union(*fitting), mention
