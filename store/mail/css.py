"""The little CSS that matters in a terminal: what is hidden, and what is emphasised."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"[a-zA-Z0-9]*+[.#][\w-]++")
_ZERO = re.compile(r"0++(?:\.0++)?(?:px|pt|em|%)?")


class Look(NamedTuple):
    hidden: bool = False
    tiny: bool = False  # Hides only the element's own text: layouts set a zero font size that their children undo.
    preformatted: bool = False
    tight: bool = False  # A paragraph with no margin.
    display: str = ""
    styles: tuple[str, ...] = ()


@lru_cache(maxsize=512)
def look(declarations: str) -> Look:
    pairs = (declaration.partition(":") for declaration in declarations.lower().replace("!important", "").split(";"))
    values = {name.strip(): value.strip() for name, _, value in pairs}

    def is_zero(name: str) -> bool:
        return bool(_ZERO.fullmatch(values.get(name, "")))

    collapsed = values.get("overflow") == "hidden" and any(map(is_zero, ("max-height", "height", "max-width", "width")))
    decoration = values.get("text-decoration", "") + values.get("text-decoration-line", "")
    styles = {
        "bold": values.get("font-weight") in ("bold", "bolder", "600", "700", "800", "900"),
        "italic": values.get("font-style") == "italic",
        "underline": "underline" in decoration,
        "strike": "line-through" in decoration,
    }
    return Look(
        hidden=values.get("display") == "none"
        or values.get("visibility") == "hidden"
        or is_zero("opacity")
        or collapsed,
        tiny=is_zero("font-size") or values.get("font-size") == "1px",
        preformatted=values.get("white-space") in ("pre", "pre-wrap", "pre-line"),
        tight=is_zero("margin") or is_zero("margin-bottom"),
        display=values.get("display", ""),
        styles=tuple(name for name, applies in styles.items() if applies),
    )


def hidden_selectors(sheets: Iterable[str]) -> set[str]:
    """Selectors such as ".preheader" and "div#preview" that hide at every screen size, so outside any @media."""
    hidden: set[str] = set()
    for sheet in sheets:
        pieces = _BRACE.split(_COMMENT.sub("", sheet))
        depth = 0
        for index in range(1, len(pieces), 2):
            depth = depth + 1 if pieces[index] == "{" else max(depth - 1, 0)
            if depth == 1 and pieces[index] == "{":
                names = (name.strip() for name in pieces[index - 1].rpartition(";")[2].split(","))
                selectors = {name for name in names if _SIMPLE_SELECTOR.fullmatch(name)}
                rule = look(pieces[index + 1])
                if rule.hidden:
                    hidden |= selectors
                elif rule.display:
                    hidden -= selectors
    return hidden
