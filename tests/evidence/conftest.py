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
