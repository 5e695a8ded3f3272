"""Settings and accounts that change while the app runs."""

import pytest

from store.accounts.editing import patch
from store.owner.accounts import remove_account
from store.reader.drafts import DraftReader
from tests.tui.driver import configure, fill, letter, running


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("shep_tui.app.POLL_SECONDS", 0.02)


async def test_looks_keys_and_searches_apply_and_the_cursor_stays(world):
    fill(world, 3)
    async with running(world.config_path, size=(120, 24)) as app:
        await app.press("j")
        changes = {"app.theme": "light", "app.colours.title": "#ff0000", "keys.y": "archive", "searches.Mine": "note"}
        patch(world.config_path, changes)
        await app.until(lambda: "Mine" in app.text and "y Archive" in app.hints)
        title = app.style_of("Inbox")
        assert (title.color.name, title.bgcolor.name) == ("#ff0000", "#fcfcfa")
        await app.press("y")
    assert world.subjects("archive") == ["Note 001"]


@pytest.mark.parametrize(
    ("mistake", "told"),
    [('[keys]\ny = "arcive"', "'arcive'"), ('[app]\ntheme = "lihgt"', "'lihgt'")],
)
async def test_a_broken_file_keeps_the_old_settings_and_says_why_once(world, mistake, told):
    fill(world, 2)
    sound = world.config_path.read_text()
    async with running(world.config_path) as app:
        configure(world, mistake)
        await app.until(told)
        await app.press("a")
        world.config_path.write_text(f'{sound}\n[keys]\ny = "archive"')
        await app.until(lambda: "in order again" in app.text and "y Archive" in app.hints)
        assert len(app.app.toasts.errors) == 1
    assert world.subjects("archive") == ["Note 000"]


async def test_accounts_come_and_go_and_an_open_letter_outlives_its_own(world):
    fill(world, 1)
    async with running(world.config_path) as app:
        world.add_account("home", home := world.new_mailbox())
        home.client().append("INBOX", letter("From home", 5))
        world.sync()
        await app.until(lambda: "All inboxes" in app.text and "From home" in app.text)
        await app.do("home", "r", "+Dear all", see="Reply · home")
        await app.until("Draft saved")
        remove_account(world.store, "home", purge=True)
        await app.until("now a draft of work")
        await app.back_to_mail("+!", "escape")
        assert "From home" not in app.text
    world.reopen()
    [draft] = DraftReader(world.store).list()
    saved = DraftReader(world.store).get(draft.id).letter
    assert saved.body.startswith("Dear all!") and world.mailbox.user in saved.sender


async def test_set_up_opens_when_the_last_account_goes_and_closes_when_one_comes(world):
    fill(world, 1)
    sound = world.config_path.read_text()
    async with running(world.config_path) as app:
        patch(world.config_path, {"accounts.work": None})
        await app.until("Add an account")
        world.config_path.write_text(sound)
        await app.until("Note 000")


async def test_another_data_folder_waits_until_the_composer_has_closed(world):
    fill(world, 1)
    async with running(world.config_path) as app:
        await app.do("r", "+Kept", see="Draft saved")
        patch(world.config_path, {"data_dir": world.root / "other"})
        await app.until(lambda: app.app._next_settings)
        await app.do("+!", "escape", see="Connecting for the first sync")
    [draft] = DraftReader(world.store).list()
    assert DraftReader(world.store).get(draft.id).letter.body.startswith("Kept!")


async def test_nothing_to_undo_is_no_error_and_the_status_line_names_a_hidden_folder(world):
    fill(world, 1, "Archive")
    async with running(world.config_path, size=(60, 24)) as app:
        await app.do("g", "+archive", "enter", "enter", see=lambda: app.lines[-2].startswith(" Archive "))
        await app.do("u", see="Nothing to undo.")
        await app.do("U", see="Nothing to redo.")
        assert app.app.toasts.errors == []
