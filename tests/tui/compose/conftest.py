import pytest


@pytest.fixture
def world(make_world):
    world = make_world(smtp=True)
    world.deliver("Lunch", body="Shall we?\n", sender="Ada Lovelace <ada@example.org>", to=world.mailbox.user)
    world.sync()
    return world
