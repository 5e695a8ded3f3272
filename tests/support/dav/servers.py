"""Radicale and Xandikos, each in a process of its own, handing out empty accounts on loopback."""

import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.dav.account import DavAccount
from tests.support.imap_servers import HOST, Server
from tests.support.real.system import free_port
from tests.support.smtp_server import SmtpServer

# The shell's input closes however the tests die, and it then takes the server along.
SUPERVISOR = '("$@" & echo $! > pid; wait $!; : > ended) & read -r _; kill -9 "$(cat pid)"; wait'


class DavServer(Server):
    """Subclasses give `_start` and `_add_user(login, address)`, which returns a DavAccount."""

    schedules = False
    mailed = ()

    def identity(self, login):
        """For a server that leaves the login to a proxy: the headers with which that names the user."""
        return {}

    @contextmanager
    def new_user(self, address):
        """An account with an empty calendar called Personal, and an empty address book."""
        with self._add_user(f"user{next(self._numbers)}", address) as account:
            try:
                yield account
            finally:
                self._retire(account)

    def _retire(self, account):
        pass

    def _capture_mail(self, stack):
        sink = stack.enter_context(SmtpServer(security="none", user=None))
        self.mailed = sink.delivered
        return sink.port

    def _prepare(self, stack):
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dav-")))
        self.port = free_port()

    def _serve(self, stack, *arguments):
        log = self.root / "server.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                ["/bin/sh", "-c", SUPERVISOR, "sh", sys.executable, "-m", *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self.root,
            )
        stack.callback(process.communicate)
        deadline = time.monotonic() + 120
        while not (self.root / "ended").exists() and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, self.port)):
                return
            time.sleep(0.02)
        raise RuntimeError(f"The server did not start: {log.read_text()[-2000:]}")


class Radicale(DavServer):
    SETTINGS = """
[server]
hosts = {host}:{port}
[auth]
type = htpasswd
htpasswd_filename = {root}/passwords
htpasswd_encryption = plain
delay = 0
[storage]
filesystem_folder = {root}/data
[logging]
level = warning
"""

    def _start(self, stack):
        self._prepare(stack)
        (self.root / "passwords").touch()
        (self.root / "config").write_text(self.SETTINGS.format(host=HOST, port=self.port, root=self.root))
        self._serve(stack, "radicale", "--config", "config")

    def _add_user(self, login, address):
        password = secrets.token_hex(8)
        with (self.root / "passwords").open("a") as passwords:
            passwords.write(f"{login}:{password}\n")
        account = DavAccount(self, login, password, address, f"/{login}/", f"/{login}/contacts/")
        account.make_calendar("Personal")
        kind = "<d:resourcetype><d:collection/><a:addressbook/></d:resourcetype>"
        account.xml("MKCOL", account.address_book, "d:mkcol", f"<d:set><d:prop>{kind}</d:prop></d:set>")
        return account


class Xandikos(DavServer):
    """It mails attendees and organisers itself. It takes no password without TLS, so the relay checks that."""

    schedules = True

    def _start(self, stack):
        self._prepare(stack)
        options = {
            "directory": "data",
            "state-dir": "state",
            "listen-address": HOST,
            "port": self.port,
            "trust-x-remote-user-from": HOST,
            "imip-send": "smtp",
            "smtp-host": HOST,
            "smtp-port": self._capture_mail(stack),
            "smtp-from": "calendar@dav.test",
        }
        given = [f"--{name}={value}" for name, value in options.items()]
        self._serve(stack, "xandikos", "multi-user", "--defaults", "--no-detect-systemd", *given)

    def identity(self, login):
        return {"X-Remote-User": login}

    def _add_user(self, login, address):
        home, address_book = f"/{login}/calendars/", f"/{login}/contacts/addressbook/"
        account = DavAccount(self, login, secrets.token_hex(8), address, home, address_book)
        account.set_address(f"/{login}/", address)
        account.set_properties(f"{home}calendar/", "<d:displayname>Personal</d:displayname>")
        return account

    def _retire(self, account):
        """Otherwise a later test's mail for this address would be filed here, and not sent."""
        account.set_address(f"/{account.login}/", f"{account.login}@dav.test")
