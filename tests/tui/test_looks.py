"""What the main screens say, as text. `pytest --snapshot-update` records a wanted change."""

import re
import time

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.tui.driver import configure, fill, letter, running

SEEN = ["\\Seen"]
SCREENS = {
    "list": ((80, 24), "j s"),
    "reader": ((80, 24), "enter"),
    "review": ((80, 24), "x x D"),
    "picker": ((80, 24), "m +ar"),
    "search": ((80, 24), "S +bench"),
    "help": ((80, 24), "?"),
    "empty": ((80, 24), "g +junk enter"),
    "wide": ((160, 30), "j"),
}


class Text(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


@pytest.fixture
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("name", SCREENS)
async def test_screen(world, snapshot, in_utc, name):
    world.add_account("home", home := world.new_mailbox())
    configure(world, '[searches]\nFlagged = "is:flagged"')
    grace, ana = "Grace Hopper <grace@example.org>", "Ana Roux <ana@example.org>"
    answer = "> Is Friday good for the bench?\n\nYes, and the agenda is at https://example.org/agenda."
    world.server.append("INBOX", letter("Bench time", 50, sender=grace, message_id="a@x"), SEEN)
    world.server.append("Sent", letter("Re: Bench time", 51, sender=ana, message_id="b@x", references=["a@x"]), SEEN)
    world.server.append("INBOX", letter("Re: Bench time", 52, sender=grace, references=["a@x", "b@x"], body=answer))
    world.server.append("INBOX", letter("来週の打ち合わせについて", 40, sender="山田 花子 <h@example.org>"), ["work"])
    home.client().append("INBOX", letter("A subject that is much too long to fit on a narrow screen", 30), SEEN)
    world.sync()
    size, keys = SCREENS[name]
    async with running(world.config_path, size=size) as app:
        await app.press(*keys.split())
        assert re.sub(r"Synced \d\d:\d\d", "Synced 09:30", app.text) + "\n" == snapshot(extension_class=Text)


async def test_a_dialog_that_is_used_again_is_never_painted_with_its_last_size_or_text(world):
    fill(world, 3)
    async with running(world.config_path) as app:
        for keys in (["D"], ["z", "enter"], ["m"], ["N"], ["g"], ["x", "x", "d"]):
            await app.press(*keys[:-1])
            frames = app.record()
            await app.press(keys[-1])
            assert set(frames) == {frames[0], app.text}, "\n".join(dict.fromkeys(frames))
            await app.press("escape")


async def test_a_very_short_terminal_shows_what_is_typed_and_what_can_be_picked(world):
    fill(world, 1)
    async with running(world.config_path, size=(40, 10)) as app:
        await app.do("m", see="Archive")
        await app.do("escape", "r", "+hello", see="hello")


async def test_the_search_field_covers_no_count(world):
    fill(world, 12)
    async with running(world.config_path) as app:
        await app.press("/")
        assert "Search in" in app.lines[0]
        assert "unread" not in app.lines[0].replace("is:unread", "")
