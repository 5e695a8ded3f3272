"""Parsing HTML within limits, and its bare words for the search index."""

import re
from typing import TYPE_CHECKING

from store.mail.limits import MAX_HTML_DEPTH, MAX_HTML_TAGS

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)")
_NEVER_NESTED = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
    | {"a", "body", "dd", "dt", "head", "html", "li", "option", "p", "tbody", "td", "th", "tr"}
)
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1\s*+>|\Z)|<[a-z/!][^<>]*+>", re.IGNORECASE | re.DOTALL)


def parse_html(source: str) -> "LexborHTMLParser | None":
    """The tree, or None past the limits: the standard parsing algorithm is quadratic in the nesting depth."""
    from selectolax.lexbor import LexborHTMLParser

    tags = source.count("<")
    if tags > MAX_HTML_TAGS or (tags > MAX_HTML_DEPTH and _nests_too_deep(source)):
        return None
    return LexborHTMLParser(source)


def _nests_too_deep(source: str) -> bool:
    unclosed: dict[str, int] = {}
    depth = 0
    for closing, name in _TAG.findall(source):
        name = name.lower()
        if name in _NEVER_NESTED:
            continue
        count = unclosed.get(name, 0)
        step = -(count > 0) if closing else 1
        unclosed[name] = count + step
        depth += step
        if depth > MAX_HTML_DEPTH:
            return True
    return False


def strip_tags(source: str) -> str:
    """The words of HTML that is past the limits."""
    from html import unescape

    text = re.sub(r"&#\d{8,}", "", _MARKUP.sub(" ", source))  # `unescape` raises on a number of thousands of digits.
    return unescape(text)


def html_words(source: str) -> str:
    tree = parse_html(source)
    if tree is None:
        return strip_tags(source)
    if tree.body is None:
        return ""
    tree.strip_tags(["style", "script", "title"])
    return tree.body.text(separator=" ")
