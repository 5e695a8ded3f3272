import time

import pytest

from tests.support.events import Person


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    """`zone(name)` sets the local time zone, which is UTC until then."""

    def use(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    use("UTC")
    yield use
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def person(make_calendar_world):
    """`person(kind)`, who has synced once."""

    def make(kind="radicale", **options):
        made = Person(make_calendar_world(kind, **options))
        made("sync")
        return made

    return make


@pytest.fixture
def alone(make_world):
    """A person with no server but for sending."""
    return Person(make_world("local", smtp=True))
