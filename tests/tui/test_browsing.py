"""The list, search, the reader and the mouse."""

from email.message import EmailMessage
from random import Random

import pytest
from rich.cells import cell_len

from shep_tui.model import bodies
from store.accounts.config import load
from store.producer.messages import Producer
from store.producer.targets import Target
from tests.tui.driver import LONG_AGO, configure, fill, letter, listed, notes, running

SEEN = ["\\Seen"]


async def test_outside_changes_appear_and_leave_the_cursor_and_selection_on_their_messages(world):
    fill(world, 200)
    async with running(world.config_path) as app:
        await app.press("G", "k", "k", "x", "x")
        selected, cursor = list(app.session.listing.selection.members), app.session.listing.current
        world.server.append("INBOX", letter("Re: Note 199", 9, references=[cursor.message_id]))
        world.server.append("INBOX", letter("Fresh", 10))
        world.sync()
        Producer(world.store, "script").file_as([Target(selected[0])], "archive")
        await app.until("1 message selected")
        await app.settle()
        assert app.cursor == "Re: Note 199" and "Fresh" in app.text
        assert list(app.session.listing.selection.members) == selected[1:]


async def test_only_a_window_of_a_long_list_is_loaded(world):
    fill(world, 400)
    async with running(world.config_path) as app:
        await app.press(*["pagedown"] * 11)
        assert app.cursor == "Note 209"
        assert len(app.session.listing.snapshot.rows) < 320
        await app.press(*"k" * 150)
        assert app.cursor == "Note 059"


async def test_search_runs_as_it_is_typed_and_no_key_fires_in_the_field(world):
    world.server.append("INBOX", letter("Quad bike"))
    world.server.append("INBOX", letter("Lunch", 1))
    world.server.append("Archive", letter("Quadrant", 2))
    world.sync()
    async with running(world.config_path) as app:
        await app.press("/", "+quad")
        assert app.subjects == ["Quad bike"]
        await app.press("tab")
        assert app.subjects == ["Quadrant", "Quad bike"] and "2 found" in app.text
        await app.press("+* is:unred", "enter")
        assert "did you mean is:unread" in app.text and "is:unred" in app.text
        await app.press("backspace", "+ad", "enter", "d")
        assert app.subjects == ["Quad bike"]
        await app.press("escape")
        assert app.subjects == ["Lunch", "Quad bike"]
    assert listed(world.store, "trash") == ["Quadrant"]


async def test_a_message_opened_in_a_search_for_unread_mail_stays_open(world):
    fill(world, 3)
    configure(world, '[searches]\nNew = "is:unread"')
    async with running(world.config_path) as app:
        await app.press("g", "+new", "enter", "enter")
        assert "Hello." in app.text and listed(world.store, query="is:read") == ["Note 000"]
        await app.press("d")
        assert app.subjects == notes([1, 2])
    assert listed(world.store, "trash") == ["Note 000"]


async def test_the_reader_closes_when_its_message_is_moved_elsewhere(world):
    fill(world, 2)
    configure(world, "[app]\nmark_read_on_open = false")
    async with running(world.config_path) as app:
        await app.press("enter")
        Producer(world.store, "script").file_as([Target(app.session.listing.current.id)], "archive")
        await app.settle()
        assert app.session.focus == "list"
    assert listed(world.store, query="is:read") == []


async def test_next_unread_looks_past_the_loaded_rows_and_then_in_other_folders(world):
    world.server.append("INBOX", letter("Far", -120.5))
    world.server.append("Archive", letter("Elsewhere"))
    fill(world, 220, flags=SEEN)
    async with running(world.config_path) as app:
        await app.press("]")
        assert app.cursor == "Far"
        await app.press("n", "]")
        assert app.cursor == "Elsewhere"
        await app.press("n", "]")
        assert "No more unread mail" in app.text


async def test_the_reader_folds_quotes_and_shows_headers_source_and_true_link_targets(world):
    quoted = "".join(f"> old line {number}\n" for number in range(12))
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"], message["X-Mood"] = "Bill", "a@example.org", LONG_AGO, "calm"
    message.set_content(f"Pay up.\n{quoted}")
    message.add_alternative('<a href="https://evil.example/x">https://bank.example</a>', subtype="html")
    world.server.append("INBOX", message.as_bytes())
    world.sync()
    async with running(world.config_path, size=(80, 40)) as app:
        await app.press("enter")
        assert "12 quoted lines" in app.text and "calm" not in app.text
        await app.press('"', "H")
        assert "old line 11" in app.text and "X-Mood: calm" in app.text
        await app.press("\\")
        assert "Content-Type: text/html" in app.text
        await app.press("h", "L")
        assert "[1] https://evil.example/x" in app.text
        await app.press("tab")
        assert app.app.clipboard == "https://evil.example/x"


async def test_a_big_message_is_rendered_in_a_child_and_its_attachment_saved(world, tmp_path):
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = "Log", "a@example.org", LONG_AGO
    message.set_content("".join(f"line {number}\n" for number in range(40_000)) + "x" * 20_000 + "\nthe end")
    message.add_attachment(b"\0data", maintype="application", subtype="octet-stream", filename="../../a.bin")
    assert len(message.as_bytes()) > bodies.CHILD_ABOVE_BYTES
    world.server.append("INBOX", message.as_bytes())
    world.sync()
    async with running(world.config_path) as app:
        await app.press("enter")
        assert "line 0" in app.text
        await app.press("G")
        assert "the end" in app.text
        await app.press("@", "enter", "ctrl+u", f"+{tmp_path / 'saved'}", "enter")
    assert [path.read_bytes() for path in (tmp_path / "saved").iterdir()] == [b"\0data"]


