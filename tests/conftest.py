import inspect
import os
import time
from contextlib import ExitStack
from functools import cache

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.dav.servers import Radicale, Xandikos
from tests.support.providers import imitate
from tests.support.real.cyrus_dav import CyrusDav
from tests.support.smtp_server import SmtpServer
from tests.support.world import World

DAV_SERVERS = {"radicale": Radicale, "xandikos": Xandikos, "real-cyrus": CyrusDav}
LOCAL_ADDRESS = "ana@example.org"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks each test that names one of REAL_SERVERS in its parameters or its body, for `-m real_server`."""
    body = cache(lambda function: inspect.getsource(function).partition("def ")[2])
    for item in items:
        if "real-" in item.name or '"real-' in body(item.function):
            item.add_marker("real_server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A test that needs a real server and lacks the mark would never run in CI."""
    report = yield
    if report.skipped and "SHEP_REAL_SERVERS" in str(report.longrepr) and not item.get_closest_marker("real_server"):
        report.outcome, report.longrepr = "failed", "This test needs @pytest.mark.real_server."
    return report


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the user's own config, mail or keyring, or looks anything up on the network."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("XDG_", "SHEP_CONFIG"))]:
        monkeypatch.delenv(name)
    for name in ("PYTHONDONTWRITEBYTECODE", "VISUAL", "EDITOR", "NO_COLOR", "GNUPGHOME", "GPG_TTY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("SHEP_AUTOCONFIG_URLS", "")
    monkeypatch.setenv("SHEP_DNS_SERVER", "")
    return home


@pytest.fixture(scope="session")
def imap_server():
    """Starts each kind of server once, when it is first asked for."""
    running = {}
    with ExitStack() as stack:

        def get(kind):
            if kind not in running:
                running[kind] = stack.enter_context(imitate(kind))
            return running[kind]

        yield get


@pytest.fixture
def make_world(imap_server, tmp_path_factory):
    """`make_world(kind, smtp=False, settings="")`, where `kind` is "local", or a key of PROVIDERS or REAL_SERVERS.

    `settings` is TOML for the account. When the test ends, each world's store gets the doctor's check, and every
    command that was sent to its servers is checked against the IMAP grammar.
    """
    with ExitStack() as stack:

        def new_mailbox(kind):
            mailbox = stack.enter_context(imap_server(kind).new_user())
            stack.callback(check_grammar, mailbox.relay)
            return mailbox

        def check_grammar(relay):
            assert relay.malformed == []

        def make(kind="pymap", smtp=False, settings=""):
            world = World(tmp_path_factory.mktemp("world"))
            world.new_mailbox = lambda kind=kind: new_mailbox(kind)
            if kind == "local":
                stack.callback(world.close)
                sender = stack.enter_context(SmtpServer(user=LOCAL_ADDRESS, password="secret")) if smtp else None
                world.add_local_account("work", sender)
                return world
            mailbox = world.new_mailbox()
            sender = stack.enter_context(SmtpServer(user=mailbox.user, password=mailbox.password)) if smtp else None
            world.add_account("work", mailbox, sender, settings)
            stack.callback(world.close)
            return world

        yield make


@pytest.fixture(scope="session")
def dav_server():
    """Starts each kind of calendar server once, when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(DAV_SERVERS[kind]()))


@pytest.fixture
def make_calendar_world(make_world, dav_server):
    """`make_calendar_world(kind, mail="local", smtp=True, settings="")`, where `kind` is a key of DAV_SERVERS.

    The rest is as for `make_world`. The world's `dav` is a DavAccount with the address of the account "work".
    """
    with ExitStack() as stack:

        def make(kind, mail="local", smtp=True, settings=""):
            server = dav_server(kind)
            world = make_world(mail, smtp)
            address = world.mailbox.user if world.mailbox else LOCAL_ADDRESS
            world.add_calendar(stack.enter_context(server.new_user(address)), settings)
            return world

        yield make


@pytest.fixture
def world(make_world):
    return make_world("pymap")


@pytest.fixture
def dovecot_world(make_world):
    return make_world("dovecot")


@pytest.fixture
def local_world(make_world):
    world = make_world("local")
    world.sync()
    return world


@pytest.fixture
def pass_time(monkeypatch):
    """`pass_time(seconds)` moves the system's clock."""
    real, shift = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + shift[0])
    return lambda seconds: shift.insert(0, shift[0] + seconds)


@pytest.fixture
def intercept(monkeypatch):
    """`intercept(mailbox, "APPEND", change)`: `change(run, command)` gives the reply; `run` gives the true one."""

    def start(mailbox, name, change):
        honest = mailbox.provider.misbehave

        def misbehave(link, command):
            if command.name != name:
                return honest(link, command)
            return change(lambda command: honest(link, command), command)

        monkeypatch.setattr(mailbox.provider, "misbehave", misbehave)
        return lambda: monkeypatch.setattr(mailbox.provider, "misbehave", honest)

    return start
