"""Shep's themes, and the style that each name in a row stands for under any Textual theme."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from store.errors import BadConfig

_COLOURS = {  # Dark, then light.
    "primary": ("#7fb4f5", "#1c5fc4"),
    "secondary": ("#b9a0f2", "#7445c0"),
    "accent": ("#f2b36f", "#b4560a"),
    "warning": ("#ecc56f", "#8f6200"),
    "error": ("#f2828c", "#c22b3c"),
    "success": ("#8fd19e", "#1c7a3d"),
    "foreground": ("#d9dee8", "#20252f"),
    "background": ("#14171f", "#fcfcfa"),
    "surface": ("#1b1f2a", "#f0f1f2"),
    "panel": ("#262c3a", "#e1e4ea"),
}
_DARK, _LIGHT = (dict[str, Any](zip(_COLOURS, column, strict=True)) for column in zip(*_COLOURS.values(), strict=True))
_TERMINALS_OWN = replace(BUILTIN_THEMES["ansi-dark"], name="terminal")
_OWN = Theme("dark", **_DARK), Theme("light", dark=False, **_LIGHT), _TERMINALS_OWN
_THEMES = {theme.name: theme for theme in _OWN} | BUILTIN_THEMES
NAMES = list(_THEMES)
CALENDAR_COLOURS = 5

_PLAIN = {
    **{name: name for name in ("bold", "italic", "underline", "strike")},
    **dict.fromkeys(("muted", "dim", "meta", "quote", "quote2", "quote3", "rule", "faint", "date", "count"), "dim"),
    **dict.fromkeys(("heading", "key", "title", "error", "picked", "resting"), "bold"),
    **dict.fromkeys(("link", "match"), "underline"),
    **dict.fromkeys(("cursor", "button", "found"), "reverse"),
    "notice": "italic",
    "current-find": "bold underline reverse",
    "tree": "dim",
    "unread": "bold not dim",
}
_TERMINAL = {
    **dict.fromkeys(("accent", "hunk"), "blue"),
    **dict.fromkeys(("warning", "flag"), "yellow"),
    **dict.fromkeys(("success", "added"), "green"),
    **dict.fromkeys(("tag", "code"), "magenta"),
    **dict.fromkeys(("key", "title", "heading"), "bold blue"),
    "error": "bold red",
    "removed": "red",
    "picked": "bold yellow",
    "link": "underline blue",
    "quote": "cyan",
    "quote2": "magenta",
    "quote3": "yellow",
    "found": "black on yellow",
    "current-find": "bold underline black on bright_yellow",
    "notice": "italic yellow",
    **{f"calendar{number}": name for number, name in enumerate(("blue", "green", "magenta", "yellow", "red"), 1)},
}


def check_theme(name: str) -> str:
    if name not in NAMES:
        raise BadConfig(f"There is no theme {name!r}. Set theme in [app] to one of: {', '.join(NAMES)}.")
    return name


def quote_style(depth: int) -> str:
    """The name of the style for text that is quoted this deep. Past the third level they go round again."""
    return ("quote3", "quote", "quote2")[depth % 3] if depth else ""


def tinted(name: str, colours: Mapping[str, str]) -> Theme:
    """The theme with the `text` and `surface` of `[app.colours]`, which Textual's own widgets are drawn in too."""
    theme = _THEMES[check_theme(name)]
    text, surface = (Style.parse(colours.get(each, "none").lower()) for each in ("text", "surface"))
    given = {"foreground": text.color, "background": text.bgcolor, "surface": surface.bgcolor}
    exact: dict[str, Any] = {
        key: each.get_truecolor().hex for key, each in given.items() if each and not each.is_default
    }
    return theme if theme.ansi else replace(theme, **exact)


