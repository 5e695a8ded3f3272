"""Text as search compares it. The index and the query both go through here."""

import re
from functools import cache

_SYMBOL_NAMES = re.compile(r"(?:(?<=\b[cg])\+\+|(?<=\b[cf])#)(?!\w)", re.IGNORECASE)
_BARE_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}

EVERY_MESSAGE = "\U0010fffd"
"""A private-use token that is indexed with each message, since FTS5 can only negate against something."""

KEYS_PER_SECOND = 16
"""A message's key is its date times this, plus the least that makes it unique."""


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    accents = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe0f]+"
    unspaced = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+"
    return re.compile(accents), re.compile(unspaced)


def fold(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    import unicodedata

    bare = _patterns()[0].sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _BARE_LETTERS.items():
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def as_words(text: str) -> str:
    """For the full-text index. Scripts written without spaces get a token a character, and are found as phrases."""
    if not text.isascii():
        text = _patterns()[1].sub(lambda run: f" {' '.join(run[0])} ", fold(text))
    if any(symbol in text for symbol in ("++", "c#", "C#", "f#", "F#")):
        text = _SYMBOL_NAMES.sub(lambda symbol: "sharp" if symbol[0] == "#" else "plusplus", text)
    return text
