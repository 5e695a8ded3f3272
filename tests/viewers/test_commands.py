"""Viewers from the command line and from the app."""

from pathlib import Path

import pytest

from tests.cli.driver import Cli, finish
from tests.mail.messages import part
from tests.support.terminal import Terminal
from tests.support.viewers import attached, mail_with, picture
from tests.support.world import eventually
from tests.tui.driver import running

MAIL = mail_with(
    part('<p>Hello <a href="http://127.0.0.1:9/a">there</a><script>run()</script>', "text/html"),
    attached("notes.txt", "text/plain", "".join(f"Line {number}\n" for number in range(100)).encode()),
    attached("red.png", "image/png", picture()),
    attached("broken.png", "image/png", picture()[:50]),
    attached("rule.gif", "application/octet-stream", picture((2000, 1), kind="GIF")),
)


@pytest.fixture
def cli(world):
    world.server.append("INBOX", MAIL)
    world.sync()
    return Cli(world.config_path, world)


def test_the_command_line_opens_html_links_and_attachments(cli, machine):
    assert "no browser can run here" in cli("show", 1, "--browser", code=1).err
    assert "no mailcap entry for image/png" in cli("attachment", "open", 1, "red.png", code=1).err
    cli("show", 1, "--browser", "--raw", code=2)
    arguments = machine.install_recorder("browse")
    machine.setenv("BROWSER", "browse")
    page = Path(cli.json("show", 1, "--browser")["opened"])
    assert eventually(arguments) == [str(page)]
    assert "Hello" in page.read_text() and "run()" not in page.read_text()
    assert cli.json("links", 1, "--open", 1) == {"opened": "http://127.0.0.1:9/a"}
    machine.mailcap("text/*; cat; copiousoutput")
    assert cli("attachment", "open", 1, "notes.txt").out.startswith("Line 0\nLine 1\n")


def test_a_copy_goes_with_its_message_or_after_a_day(cli, machine, pass_time):
    machine.mailcap("text/*; cat; copiousoutput")
    other = cli.receive_raw(mail_with(attached("other.txt", "text/plain")))
    purged, kept = (Path(cli.json("attachment", "open", message, 1)["opened"]) for message in (1, other))
    cli("purge", 1, "--yes")
    cli("sync")
    assert (purged.parent.exists(), kept.exists()) == (False, True)
    pass_time(25 * 3600)
    cli("sync")
    assert not kept.parent.exists()


async def test_the_app_shows_pictures_output_and_html(cli, machine):
    machine.mailcap("text/plain; cat %s; copiousoutput")
    async with running(cli.config) as app:
        await app.do("enter", "I", see="1 of 3 · red.png · 40×20")
        await app.until("▀" * 40)
        await app.do("right", see="broken.png cannot be shown: the picture is damaged")
        await app.do("j", see=lambda: "3 of 3 · rule.gif" in app.text and "▀" * 78 in app.text)
        await app.do("s", "ctrl+u", f"+{machine.folder}", "enter", see="Saved ")
        assert (machine.folder / "rule.gif").exists()
        await app.do("q", "@", "+broken", "tab", see="2 of 3 · broken.png")
        await app.do("escape", "@", "+notes", "tab", see="notes.txt · 20%")
        await app.do("G", see=lambda: "Line 80" in app.text and "Line 99" in app.text)
        await app.do("j", "k", see="Line 79")
        await app.do("q", "L", "enter", see="the link was copied")
        assert app.app.clipboard == "http://127.0.0.1:9/a"
        await app.do("W", see="Cannot open the HTML")
        arguments = machine.install_recorder("browse")
        machine.setenv("BROWSER", "browse")
        await app.do("W", see="Opened the HTML")
        assert Path(*eventually(arguments)).name == "message.html"


def test_the_app_lends_its_terminal_and_takes_no_late_answer_for_keys(cli, machine):
    machine.install("page", 'read first < "$1"; echo "Paging $first"; read key')
    machine.mailcap("text/plain; page %s; needsterminal")
    with Terminal.app(cli.config) as terminal:
        terminal.wait_for("Files")
        terminal.send("enter", "@", "notes", "tab")
        terminal.wait_for("Paging Line 0")
        terminal.send("enter", "enter")
        terminal.wait_for(lambda text: "Hello there" in text and "Paging" not in text)
        terminal.send("I")
        terminal.wait_for(lambda _: b"\x1b[5n" in terminal.output)
        terminal.send("\x1b[?62;4c\x1b[0n")
        terminal.wait_for(lambda _: b"\x1bP0;" in terminal.output)  # A sixel picture starts.
        terminal.send("b")
        terminal.wait_for("▀" * 40)
        terminal.send("\x03")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("colours, drawn", [("truecolor", "\U0010eeee"), ("", "▀")], ids=["kitty", "blocks"])
def test_the_command_line_draws_a_picture_that_has_no_viewer(cli, machine, colours, drawn):
    child = cli.terminal("attachment", "open", 1, "red.png", COLORTERM=colours)
    child.expect_exact("\x1b[5n")
    child.send("\x1b_Gi=1;OK\x1b\\\x1b[0n")
    child.expect_exact(drawn)
    assert finish(child) == 0
