"""The registry, remapping and the presets."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shep_tui.app import run
from shep_tui.keymap import Keymap
from shep_tui.registry import commands
from store.accounts.config import load, parse
from store.errors import BadConfig
from tests.tui import key_table
from tests.tui.driver import configure, fill, listed, running


def keymap(text):
    return Keymap(parse(text, Path("config.toml")))


def test_the_table_in_the_docs_is_the_registry():
    assert key_table.PAGE.read_text("utf-8") == key_table.page(), "Run `python -m tests.tui.key_table`."


def test_the_examples_in_the_docs_are_accepted():
    examples = re.findall(r"```toml\n(.*?)```", key_table.PAGE.read_text("utf-8"), re.DOTALL)
    assert keymap("".join(examples)).mail["B",] == ("| git am",)


def test_no_two_commands_have_the_same_default_key():
    keys = [(command.in_review, key) for command in commands().values() for key in command.keys]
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
