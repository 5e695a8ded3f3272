"""The real app, with its background sync, on a pseudo-terminal."""

import re
import shlex
import subprocess
import time

import pytest

from store.reader.activity import Activity
from tests.support.terminal import Terminal, app_command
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


@pytest.mark.parametrize("ending", ["quit", "hang up"])
def test_a_held_write_lock_delays_no_key_and_leaving_still_saves(world, ending):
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
            if ending == "quit":
                terminal.send("q")
                terminal.wait_for("Saving your last changes")
            else:
                terminal.hang_up()
                time.sleep(1.5)  # Long enough for it to find that it cannot say that it is still saving.
        eventually(lambda: not terminal.process.isalive())
    assert listed(world.store) == notes(range(1, 12))
    delivered(world)


def test_trash_and_undo_wait_for_no_reply_from_the_server(world):
    fill(world, 12)
    held = world.relay.hold_reply(rb"MOVE")
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Note 000")
        terminal.send("x" * 10, "d", "y")
        eventually(lambda: "running" in world.states())
        terminal.wait_for(" 2 messages")
        terminal.send("u", "j", "enter")
        terminal.wait_for(lambda text: "Note 001" in text and "Hello." in text)
        held.release()
        terminal.send("Q")
        assert terminal.wait_for_exit() == 0
    delivered(world)
    assert world.on_server() == notes(range(12))


def test_the_sync_goes_on_while_the_app_is_suspended(world):
    fill(world, 1)
    with Terminal("bash", "--norc", "--noprofile", "-i") as shell:
        shell.send(shlex.join(app_command(world.config_path)), "enter")
        shell.wait_for("Note 000")
        world.server.append("INBOX", letter("Before", 1))
        shell.wait_for("Before")
        shell.send("\x1a")
        shell.wait_for("Stopped")
        world.server.append("INBOX", letter("Meanwhile", 2))
        eventually(lambda: "Meanwhile" in listed(world.store))
        shell.send("fg", "enter")
        shell.wait_for("Meanwhile")
        shell.send("\x1a")
        shell.wait_for("Stopped")
        shell.send("clear; echo $((6 * 7))th; read; fg; exit", "enter")
        shell.wait_for("42th")
        shell.send("enter")
        shell.wait_for("Note 000")  # Nothing has changed this time, and it is painted all the same.
        shell.send("q")
        assert shell.wait_for_exit() == 0
    delivered(world)


def test_new_mail_appears_by_itself_without_colour_and_can_be_piped(world):
    world.sync()
    configure(world, '[keys]\nB = "| grep Subject | tr a-z A-Z"')
    with Terminal.app(world.config_path, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("All done")
        world.server.append("INBOX", letter("Just in"))
        terminal.wait_for("Just in")
        for keys, shown in (("c", "Subject"), ("escape", "Just in"), ("A", "History"), ("q", "Just in")):
            terminal.send(keys)
            terminal.wait_for(shown)
        assert not re.search(rb"\x1b\[(\d+;)*[34][0-8](;\d+)*m", terminal.output)
        terminal.send("B")
        terminal.wait_for("Press Enter to return")
        assert "SUBJECT: JUST IN" in terminal.text
        terminal.send("enter")
        terminal.wait_for(lambda text: "Press Enter" not in text and "Just in" in text)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    delivered(world)


def test_the_app_ends_however_much_it_writes_after_its_terminal_has_closed(world):
    fill(world, 1)
    command = app_command(world.config_path)
    # Textual queues 30 writes, which closing only sometimes exceeds.
    shorten = "import textual.drivers._writer_thread as writer; writer.MAX_QUEUED_WRITES = 1; "
    with Terminal(*(shorten + word if "shep_tui" in word else word for word in command)) as terminal:
        terminal.wait_for("Note 000")
        terminal.send("x")
        terminal.wait_for("selected")  # By now it handles the hang-up itself.
        terminal.hang_up()
        eventually(lambda: not terminal.process.isalive(), 10)
    delivered(world)