class Palette(dict[str, Style]):
    """From space-separated style names to a style. Later names win."""

    def __init__(self, theme: Theme, colourless: bool, colours: Mapping[str, str]) -> None:
        """`colours` are laid over the theme's styles."""
        self._named = dict(_PLAIN if colourless else _PLAIN | _TERMINAL if theme.ansi else _coloured(theme))
        for name, written in colours.items():
            own, usual = Style.parse(written.lower()), Style.parse(self._named.get(name, "none"))
            if colourless or (name in ("text", "surface") and not theme.ansi):  # `tinted` has taken their colours.
                own = own.without_color
            elif own.bgcolor and usual.reverse:  # Reverse video stood in for a background.
                usual += Style(reverse=False)
            self._named[name] = str(usual + own)
        self._cursor_is_reversed = Style.parse(self._named["cursor"]).reverse

    def __missing__(self, names: str) -> Style:
        listed = names.split()
        if self._cursor_is_reversed and "cursor" in listed:  # Each colour would be a patch of background.
            listed = ["bold" if name == "unread" else name for name in listed]
            listed = [name for name in listed if name in ("cursor", "bold", "match")]
        self[names] = Style.combine([Style.parse(self._named.get(name, "none")) for name in ("text", *listed)])
        return self[names]


def _coloured(theme: Theme) -> dict[str, str]:
    paper = Color.parse(theme.background or ("#121212" if theme.dark else "#efefef"))
    ink = Color.parse(theme.foreground) if theme.foreground else paper.inverse
    primary = Color.parse(theme.primary)
    surface = Color.parse(theme.surface) if theme.surface else paper.blend(ink, 0.04)
    panel = Color.parse(theme.panel) if theme.panel else paper.blend(ink, 0.1)
    second, accent, warning, error, success = (
        Color.parse(colour or theme.primary)
        for colour in (theme.secondary, theme.accent, theme.warning, theme.error, theme.success)
    )
    muted = paper.blend(ink, 0.58 if theme.dark else 0.68).hex6
    calendars = dict(enumerate((primary, success, second, accent, error), 1))
    return _PLAIN | {
        **{f"calendar{number}": colour.hex6 for number, colour in calendars.items()},
        **{f"event{number}": f"on {paper.blend(colour, 0.17).hex6}" for number, colour in calendars.items()},
        "text": f"{ink.hex6} on {paper.hex6}",
        "surface": f"on {surface.hex6}",
        "panel": f"on {panel.hex6}",
        "cursor": f"on {paper.blend(primary, 0.27 if theme.dark else 0.18).hex6}",
        "resting": f"on {panel.hex6}",
        "picked": f"on {paper.blend(accent, 0.14).hex6}",
        **dict.fromkeys(("muted", "dim", "meta", "date", "count"), muted),
        **dict.fromkeys(("soft", "sender", "subject"), paper.blend(ink, 0.82).hex6),
        "unread": f"bold {ink.hex6}",
        "rule": paper.blend(ink, 0.16).hex6,
        "faint": paper.blend(ink, 0.3).hex6,
        **dict.fromkeys(("accent", "hunk"), primary.hex6),
        **dict.fromkeys(("key", "title", "heading", "match"), f"bold {primary.hex6}"),
        **dict.fromkeys(("tag", "code"), second.hex6),
        **dict.fromkeys(("error", "removed"), error.hex6),
        **dict.fromkeys(("success", "added"), success.hex6),
        "warning": warning.hex6,
        "flag": accent.hex6,
        "link": f"underline {primary.hex6}",
        "quote": Color.parse(muted).blend(success, 0.3).hex6,
        "quote2": Color.parse(muted).blend(second, 0.45).hex6,
        "quote3": Color.parse(muted).blend(warning, 0.35).hex6,
        "notice": f"italic {warning.hex6}",
        "button": f"bold {paper.hex6} on {primary.hex6}",
        "danger": f"on {error.hex6}",
        "found": f"{ink.hex6} on {paper.blend(warning, 0.3).hex6}",
        "current-find": f"bold {paper.hex6} on {warning.hex6}",
        "tree": paper.blend(ink, 0.45).hex6,
    }
