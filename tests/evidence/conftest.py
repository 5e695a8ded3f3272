import time

import pytest


@pytest.fixture
def world(make_world):
    """Dovecot, with "one" and "two" in the inbox."""
    world = make_world("dovecot", smtp=True)
    world.deliver("one", "two")
    world.sync()
    return world


@pytest.fixture
def home(world):
    """A second account, "home". `home.archive` is the id of its Archive folder, and `home.server` another client."""
    mailbox = world.new_mailbox()
    world.add_account("home", mailbox)
    world.sync()
    mailbox.server, mailbox.archive = mailbox.client(), world.folder("Archive", "home").id
    return mailbox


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
