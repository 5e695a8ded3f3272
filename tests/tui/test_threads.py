"""Threads in the list and the reader: trees, what becomes read, what keys act on, and finding text."""

import re

from shep_tui.model import conversation
from store.terms import Scope
from tests.support.threads import by_list, deliver, names, post, thread
from tests.tui.driver import configure, running, write_lock

LONG = "a b:a c:b d:b e:a f:e g:f h:a"  # Also in reading order.
TALL = "".join(f"Line {number}\n" for number in range(40))


def found(world, query):
    return " ".join(sorted(names(world.reader.page(Scope(query), None)).split()))


def focus(app):
    """The name of the message whose header the reader shows first."""
    return re.search(r"Roe  (\w+)@example.org", app.text)[1]


def senders(app):
    return " ".join(name.lower() for name in re.findall(r"(?m)^.{4}(\w+) Roe ", app.text))


async def test_a_thread_unfolds_in_place_and_its_rows_are_walked_and_acted_on(world):
    deliver(world, [*thread(LONG), post("new", minute=99, subject="Newer"), post("old", minute=-9, subject="Older")])
    async with running(world.config_path) as app:
        assert re.search(r"A, B, C, D,.* 8/8 Plan ", app.lines[3])
        await app.press("j", "o")
        assert senders(app) == "new a b c d e f g h old" and app.cursor == "Plan"
        assert app.lines[5] == " ●  C Roe           │ ├─Text of c.                             2020-03-02 09:32 "
        for keys, name in ((["j", "j", ")"], "d"), ([")"], "e"), (["("], "b"), (["p"], "a"), ([")"], "old")):
            await app.press(*keys)
            assert names([app.app.browser.listing.current]) == name
        await app.press(*"kkkk", "V", "a", "y")
        assert found(world, "folder:archive") == "e f g" and senders(app) == "new a b c d h old"
        with write_lock(world.store):
            await app.type("u")
            assert sorted(senders(app).split()) == sorted(["new", "a", "b", "c", "d", "e", "f", "g", "h", "old"])
        await app.press("o")
        assert app.subjects == ["Newer", "Plan", "Older"] and app.cursor == "Plan"
        await app.press("E", "j", "j", "y")
        assert found(world, "folder:inbox") == "new old"


async def test_a_reply_to_one_of_your_own_hangs_from_the_ancestor_that_is_listed(world):
    deliver(world, [post("a"), post("c", "mine", minute=2), post("d", "a", minute=3), by_list("d", "a", minute=3)])
    deliver(world, [post("mine", "a", minute=1)], "Sent")
    async with running(world.config_path) as app:
        await app.press("o")
        assert app.subjects == ["Plan", "├┄Text of c.", "└─Text of d."]
        await app.press("G", "enter")
        assert "In reply to A Roe" in app.text
        await app.press("y")
        assert "Archived 3 messages and 1 copy" in app.text


async def test_only_what_was_on_the_screen_becomes_read(world):
    deliver(world, [*thread(LONG), *thread("x y:x z:y", subject="Short", body=TALL)])
    async with running(world.config_path) as app:
        await app.press("enter")
        assert found(world, "is:read") == "a" and "Message 1 of 8 · 7 unread" in app.lines[0]
        await app.press("space")
        await app.press(")")
        assert found(world, "is:read") == "a b e" and focus(app) == "e"
        await app.press("n", "j", "]")
        assert found(world, "is:read") == "a b f"
        await app.press("q", "j", "enter")
        assert found(world, "is:read subject:short") == "x"
        await app.press("space", "space")
        assert found(world, "is:read subject:short") == "x y"


async def test_in_the_reader_each_key_takes_the_message_in_focus_or_says_thread(world, tmp_path):
    raws = list(thread(LONG))
    deliver(world, [*raws[:5], by_list("b", "a", minute=1), *raws[6:]])
    deliver(world, [raws[5]], "Sent")
    configure(world, f'[keys]\nf5 = "! cat > {tmp_path}/ids"')
    async with running(world.config_path) as app:
        await app.press("enter", "J", "s", "f5")
        assert found(world, "is:flagged") == "b b" and "2 copies" in app.text
        assert len((tmp_path / "ids").read_text().split()) == 2
        with write_lock(world.store):
            await app.type("d", "d")
            await app.until(lambda: "Message 4 of 8" in app.lines[0])
        await app.press("J", "V")
        assert found(world, "folder:trash") == "b b c" and "2 messages selected" in app.lines[0]
        await app.press("a", "y")
        assert found(world, "folder:archive") == "e g" and focus(app) == "h"
        await app.press("ctrl+d")
        assert found(world, "folder:inbox") == "" and found(world, "folder:sent") == "f"


