"""The real app, with its background sync, on a pseudo-terminal."""

import re
import signal
import subprocess

from store.reader.activity import Activity
from tests.support.terminal import Terminal
from tests.support.world import eventually
from tests.tui.driver import configure, fill, letter, listed, notes, write_lock


def delivered(world):
    """Waits for the detached sync to end."""
    eventually(
        lambda: str(world.config_path) not in subprocess.check_output(["ps", "-axww", "-o", "command"], text=True)
    )
    assert world.states() == []


def test_holding_down_archive_and_quitting_at_once_loses_none(world):
    fill(world, 230)
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Note 000")
        terminal.send("a" * 200, "q")
        assert terminal.wait_for_exit() == 0
    assert listed(world.store, "archive") == notes(range(200))
    delivered(world)
    assert sorted(world.server.subjects("INBOX")) == notes(range(200, 230))


def test_killing_the_app_in_a_review_leaves_nothing_and_spares_another_apps_review(world):
    fill(world, 5)
    with Terminal.app(world.config_path) as first, Terminal.app(world.config_path) as second:
        for terminal, keys, question in ((first, "*D", "Delete 5 messages"), (second, "xxa", "Archive 2 messages?")):
            terminal.wait_for("Note 000")
            terminal.send(keys)
            terminal.wait_for(question)
        first.kill()
        assert Activity(world.store).rows() == Activity(world.store).history() == []
        second.send("y", "q")
        assert second.wait_for_exit() == 0
    delivered(world)
    assert sorted(world.server.subjects("INBOX")) == notes(range(2, 5))


def test_a_held_write_lock_delays_no_key_and_a_closed_terminal_still_saves(world):
    fill(world, 12)
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Note 000")
        with write_lock(world.store):
            for keys, shown in (
                ("x" * 10 + "d", "Trash 10"),
                ("y", " 2 messages"),
                ("u", "12 messages"),
                ("a", "11 mes"),
            ):
                terminal.send(keys)
                terminal.wait_for(shown)
            terminal.process.kill(signal.SIGHUP)
            terminal.wait_for("Saving your last changes")
        assert terminal.wait_for_exit() == 0
    assert listed(world.store) == notes(range(1, 12))
    delivered(world)


def test_new_mail_appears_by_itself_without_colour_and_can_be_piped(world):
    world.sync()
    configure(world, '[keys]\nB = "| grep Subject | tr a-z A-Z"')
    with Terminal.app(world.config_path, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("All done")
        world.server.append("INBOX", letter("Just in"))
        terminal.wait_for("Just in")
        assert not re.search(rb"\x1b\[(\d+;)*[34][0-8](;\d+)*m", terminal.output)
        terminal.send("B")
        terminal.wait_for("Press Enter to return")
        assert "SUBJECT: JUST IN" in terminal.text
        terminal.send("enter")
        terminal.wait_for(lambda text: "Press Enter" not in text and "Just in" in text)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    delivered(world)
