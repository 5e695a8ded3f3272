"""What `[app.colours]` may hold: the names of the app's styles, and the words that a style is written in."""

import re

# fmt: off
STYLE_NAMES = (
    "text", "surface", "panel", "cursor", "resting", "picked", "button", "danger",
    "soft", "muted", "faint", "rule", "accent", "title", "key", "success", "warning", "error",
    "unread", "sender", "subject", "date", "count", "tree", "flag", "tag", "found", "current-find",
    "quote", "quote2", "quote3", "added", "removed", "hunk", "meta", "link", "heading", "code", "dim", "notice",
    *(f"{name}{number}" for name in ("calendar", "event") for number in range(1, 6)),
)
# fmt: on
_COLOUR = (
    r"(?:(?:bright_)?(?:black|red|green|yellow|blue|magenta|cyan|white)|default|#[0-9a-f]{6}"
    r"|color\((?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\))"
)
_PART = rf"(?:(?:not +)?(?:bold|dim|italic|underline|strike|reverse)|(?:on +)?{_COLOUR})(?: +|$)"
STYLE_ADVICE = (
    'Write a style such as "bold yellow" or "#d0d0d0 on color(236)". Colours are black, red, green, yellow, blue, '
    "magenta, cyan, white, each also with bright_ before it, default, #rrggbb and color(0) to color(255). "
    "Attributes are bold, dim, italic, underline, strike and reverse, each also with not before it."
)


def is_style(text: str) -> bool:
    """Whether this is a style in a subset of Rich's syntax. The store may not load Rich to ask it."""
    return bool(re.fullmatch(f"(?:{_PART})+", text.strip(" ").lower()))
