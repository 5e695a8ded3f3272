"""Shep's themes, and the style that each name in a row stands for under any Textual theme."""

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
OWN = Theme("dark", **_DARK), Theme("light", dark=False, **_LIGHT), _TERMINALS_OWN
NAMES = [*(theme.name for theme in OWN), *BUILTIN_THEMES]

_PLAIN = {
    **{name: name for name in ("bold", "italic", "underline", "strike")},
    **dict.fromkeys(("muted", "dim", "meta", "quote", "rule", "faint"), "dim"),
    **dict.fromkeys(("heading", "key", "title", "error", "picked", "resting"), "bold"),
    **dict.fromkeys(("link", "match"), "underline"),
    **dict.fromkeys(("cursor", "button", "found"), "reverse"),
    "notice": "italic",
    "current-find": "bold underline reverse",
    "tree": "dim",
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
    "notice": "italic yellow",
}


def check_theme(name: str) -> str:
    if name not in NAMES:
        raise BadConfig(f"There is no theme {name!r}. Set theme in [app] to one of: {', '.join(NAMES)}.")
    return name


class Palette(dict[str, Style]):
    """From space-separated style names to a style. Later names win."""

    def __init__(self, theme: Theme, colourless: bool) -> None:
        self._plain = colourless or theme.ansi
        self._named = _PLAIN if colourless else _PLAIN | _TERMINAL if theme.ansi else _coloured(theme)

    def __missing__(self, names: str) -> Style:
        listed = names.split()
        if self._plain and "cursor" in listed:  # In reverse video each colour would be a patch of background.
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
    return _PLAIN | {
        "text": f"{ink.hex6} on {paper.hex6}",
        "surface": f"on {surface.hex6}",
        "panel": f"on {panel.hex6}",
        "cursor": f"on {paper.blend(primary, 0.27 if theme.dark else 0.18).hex6}",
        "resting": f"on {panel.hex6}",
        "picked": f"on {paper.blend(accent, 0.14).hex6}",
        **dict.fromkeys(("muted", "dim", "meta"), muted),
        "soft": paper.blend(ink, 0.82).hex6,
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
        "notice": f"italic {warning.hex6}",
        "button": f"bold {paper.hex6} on {primary.hex6}",
        "danger": f"on {error.hex6}",
        "found": f"{ink.hex6} on {paper.blend(warning, 0.3).hex6}",
        "current-find": f"bold {paper.hex6} on {warning.hex6}",
        "tree": paper.blend(ink, 0.45).hex6,
    }