async def test_what_is_read_stays_listed_in_a_view_of_unread_mail(world):
    deliver(world, thread(LONG))
    async with running(world.config_path) as app:
        await app.press("/", "+is:unread", "enter", "enter")
        for _ in range(7):
            await app.press("J")
        assert focus(app) == "h" and found(world, "is:unread") == ""
        await app.press("q", "o")
        assert senders(app) == "a b c d e f g h"
        await app.press("y", "u")
        await app.press("/", "enter")
        assert senders(app) == ""
        await app.press("U")
        assert found(world, "folder:inbox") == ""


async def test_a_thread_longer_than_what_is_loaded_is_read_as_the_focus_moves(dovecot_world, monkeypatch):
    monkeypatch.setattr(conversation, "REACH", 6)
    world, outline = dovecot_world, "m0 m1:m0 " + " ".join(f"m{n}:m{n - 1}" for n in range(2, 40)) + " last:m0"
    world.mailbox.fill("INBOX", thread(outline))
    world.sync()
    async with running(world.config_path) as app:
        await app.press("enter", "J", ")", "s", "(", *"J" * 20, "s", "p", "s")
        assert found(world, "is:flagged") == "last m20 m21"
        deliver(world, [post("late", "m0", "m1", minute=-5)])
        await app.until("of 42")
        assert focus(app) == "m20"


async def test_text_is_found_in_a_message_and_a_hit_opens_at_its_match(world):
    quote = "".join(f"> {'Teapot' if number == 2 else 'Quoted'} {number}\n" for number in range(30))
    deliver(world, [post("a", body=f"{TALL}{quote}\nMy café.\n{TALL}The CAFE shut.\n")])
    async with running(world.config_path) as app:
        await app.press("/", "+teapot", "enter", "enter")
        assert "Teapot 2" in app.text and "match 1 of 1" in app.lines[0]
        assert app.style_of("Teapot").bgcolor != app.style_of("Quoted").bgcolor
        await app.press("q", "escape", "/", "+cafe", "enter", "enter")
        assert "My café." in app.text and "quoted lines" in app.text
        await app.press("/", "+Cafe", "enter", "n")
        assert "The CAFE shut." in app.text and "match 2 of 2" in app.lines[0]
        await app.press(".")
        assert "My café." in app.text
        await app.press("/", "+absent", "enter")
        assert "“absent” is not in this message." in app.text
    assert found(world, "is:unread") == ""


async def test_mail_of_78_columns_is_not_wrapped_and_a_long_cc_can_be_read(world):
    lines = [(marks + "word " * 16)[:77] + "!" for marks in ("", "> ", ">>> ", "> > > ")]
    cc = ", ".join(f"Person {number} <p{number}@example.org>" for number in range(30))
    deliver(world, [post("a", body="\n".join(lines), headers={"Cc": cc})])
    async with running(world.config_path) as app:
        await app.press("enter")
        assert len(re.findall(r"(?m)^ [▎ ]*word .{66,}!$", app.text)) == 4 and "30 in all" in app.text
        await app.press("i")
        assert "p29@example.org" in app.text
        await app.do("c", "tab", "tab", "tab", "tab", f"+{lines[0]}", see=lambda: f" {lines[0]} " in app.lines)


async def test_columns_order_and_panes_follow_the_settings_in_the_running_app(world):
    deliver(
        world, [post("zed", subject="Apple"), post("amy", minute=1, subject="Pear", body=TALL), post("bo", minute=2)]
    )
    async with running(world.config_path) as app:
        assert dict(app.app.screen.messages.columns)["subject"] >= 40
        await app.press("j", ":", "+sort from", "enter")
        assert app.subjects == ["Pear", "Plan", "Apple"] and app.cursor == "Pear" and "By sender" in app.lines[0]
        settings = {"sort": "subject", "columns": ["date", "subject", "size"], "date_format": "%Y/%j", "sidebar": True}
        world.configure({f"app.{name}": value for name, value in settings.items()})
        await app.until("By subject")
        await app.settle()
        assert re.search(r"2020/062 Apple +\d+ B $", app.lines[2]) and "Drafts" in app.text
