import pytest


@pytest.fixture
def sending_world(make_world):
    return make_world(smtp=True)
