import pytest


@pytest.fixture
def home(make_world):
    """A local account that can send, whose mail stays in the outbox."""
    world = make_world("local", smtp=True)
    world.configure({"compose.undo_seconds": 3600})
    world.sync()
    return world
