"""The help's columns and pages."""

import re

import pytest

from shep_tui.keys.registry import COMMANDS
from shep_tui.widgets.cells import width_of
from shep_tui.widgets.key_sheet import KeyLine, lay_out
from tests.tui.driver import configure, fill, running


@pytest.mark.parametrize("brief", [True, False])
@pytest.mark.parametrize(("width", "height"), [(20, 4), (38, 9), (78, 23), (114, 29), (194, 44)])
def test_every_entry_is_shown_once_within_the_room(width, height, brief):
    sections = {f"S{size}": [KeyLine(["k"], f"e{size}.{n};") for n in range(size)] for size in (13, 1, 40, 8, 22, 9)}
    pages = lay_out(sections, width, height, brief=brief).pages
    assert all(len(page) <= height and all(width_of(row) <= width for row in page) for page in pages)
    shown = re.findall(r"e[\d.]+;", "".join(text for page in pages for row in page for text, _ in row))
    assert sorted(shown) == sorted(entry.title for entries in sections.values() for entry in entries)


async def test_a_small_terminal_has_the_keys_at_a_glance_and_everything_in_full(world):
    fill(world, 1)
    configure(world, '[keys]\n"f5" = "archive"')
    async with running(world.config_path) as app:
        await app.press("?")
        assert all(re.search(each, app.text) for each in ("F5 +Archive", "r +Reply", "/ +Search", "Q +Quit"))
        assert "In the composer" not in app.text
        await app.press("tab")
        seen = ""
        for _ in range(int(re.search(r"Keys 1/(\d+)", app.hints)[1])):
            seen += app.text
            await app.type("space")
        assert [each.name for each in COMMANDS.values() if "mail" in each.screens and each.title not in seen] == []
        assert "Keys 1/" in app.hints
        await app.press("/", "+archive", "enter")
    assert world.subjects("archive") == ["Note 000"]
