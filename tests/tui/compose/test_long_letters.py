"""Colours in the composer's text, and long lists of addresses."""

import random
import re

from shep_tui.screens.composer.body import LineStyles
from shep_tui.screens.composer.recipients import wrap_entries
from store.mail.compose.letter import Letter
from store.reader.drafts import DraftReader
from tests.tui.driver import running

PEOPLE = [f'"Person, No {number}" <p{number}@example.org>' for number in range(40)]
REVIEW = {
    "> > > third": "quote3",
    "> > second": "quote2",
    "> first": "quote",
    "> --- a/x": "meta",
    "> +++ b/x": "meta",
    "> @@ -1,2 +1,2 @@": "hunk",
    "> -old": "removed",
    "- a remark": "",
    ">  context": "quote",
    "> +new": "added",
    "> - a list after the hunk": "quote",
}


def styles_of(lines, styles=None):
    styles = styles or LineStyles()
    styles.follow(lines)
    return [styles[number] for number in range(len(lines))]


def test_a_review_is_coloured_as_the_reader_would():
    assert styles_of(list(REVIEW)) == list(REVIEW.values())


def test_styles_that_follow_edits_are_those_of_a_fresh_start():
    chance, lines, styles = random.Random(1), list(REVIEW) * 3, LineStyles()
    for _ in range(300):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(3)] = chance.sample(list(REVIEW), chance.randrange(3))
        assert styles_of(lines, styles) == styles_of(lines)


def test_addresses_wrap_whole_unless_one_is_wider_than_a_row():
    text = f'a@b.c, "Roux, Ana" <a@b.c>, {"山" * 15}@x, "open'
    assert wrap_entries(text, 24) == ["a@b.c, ", '"Roux, Ana" <a@b.c>, ', "山" * 12, '山山山@x, "open']


async def test_text_takes_its_colour_as_it_is_typed(world):
    async with running(world.config_path) as app:
        await app.do("r", "+mine", "enter", "+@@ -1 +1 @@", "enter", "++fresh", "enter", see="Shall we?")
        for text, name in (("mine", "text"), ("+fresh", "added"), ("Shall we?", "quote")):
            assert app.style_of(text).color.triplet == app.app.palette[name].color.triplet
        await app.press("up", "up", "delete")
        assert app.style_of("+fresh").color == app.style_of("mine").color


async def test_forty_addresses_can_be_read_and_edited(world):
    draft = world.drafts.create(None, Letter(sender="ana@example.org", to=", ".join(PEOPLE), subject="All", body="Hi"))
    async with running(world.config_path) as app:
        await app.do("O", "enter", see="40↓")
        await app.press(*["shift+tab"] * 4)
        seen = app.text
        for _ in range(4):
            await app.type("pageup")
            seen += app.text
        assert {int(number) for number in re.findall(r"<p(\d+)@example.org>", seen)} == set(range(40))
        await app.click("p3@")
        await app.do("+x", "down", "+y", see="xp3@")
        await app.do("tab", "+cc@example.org", "escape", see="Draft saved.")
    saved = DraftReader(world.store).get(draft.id).letter
    assert saved.to == ", ".join(PEOPLE).replace("<p3@", "<xp3@").replace("<p5@", "<py5@")
    assert saved.cc == "cc@example.org"
