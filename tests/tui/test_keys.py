"""The registry, remapping and the presets."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shep_tui.keys.keymap import Keymap
from shep_tui.keys.registry import COMMANDS, SCREENS
from shep_tui.launch import run
from store.accounts.config import load, parse
from store.errors import BadConfig
from store.mail.compose.letter import Letter
from store.reader.drafts import DraftReader
from tests.tui import key_table
from tests.tui.driver import configure, fill, listed, notes, running


def keymap(text):
    return Keymap(parse(text, Path("config.toml")))


def test_the_table_in_the_docs_is_the_registry():
    assert key_table.PAGE.read_text("utf-8") == key_table.page(), "Run `python -m tests.tui.key_table`."


def test_the_examples_in_the_docs_are_accepted():
    examples = re.findall(r"```toml\n(.*?)```", key_table.PAGE.read_text("utf-8"), re.DOTALL)
    assert keymap("".join(examples)).bindings["mail"]["f7",] == ("pipe-patches git am",)


def test_a_binding_of_several_keys_takes_its_first_key_from_the_defaults():
    bound = keymap('[keys]\n", a" = "archive"').bindings["mail"]
    assert bound[",", "a"] == ("archive",) and (",",) not in bound


def test_no_two_commands_have_the_same_default_key():
    keys = [
        (screen, key) for command in COMMANDS.values() for screen in command.on.split() for key in command.keys.split()
    ]
    assert len(keys) == len(set(keys))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[keys]\n"g i" = "go inbox"\ng = "go"', 'clashes with "g", which runs go'),
        ('[keys]\nE = "archive"\n"shift+e" = "trash"', 'clashes with "E"'),
        ('[keys]\nTab = "archive"\n"ctrl+i" = "trash"', 'clashes with "Tab"'),
        ('[app]\nkeymap = "gmail"\n[keys]\ng = "go"', 'clashes with "g"'),
        ('[keys]\ne = "archvie"', "Did you mean archive?"),
        ('[keys]\ne = "archive trash"', "For several commands"),
        ('[keys]\narchive = "e"', "The key goes on the left"),
        ('[keys]\n"hyper+e" = "archive"', "is not a key"),
        ('[keys]\ny = "send"', "is typed as text in the composer"),
        ('[keys]\nf5 = ["send", "archive"]', "commands of different screens"),
        ('[keys]\n"p x" = "undo"\np = "pause"', 'clashes with "p", which runs pause'),
        ('[app]\ntheme = "drak"', "There is no theme 'drak'"),
    ],
)
def test_a_mistake_is_refused_before_the_screen_opens(tmp_path, settings, message, monkeypatch):
    monkeypatch.setattr("gc.disable", lambda: None)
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
        assert (tmp_path / "ids").read_text() == f"{world.entry(app.cursor).id}\n"
        await app.press("g", "a")
        assert app.subjects == ["Note 000", "Note 001"]
        assert ["★" in line for line in app.lines[2:4]] == [True, False]
        await app.press("?", "G")
        assert re.search("W +flag, archive", app.text)


async def test_the_palette_runs_commands_and_a_chosen_theme_is_kept(world):
    fill(world, 1)
    async with running(world.config_path) as app:
        await app.press(":", "+junk", "enter", ":", "+theme", "enter", "+light", "enter")
        assert not app.app.current_theme.dark
    assert listed(world.store, "junk") == ["Note 000"]
    assert load(world.config_path).app.theme == "light"


async def test_every_command_of_a_screen_does_something_there(sending_world):
    fill(sending_world, 1)
    ways_in = {"mail": [], "composer": ["c"], "outbox": ["O"], "activity": ["A"], "dialog": ["m"]}
    ways_in |= {"calendar": ["#"], "event-form": [":", "+event-add", "enter"]}
    ways_in["set-up"] = [":", "+add-account", "enter"]
    assert ways_in.keys() == SCREENS.keys() - {"review"}  # Its commands only name the keys of its answers.
    async with running(sending_world.config_path) as app:
        for screen, keys in ways_in.items():
            await app.type(*keys)
            names = [name for name, command in COMMANDS.items() if screen in command.screens]
            assert {*SCREENS[screen].borrows.split()} <= {*names}
            assert [name for name in names if not app.app.screen.handler(name)] == []
            await app.back_to_mail("escape")


async def test_a_burst_of_keys_runs_in_order_across_screens(sending_world):
    world = sending_world
    fill(world, 5)
    world.configure({"compose.undo_seconds": 3600})
    async with running(world.config_path) as app:
        await app.press(
            *("m", "+junk", "enter"),  # A picker.
            *("x", "x", "d", "y"),  # A review.
            *("r", "+dad", "ctrl+l", "+in 2 days", "enter"),  # The composer, and a dialog over it.
            *("O", "enter", "+sad ", "escape", "q"),  # The Outbox, and the composer over it.
            *("A", "2", "?", "q", ":", "+back", "enter"),  # Activity, its help and its palette.
            *("/", "+004", "enter", "s", "escape", "home", "a"),
        )
        assert app.subjects == ["Note 004"]
    folders = [listed(world.store, name) for name in ("junk", "trash", "archive")]
    assert (folders, listed(world.store, query="is:flagged")) == ([notes([0]), notes([1, 2]), notes([3])], notes([4]))
    reader = DraftReader(world.store)
    assert [reader.get(info.id).letter.body[:8] for info in reader.list()] == ["sad dad\n"]


async def test_the_other_screens_follow_the_keymap_and_have_help_and_a_palette(sending_world):
    world = sending_world
    fill(world, 1)
    world.configure({"compose.undo_seconds": 3600})
    configure(world, '[app]\nkeymap = "gmail"\n[keys]\n"ctrl+x s" = ["markdown", "send"]\n"ctrl+s" = "none"')
    async with running(world.config_path) as app:
        await app.do("r", "+zeal?", "ctrl+s", "+!", see="zeal?!")
        await app.back_to_mail("ctrl+x", "s")
        await app.do("O", see="z Take back")
        await app.do("?", see=lambda: re.search("z +Take back", app.text))
        await app.do("?", ":", "+take", "enter", see="Drafts on this device")
        await app.do("o", see="zeal?!")
        assert "Markdown" in app.lines[0]
        await app.do("ctrl+p", see="Commands")
        await app.do("+save and close", "enter", see="Drafts on this device")
        await app.back_to_mail("u")
    assert world.activity.outbox() == []


def test_little_is_imported_before_the_first_paint():
    code = "import sys, shep_tui.launch, shep_tui.screens.mail.screen; print(*sys.modules)"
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


async def test_text_typed_after_undoing_a_send_goes_into_the_draft(sending_world):
    world = sending_world
    fill(world, 2)
    world.configure({"compose.undo_seconds": 3600})
    async with running(world.config_path) as app:
        await app.press("r", "+text", "ctrl+s", "u", "+hard day ", "escape")
        assert app.subjects == notes([0, 1])
    reader = DraftReader(world.store)
    assert [reader.get(info.id).letter.body[:13] for info in reader.list()] == ["hard day text"]


async def test_a_burst_in_the_outbox_acts_on_one_draft_after_another(world):
    for subject in "abc":
        world.drafts.create(None, Letter(subject=subject))
    async with running(world.config_path) as app:
        await app.press("O", "d", "y", "d", "y")
        assert "There is no draft" not in app.text
    assert len(DraftReader(world.store).list()) == 1


async def test_a_tag_may_be_typed_as_in_a_binding(world):
    fill(world, 1)
    async with running(world.config_path) as app:
        await app.press("t", "++todo", "enter")
        assert "#todo" in app.text