async def test_a_long_thread_opens_on_its_first_unread_and_renders_only_what_shows(world):
    for number in range(80):
        raw = letter("Saga", number, body=f"Part {number}.", message_id=f"{number}@x", references=["0@x"][:number])
        world.server.append("INBOX", raw, SEEN if number < 30 else ())
    world.sync()
    async with running(world.config_path) as app:
        await app.press("enter")
        assert "Part 30." in app.text and "80 messages" in app.text
        await app.press("K")
        assert "Part 29." in app.text
        await app.press("G")
        assert "Part 79." in app.text
        assert len(app.session.conversation._bodies) < 20


async def test_hostile_and_wide_text_stays_text_in_its_column(world):
    world.server.create("[red]日本語")
    for minutes, subject in enumerate(["[bold]x[/bold] \x1b]0;owned\x07\u202eevil", "会議" * 40, "❤️ 👩‍👩‍👧 🇫🇷 é" * 9]):
        world.server.append(
            "INBOX", letter(subject, minutes, sender="山田太郎山田太郎山田 <y@example.org>", body=subject)
        )
    world.sync()
    async with running(world.config_path, size=(81, 24)) as app:
        assert "[bold]x[/bold]" in app.text and "[red]日本語" in app.text
        for keys in ([], ["m"], ["escape", "enter"], ["J"], ["J", "\\"]):
            await app.press(*keys)
            assert {sum(cell_len(text) for text, _ in row) for row in app.app.canvas.rows} == {81}
        assert not any(character in frame for frame in app.frames for character in "\x1b\x07\u202e")


async def test_the_mouse_opens_selects_approves_and_changes_folder(world):
    fill(world, 3)
    async with running(world.config_path) as app:
        await app.click("Note 001", times=2)
        assert "Hello." in app.text
        await app.click("Back")
        await app.click("Note 002", control=True)
        await app.click("Trash  m")
        await app.click("Approve")
        await app.click("Trash  ")
        assert app.subjects == ["Note 002"]


async def test_every_screen_fits_any_size(world):
    fill(world, 3)
    async with running(world.config_path) as app:
        for width, height in ((200, 50), (100, 30), (40, 12), (12, 5)):
            await app.pilot.resize_terminal(width, height)
            for keys in (
                ["enter"],
                ["?"],
                ["escape", "q", "D"],
                ["n", ":"],
                ["escape", "/"],
                ["escape", "tab"],
                ["tab"],
            ):
                await app.press(*keys)
                assert [sum(cell_len(text) for text, _ in row) for row in app.app.canvas.rows] == [width] * height


async def test_first_sync_offline_and_logged_out_each_say_what_is_going_on(world):
    async with running(world.config_path) as app:
        assert "Connecting for the first sync" in app.text
        world.relay.down = True
        world.sync(expect=None)
        await app.until("Press $ to try now")
        world.relay.down = False
        world.relay.answer(rb"LOGIN|AUTHENTICATE", b"NO [AUTHENTICATIONFAILED] Wrong password")
        world.sync(expect=None)
        await app.until("Press Ctrl+L to sign in again")
        world.server.append("INBOX", letter("First"))
        world.sync()
        await app.until(lambda: app.subjects == ["First"] and "Synced" in app.text)


async def test_keys_typed_while_the_composer_opens_go_to_it(world):
    fill(world, 2)
    async with running(world.config_path) as app:
        await app.press("r", "+dad")
        await app.until(lambda: any("dad" in getattr(each, "text", "") for each in app.app.screen.query("TextArea")))
    assert listed(world.store) == notes(range(2))


@pytest.mark.parametrize("size", [(80, 24), (160, 30)])
async def test_random_keys_break_nothing_and_leave_the_screen_agreeing_with_the_store(world, size):
    for number in range(30):
        references = [f"{number % 7}@x"] if number > 20 else []
        world.server.append("INBOX", letter(f"Note {number}", number, message_id=f"{number}@x", references=references))
    world.sync()
    keys = [*'jjjkkGxxvX*adD!mCMnstzZuuuUyyyJK][{}g/STNoE"H\\hbP?+', "space", "home", "tab", "left", "ctrl+r"]
    keys += ["enter"] * 5 + ["escape"] * 6
    random = Random(size[0])
    async with running(world.config_path, size=size) as app:
        for _ in range(15):
            await app.press(*random.choices(keys, k=20), "escape", "escape")
            listing = app.session.listing
            if listing.loaded and not listing.view.query:
                assert listing.rows == world.reader.page(listing.snapshot.scope, None)
                assert listing.folders.by_id == world.reader.folders().by_id


async def test_with_no_account_the_set_up_opens_and_its_result_is_shown(world, tmp_path):
    fill(world, 1)
    (tmp_path / "new.toml").write_text('data_dir = "data"\nstate_dir = "state"')
    async with running(tmp_path / "new.toml") as app:
        await app.until(lambda: type(app.app.screen).__name__ == "SetupScreen" and not app.session.keyboard.waiting)
        app.app.screen.dismiss(load(world.config_path))
        await app.until("Note 000")
        await app.press("a")
    assert listed(world.store, "archive") == ["Note 000"]
