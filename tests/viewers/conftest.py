import pytest

from tests.support.viewers import Machine


@pytest.fixture
def machine(tmp_path_factory, monkeypatch):
    return Machine(tmp_path_factory.mktemp("machine"), monkeypatch)
