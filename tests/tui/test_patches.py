"""Looking at a patch series in the app, and handing it over."""

from tests.cli.repositories import IDENTITY, git
from tests.support.patches import BO, Thread
from tests.support.terminal import Terminal
from tests.tui.driver import configure, running


def two_versions(world):
    thread = Thread().series("a").series("b", "PATCH v2", "a", without=(2,))
    thread.say("review", "Re: [PATCH 1/3] Add one", "a1", f"Reviewed-by: {BO}\n", BO).deliver(world)


async def test_a_version_is_chosen_and_saved_with_its_trailers_and_overwrites_nothing(world, tmp_path):
    two_versions(world)
    (tmp_path / "taken").write_text("mine")
    async with running(world.config_path) as app:
        await app.do("B", see="v2 is incomplete: patch 2/3 is missing.")
        assert "● v2" in app.text and "2/3  Missing" in app.text
        await app.do("v", "t", see=f"Reviewed-by: {BO}")
        assert "● v1" in app.text and "incomplete" not in app.text
        await app.do("s", "ctrl+u", f"+{tmp_path}/taken", "enter", see="exists already")
        await app.do("ctrl+u", f"+{tmp_path}", "enter", see="Saved")
    saved = (tmp_path / "v1-the-work.mbox").read_text()
    assert (saved.count("\nSubject: [PATCH "), saved.count("Reviewed-by")) == (3, 1)
    assert (tmp_path / "taken").read_text() == "mine"


async def test_a_thread_without_patches_says_so(world):
    Thread().say("a", "Lunch").deliver(world)
    async with running(world.config_path) as app:
        await app.type("B")
        assert await app.until("There is no patch in the thread of “Lunch”.")


def test_a_series_is_applied_in_a_chosen_folder_and_a_failure_is_shown(world, tmp_path):
    two_versions(world)
    git(tmp_path, "init")
    for setting in IDENTITY[1::2]:
        git(tmp_path, "config", *setting.split("="))
    configure(world, f'[keys]\nY = "pipe-patches git -C {tmp_path} am"')
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("PATCH")
        steps = [("B", "Missing"), ("enter", "which folder"), (f"\x15{tmp_path}", "Run in")]
        for keys, shown in [*steps, ("enter", "Done. Press Enter")]:
            terminal.send(keys)
            terminal.wait_for(shown)
        assert "Warning: v2 is incomplete" in terminal.text
        assert git(tmp_path, "log", "--format=%s") == "Add three\nAdd one\n"
        terminal.send("enter")
        terminal.wait_for(lambda text: "Press Enter" not in text and "PATCH" in text)
        terminal.send("Y")
        terminal.wait_for("ended with status 128")
        assert "already exists" in terminal.text
        terminal.send("enter")
        terminal.wait_for(lambda text: "Press Enter" not in text and "PATCH" in text)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
