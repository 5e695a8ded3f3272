"""The composer on a real pseudo-terminal, with the background sync running."""

import os
import re
import signal
import sys

from store.producer.editor import recover
from store.reader.drafts import DraftReader
from store.terms import Origin
from tests.support.terminal import Terminal
from tests.support.world import eventually

SEND, EDITOR, QUIT = "\x13", "\x0f", "\x11"
EDIT = """
import pathlib, sys
file = pathlib.Path(sys.argv[1])
text = file.read_text()
if "Oops" in text:
    file.write_text(text.replace("Oops", "Subject: Mended").replace("Subject: \\n", ""))
else:
    file.write_text("Oops\\n" + text + "From the editor, " + input("Editor asks: "))
"""


def bodies(world):
    reader = DraftReader(world.store)
    return [reader.get(info.id).letter.body for info in reader.list()]


def test_quitting_inside_the_undo_window_still_sends_once(world):
    world.configure({"compose.undo_seconds": 2})
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Lunch")
        terminal.send("r", "a sad dad", SEND, "q")
        assert terminal.wait_for_exit() == 0
    eventually(lambda: world.smtp.delivered and not world.states())
    ((_, recipients, data),) = world.smtp.delivered
    assert recipients == ["ada@example.org"]
    assert b"\r\n\r\na sad dad\r\n" in data
    assert (world.on_server(), world.on_server("sent"), world.on_server("drafts")) == (["Lunch"], ["Re: Lunch"], [])


def test_a_kill_while_typing_leaves_the_draft(world):
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Lunch")
        terminal.send("r", "Half a thought")
        terminal.wait_for(lambda text: "Half a thought" in text and "Draft saved" in text)
        eventually(lambda: bodies(world)[0].startswith("Half a thought"))
        terminal.kill()
    assert [body[:14] for body in bodies(world)] == ["Half a thought"]


def test_an_editor_gets_the_terminal_and_its_text_outlives_a_bad_header_and_quitting(world, tmp_path):
    (tmp_path / "edit.py").write_text(EDIT)
    world.configure({"compose.editor": "external"})
    with Terminal.app(world.config_path, env={"VISUAL": f"{sys.executable} {tmp_path / 'edit.py'}"}) as terminal:
        terminal.wait_for("Lunch")
        terminal.send("c")
        terminal.wait_for("Editor asks:")
        terminal.send("hello", "enter")
        terminal.wait_for("The headers cannot be read")
        terminal.send("e")
        terminal.wait_for(lambda text: "Mended" in text and "Draft saved" in text)
        terminal.send("\t" * 4, "\x05", " again", QUIT)
        assert terminal.wait_for_exit() == 0
    assert bodies(world) == ["From the editor, hello again"]
    assert list((world.store.config.data_dir / "editing").iterdir()) == []


def test_text_left_in_the_editor_by_a_crash_joins_its_draft_but_a_live_editor_is_left_alone(world, tmp_path):
    (tmp_path / "edit.sh").write_text('echo "Rescued" >> "$1"; echo "Editing now"; read line')
    with Terminal.app(world.config_path, env={"VISUAL": f"sh {tmp_path / 'edit.sh'}"}) as crashing:
        crashing.wait_for("Lunch")
        crashing.send("r", "Begun here", EDITOR)
        crashing.wait_for("Editing now")
        eventually(lambda: bodies(world))
        (note,) = (world.store.config.data_dir / "editing").glob("*.note")
        assert (recover(world.store, Origin.SCRIPT), note.exists()) == ([], True)
        os.killpg(crashing.process.pid, signal.SIGKILL)
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("left in your editor is now a draft")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    reader = DraftReader(world.store)
    (draft,) = (reader.get(info.id) for info in reader.list())
    assert re.fullmatch("Begun here\n.*> Shall we\\?\nRescued\n", draft.letter.body, re.DOTALL)
    assert (draft.answers, bool(draft.letter.in_reply_to)) == (world.entry("Lunch").id, True)
    assert list(note.parent.iterdir()) == []
