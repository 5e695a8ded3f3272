"""Noticing changes to the config file."""

import pytest

from store.accounts.config import load
from store.accounts.editing import patch
from store.accounts.following import ConfigFollower
from store.errors import BadConfig

ACCOUNT = '[accounts.work]\naddress = "ana@example.org"\nimap = { host = "localhost" }\n'


@pytest.fixture
def path(tmp_path):
    (tmp_path / "config.toml").write_text(ACCOUNT)
    return tmp_path / "config.toml"


def news(follower):
    return [config for _ in range(3) if (config := follower.changed())]


def test_a_change_is_news_once_even_if_it_came_before_the_first_look(path):
    config = load(path)
    changed = patch(path, {"app.theme": "light"})
    assert news(ConfigFollower(config)) == [changed]


def test_a_comment_and_a_file_that_is_empty_while_it_is_saved_are_no_news(path):
    follower = ConfigFollower(load(path))
    path.write_text("")
    assert follower.changed() is None
    path.write_text(f"# Mine\n{ACCOUNT}")
    assert news(follower) == []


@pytest.mark.parametrize(("text", "problem"), [("[app", "not valid TOML"), (None, "is gone")])
def test_a_broken_file_is_reported_once_and_its_repair_is_news(path, text, problem):
    follower = ConfigFollower(config := load(path))
    path.write_text(text) if text else path.unlink()
    with pytest.raises(BadConfig, match=problem):
        news(follower)
    assert news(follower) == []
    path.write_text(ACCOUNT)
    assert news(follower) == [config]
