"""Text as search compares it. The index and the query both go through here."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_SYMBOL_NAMES = re.compile(r"(?:(?<=\b[cg])\+\+|(?<=\b[cf])#)(?!\w)", re.IGNORECASE)
_BARE_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}

EVERY_MESSAGE = "\U0010fffd"
"""A private-use token that is indexed with each message, since FTS5 can only negate against something."""

KEYS_PER_SECOND = 16
"""A message's key in the index is its date times this, plus the smallest number that makes it unique."""


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    accents = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe0f]+"
    unspaced = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+"
    return re.compile(accents), re.compile(unspaced)


def fold(text: str) -> str:
    """The text without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _patterns()[0].sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _BARE_LETTERS.items():
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def on_foreign_lines(text: str, change: Callable[[str], str]) -> str:
    """Changes only the lines that are not ASCII. In most mail those are few, and patterns are slow on the rest."""
    return text if text.isascii() else "\n".join([row if row.isascii() else change(row) for row in text.split("\n")])


def _spaced(text: str) -> str:
    return _patterns()[1].sub(lambda run: f" {' '.join(run[0])} ", fold(text))


def as_words(text: str) -> str:
    """The text as the full-text index takes it. In scripts written without spaces, each character is a word."""
    if not text.isascii():
        text = on_foreign_lines(text, _spaced).encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
    if ("+" in text or "#" in text) and any(symbol in text for symbol in ("++", "c#", "C#", "f#", "F#")):
        text = _SYMBOL_NAMES.sub(lambda symbol: "sharp" if symbol[0] == "#" else "plusplus", text)
    return text
