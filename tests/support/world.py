"""A user's machine and their mail server, for tests."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import count
from pathlib import Path

from store.accounts.config import load
from store.accounts.editing import patch
from store.disk.store import Store
from store.owner import doctor
from store.owner.opening import Opener
from store.owner.sync import sync
from store.producer.history import History
from store.producer.producer import Target
from store.producer.recovery import Recovery
from store.producer.sending import Sending
from store.reader.activity import Activity
from store.reader.reader import Reader
from store.terms import Scope
from tests.support.local import ROLES, MaildirClient
from tests.support.messages import DATE, make_message
from tests.support.staging import Staging


def eventually(condition, seconds=20):
    """Waits for something that another thread or process brings about, and returns it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def _smtp_setting(smtp):
    server = smtp.settings()
    return (
        f'smtp = {{ host = "{server.host}", port = {server.port}, security = "{server.security}", '
        f'ca_file = "{server.ca_file}" }}'
    )


class World:
    """The first account is "work": `mailbox` is its account on the server, and `server` another client of that."""

    def __init__(self, root):
        self.root = root
        self.config_path = root / "config.toml"
        self.data_dir = root / "data"
        self.state_dir = root / "state"
        self.config_path.write_text(
            f'data_dir = "{self.data_dir}"\nstate_dir = "{self.state_dir}"\n\n[sync]\nnotify = false\n'
        )
        self.mailbox = self.smtp = self.dav = self._store = None
        self._minutes = count()
        self._other_installs = ExitStack()

    def add_account(self, name, mailbox, smtp=None, settings=""):
        lines = [
            f"[accounts.{name}]",
            f'address = "{mailbox.user}"',
            'name = "Ana Roux"',
            f"password_command = {json.dumps('echo ' + shlex.quote(mailbox.password))}",
            f'imap = {{ host = "{mailbox.host}", port = {mailbox.port}, security = "none" }}',
        ]
        lines += [_smtp_setting(smtp)] if smtp else []
        with self.config_path.open("a") as config:
            config.write("\n" + "\n".join([*lines, settings]) + "\n")
        if self.mailbox is None:
            self.mailbox, self.smtp = mailbox, smtp
            self.server, self.relay, self.roles = mailbox.client(), mailbox.relay, mailbox.roles
        self.reopen()

    def add_local_account(self, name, smtp=None):
        """Returns another program's way to its maildirs, which is also `server` if this is the first account."""
        lines = [f"[accounts.{name}]"]
        if smtp:
            lines += [f'address = "{smtp.user}"', f'password_command = "echo {smtp.password}"', _smtp_setting(smtp)]
        with self.config_path.open("a") as config:
            config.write("\n" + "\n".join(lines) + "\n")
        self.reopen()
        client = MaildirClient(self.data_dir / "mail" / name)
        if not hasattr(self, "server"):
            self.server, self.roles, self.smtp = client, ROLES, smtp
        return client

    def add_calendar(self, dav, settings=""):
        """Gives the account that was added last a calendar server. `dav` is also another client of that."""
        lines = [] if self.mailbox or self.smtp else [f'address = "{dav.address}"']
        lines += [f'caldav = {{ url = "{dav.url}", login = "{dav.login}", password_command = "echo {dav.password}" }}']
        with self.config_path.open("a") as config:
            config.write("\n".join([*lines, settings]) + "\n")
        self.dav = dav
        self.reopen()

    def second_install(self):
        """Shep on another machine, not yet synced, with the accounts and settings that this one has now.

        Both reach a server through the same relay. It is checked and closed with this one.
        """
        other = World(Path(tempfile.mkdtemp(prefix="install-", dir=self.root.parent)))
        other.config_path.write_text(self.config_path.read_text())
        other.configure({"data_dir": str(other.data_dir), "state_dir": str(other.state_dir)})
        for shared in ("mailbox", "smtp", "server", "relay", "roles", "dav", "_minutes"):
            setattr(other, shared, getattr(self, shared, None))
        self._other_installs.callback(other.close)
        return other

    def configure(self, changes):
        """Dotted keys to values."""
        patch(self.config_path, changes)
        self.reopen()

    def reopen(self):
        if self._store:
            self._store.db.close()
        self._store = None

    def close(self):
        with self._other_installs:
            if self._store is None and not (self.data_dir / "index.sqlite").exists():
                return
            try:
                assert doctor.check(self.store) == []
            finally:
                self.reopen()

    @property
    def store(self):
        self._store = self._store or Store(load(self.config_path))
        return self._store

    reader = property(lambda self: Reader(self.store))
    activity = property(lambda self: Activity(self.store))
    producer = property(lambda self: Staging(self.store, "script"))
    folder_producer = property(lambda self: Staging(self.store, "script"))
    history = property(lambda self: History(self.store, "script"))
    recovery = property(lambda self: Recovery(self.store, "script"))
    drafts = property(lambda self: Sending(self.store, "script"))

    def deliver(self, *subjects, folder="INBOX", flags=(), **fields):
        """Puts mail on the server, each a minute newer than the last. `folder` may be a role."""
        for subject in subjects:
            dated = {"date": DATE + timedelta(minutes=next(self._minutes)), **fields}
            self.server.append(self.roles.get(folder, folder), make_message(subject, **dated), flags)

    def sync(self, expect=0, **options):
        """Syncs in this process, and returns the first account's report. `expect` is its exit code, or None."""
        report = sync(self.store, **options)[0]
        assert expect in (None, report.exit_code), report
        return report

    def shep(self, *arguments, expect=0, input=None, env=None):
        """Runs the real command. `input` is text or bytes; the output is text."""
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input or b"",
            capture_output=True,
            env={**self.environment, **(env or {})},
            timeout=120,
        )
        result.stdout, result.stderr = result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace")
        assert "Traceback" not in result.stderr, result.stderr
        assert expect in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
        return result

    command = (sys.executable, "-m", "shep_cli")

    @property
    def environment(self):
        return {**os.environ, "SHEP_CONFIG": str(self.config_path)}

    def folder(self, name, account=None):
        return self.reader.folders().one(name, account)

    def entries(self, folder="inbox", account=None):
        return self.reader.page(self.reader.scope(folder=folder, account=account), None)

    def subjects(self, folder="inbox", account=None):
        """What the view shows there, sorted."""
        return sorted(entry.subject for entry in self.entries(folder, account))

    def search(self, query):
        return [entry.subject for entry in self.reader.page(Scope(query), None)]

    def entry(self, subject):
        """The one message with this subject, wherever it is."""
        everywhere = Scope(folders=tuple(self.reader.folders().by_id))
        (entry,) = [entry for entry in self.reader.page(everywhere, None) if entry.subject == subject]
        return entry

    def open(self, subject):
        """The message's bytes, which are downloaded first if need be."""
        with closing(Opener(self.store)) as opener:
            opener.download([message := self.entry(subject).id])
        return self.reader.raw(message)

    def targets(self, *subjects, folder=None):
        return [Target(self.entry(subject).id, folder and self.folder(folder).id) for subject in subjects]

    def on_server(self, folder="inbox"):
        """The subjects that the other client sees there, sorted."""
        return self.server.subjects(self.roles.get(folder, folder))

    def server_message(self, subject, folder="inbox"):
        messages = self.server.messages(self.roles.get(folder, folder))
        (message,) = [each for each in messages if each.subject == subject and "\\Deleted" not in each.flags]
        return message

    def states(self):
        return [row.state for row in self.activity.rows()]

    def assert_agrees(self):
        """The view, the maildirs and the server hold the same bytes with the same system flags."""
        for folder in self.reader.folders().shown("work"):
            theirs = sorted(
                (message.raw, sorted(flag for flag in message.flags if flag.startswith("\\")))
                for message in self.server.messages(folder.path)
                if "\\Deleted" not in message.flags
            )
            ours = sorted(
                (self.reader.raw(entry.id)[:], sorted(flag for flag in entry.flags.split() if flag.startswith("\\")))
                for entry in self.reader.page(Scope(folders=(folder.id,)), None)
            )
            assert ours == theirs, folder.path
            directory = self.store.db.value("SELECT directory FROM folder WHERE id = ?", folder.id)
            on_disk = sorted(path.read_bytes() for path in (self.data_dir / "mail/work" / directory / "cur").iterdir())
            assert on_disk == [raw for raw, _ in theirs], folder.path
        assert sorted(folder.path for folder in self.reader.folders().shown("work")) == sorted(self.server.folders())
