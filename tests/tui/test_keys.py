"""The registry, remapping and the presets."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shep_tui.app import run
from shep_tui.keymap import Keymap
from shep_tui.registry import BORROWED, commands
from store.accounts.config import load, parse
from store.errors import BadConfig
from tests.tui import key_table
from tests.tui.compose.screens import window
from tests.tui.driver import configure, fill, listed, running


def keymap(text):
    return Keymap(parse(text, Path("config.toml")))


def test_the_table_in_the_docs_is_the_registry():
    assert key_table.PAGE.read_text("utf-8") == key_table.page(), "Run `python -m tests.tui.key_table`."


def test_the_examples_in_the_docs_are_accepted():
    examples = re.findall(r"```toml\n(.*?)```", key_table.PAGE.read_text("utf-8"), re.DOTALL)
    assert keymap("".join(examples)).mail["B",] == ("| git am",)


def test_no_two_commands_have_the_same_default_key():
    keys = [(command.places[0], key) for command in commands().values() for key in command.keys]
    assert len(keys) == len(set(keys))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[keys]\n"g i" = "go inbox"', 'clashes with "g", which runs go'),
        ('[keys]\nE = "archive"\n"shift+e" = "trash"', 'clashes with "E"'),
        ('[keys]\nTab = "archive"\n"ctrl+i" = "trash"', 'clashes with "Tab"'),
        ('[app]\nkeymap = "gmail"\n[keys]\ng = "go"', 'clashes with "g"'),
        ('[keys]\ne = "archvie"', "Did you mean archive?"),
        ('[keys]\ne = "archive trash"', "For several commands"),
        ('[keys]\narchive = "e"', "The key goes on the left"),
        ('[keys]\n"hyper+e" = "archive"', "is not a key"),
        ('[keys]\ny = "send"', "is typed as text in the composer"),
        ('[keys]\nf5 = ["send", "archive"]', "commands of different screens"),
        ('[keys]\n"p x" = "undo"', 'clashes with "p", which runs pause'),
        ('[app]\ntheme = "drak"', "There is no theme 'drak'"),
    ],
)
def test_a_mistake_is_refused_before_the_screen_opens(tmp_path, settings, message, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("os.environ", dict(os.environ))
    path = tmp_path / "config.toml"
    path.write_text(f'data_dir = "data"\n{settings}')
    with pytest.raises(BadConfig, match=re.escape(message)):
        run(path)


async def test_keys_can_run_sequences_and_shell_commands_and_the_help_follows(world, tmp_path):
    fill(world, 4)
    configure(
        world,
        f"""[app]\nkeymap = "gmail"\n[keys]\nW = ["flag", "archive"]\nY = "approve"\nd = "none"
        "ctrl+k" = "! cat > {tmp_path}/ids; echo kept" """,
    )
    async with running(world.config_path) as app:
        assert "e Archive" in app.text
        await app.press("d", "x", "W", "n")
        assert len(app.subjects) == 4
        await app.press("W", "Y", "Y", "e", "ctrl+k")
        assert "kept" in app.text
        assert (tmp_path / "ids").read_text() == f"{app.session.listing.current.id}\n"
        await app.press("g", "a")
        assert [(row.subject, row.flagged) for row in app.session.listing.rows] == [
            ("Note 000", True),
            ("Note 001", False),
        ]
        await app.press("?", "G")
        assert re.search("W +flag, archive", app.text)


async def test_the_palette_runs_commands_and_a_chosen_theme_is_kept(world):
    fill(world, 1)
    async with running(world.config_path) as app:
        await app.press(":", "+junk", "enter", ":", "+theme", "enter", "+light", "enter")
        assert not app.app.current_theme.dark
    assert listed(world.store, "junk") == ["Note 000"]
    assert load(world.config_path).app.theme == "light"


def test_every_command_of_a_screen_has_an_action_there():
    from shep_tui.activity.screen import ActivityScreen
    from shep_tui.compose.composer import ComposerScreen
    from shep_tui.compose.outbox import OutboxScreen
    from shep_tui.screens.dialogs import Dialog
    from shep_tui.setup.screen import SetupScreen

    screens = (ActivityScreen, ComposerScreen, OutboxScreen, SetupScreen, Dialog)
    assert {screen.PLACE for screen in screens} == BORROWED.keys() - {"mail", "review"}
    for screen in screens:
        names = [name for name, command in commands().items() if screen.PLACE in command.places]
        assert {*BORROWED[screen.PLACE].split()} <= {*names}
        assert [name for name in names if not hasattr(screen, f"action_{name.replace('-', '_')}")] == []


async def test_the_other_screens_follow_the_keymap_and_have_help_and_a_palette(sending_world):
    world = sending_world
    fill(world, 1)
    world.configure({"compose.undo_seconds": 3600})
    configure(world, '[app]\nkeymap = "gmail"\n[keys]\n"ctrl+x s" = ["markdown", "send"]\n"ctrl+s" = "none"')
    async with window(world.config_path) as app:
        await app.do("r", "+zeal?", "ctrl+s", "+!", see="zeal?!")
        await app.back_to_mail("ctrl+x", "s")
        await app.do("O", see="z Take back")
        await app.do("?", see="Take back as a draft")
        await app.do("+take", "enter", see="Drafts on this device")
        await app.do("o", see="zeal?!")
        assert "Markdown ─" in app.text
        await app.do("ctrl+p", see="Commands")
        await app.do("+save and close", "enter", see=lambda: app.in_front == "OutboxScreen")
        await app.back_to_mail("u")
    assert world.activity.outbox() == []


def test_little_is_imported_before_the_first_paint():
    code = "import sys, shep_tui.app, shep_tui.application, shep_tui.registry as r; r.commands(); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "textual.app" in loaded
    heavy = {
        "pygments",
        "markdown_it",
        "imapclient",
        "aiosmtplib",
        "selectolax",
        "keyring",
        "textual.widgets._text_area",
    }
    assert not loaded & heavy
