"""`[app.colours]`: what the config accepts, and what the palette makes of it."""

from pathlib import Path

import pytest
from rich.style import Style

from shep_tui import themes
from store.accounts.colours import STYLE_NAMES
from store.accounts.config import parse
from store.errors import BadConfig


def palette(theme="dark", colourless=False, **colours):
    lines = "".join(f'{name} = "{style}"\n' for name, style in colours.items())
    checked = parse(f"[app.colours]\n{lines}", Path("/config.toml")).app.colours
    return themes.Palette(themes.tinted(theme, checked), colourless, checked)


def test_every_style_of_a_theme_can_be_set():
    drawn = themes._coloured(themes.tinted("dark", {})).keys() | themes._TERMINAL.keys()
    assert drawn - {"bold", "italic", "underline", "strike", "match"} == set(STYLE_NAMES)


@pytest.mark.parametrize("theme", themes.NAMES)
def test_every_theme_tells_apart_what_has_to_differ(theme):
    styles = palette(theme)
    for names in (("text", "quote", "quote2", "quote3"), ("text", "found", "current-find"), ("date", "date unread")):
        assert len({styles[name] for name in names}) == len(names), names
    assert styles["cursor subject unread"].bold


def test_a_colour_is_laid_over_the_themes_style():
    styles = palette(unread="Bright_Red", title="not bold on color(236)")
    assert (styles["unread"].color.name, styles["unread"].bold) == ("bright_red", True)
    assert (styles["title"].color, styles["title"].bold) == (palette()["title"].color, False)
    assert styles["title"].bgcolor.number == 236


def test_a_background_replaces_reverse_video_and_lets_colours_through():
    style = palette("terminal", cursor="on blue")["cursor flag"]
    assert (style.reverse, style.color.name, style.bgcolor.name) == (False, "yellow", "blue")


def test_the_backgrounds_of_textuals_widgets_match_the_panes():
    colours = {"text": "#eeeeee on #000000", "surface": "on color(236)"}
    theme, styles = themes.tinted("dark", colours), palette(**colours)
    assert (theme.background, theme.surface) == ("#000000", "#303030")
    assert (styles["text"].bgcolor.name, styles["surface"].bgcolor.name) == ("#000000", "#303030")


def test_no_color_keeps_only_the_attributes():
    assert palette("terminal", colourless=True, sender="italic red")["sender"] == Style(italic=True)


@pytest.mark.parametrize("style", ["", "redd", "on", "not red", "#fff", "color(256)", "link http://x", "boldred"])
def test_a_bad_style_is_refused_with_advice(style):
    with pytest.raises(BadConfig, match=r'app\.colours\.date cannot be .* such as "bold yellow"'):
        palette(date=style)


@pytest.mark.parametrize(("name", "advice"), [("unraed", "Did you mean unread"), ("zzz", "The names are: text, ")])
def test_an_unknown_name_is_refused_with_advice(name, advice):
    with pytest.raises(BadConfig, match=advice):
        palette(**{name: "red"})
