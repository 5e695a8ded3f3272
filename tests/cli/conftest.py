import pytest

from tests.cli.driver import Cli


@pytest.fixture
def cli(world):
    return Cli(world.config_path, world)
