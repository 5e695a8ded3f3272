"""Mail of which only the headers are here."""

import pytest

from tests.tui.driver import letter, running


@pytest.fixture
def listed(world):
    world.server.append("INBOX", letter("Plans", body="Swordfish for lunch.\n"))
    world.configure({"accounts.work.body_max_kb": 0})
    world.sync()
    return world


async def test_it_is_marked_a_search_says_so_and_opening_it_downloads_it(listed):
    async with running(listed.config_path) as app:
        assert "○" in app.lines[2]
        await app.do("/", "+swordfish", see="Only the headers of 1 message are here")
        await app.press("escape")
        await app.do("enter", see="Swordfish for lunch.")
        await app.press("q")
        assert "○" not in app.lines[2] and not listed.entry("Plans").unread


async def test_offline_it_says_so_stays_unread_and_a_replys_text_runs_no_commands(listed):
    listed.relay.down = True
    async with running(listed.config_path) as app:
        await app.do("enter", see="is not downloaded yet")
        await app.do("r", "+add", see="Cannot open the composer")
        await app.settle()
        assert listed.entry("Plans").unread and listed.states() == []
