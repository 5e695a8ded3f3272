"""Spots text in the lines of a message, without regard to case or accents, as search does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from store.query.folding import as_words, fold
from store.query.syntax import And, Node, Or, Words


class Spotter(NamedTuple):
    pattern: re.Pattern[str]  # For folded text.

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each match starts and ends."""
        if text.isascii():
            return [found.span() for found in self.pattern.finditer(text.lower())]
        if not self.pattern.search(fold(text)):
            return []
        pieces = [fold(character) for character in text]  # Folding may drop a character, or make two of it.
        origins = [index for index, piece in enumerate(pieces) for _ in piece] + [len(text)]
        spans = (found.span() for found in self.pattern.finditer("".join(pieces)))
        return [(origins[start], max(origins[end], origins[end - 1] + 1)) for start, end in spans]


def of_text(text: str) -> Spotter | None:
    """Spots it anywhere, also inside a word."""
    words = fold(text).split()
    return Spotter(re.compile(r"\s++".join(map(re.escape, words)))) if words else None


def of_query(node: Node | None) -> Spotter | None:
    """Spots the words and phrases that the query asks for."""
    patterns = [pattern for words in _wanted(node) if (pattern := _whole(words))]
    return Spotter(re.compile("|".join(sorted(patterns, key=len, reverse=True)))) if patterns else None


def _wanted(node: Node | None) -> Iterator[Words]:
    if isinstance(node, Words):
        yield node
    elif isinstance(node, And | Or):
        for part in node.parts:
            yield from _wanted(part)


def _whole(words: Words) -> str:
    folded = fold(words.text)
    pattern = r"[\W_]++".join(re.findall(r"[^\W_]+", folded))
    if not pattern or as_words(folded).split() != folded.split():  # Such as C++, and scripts without spaces.
        return re.escape(folded.strip())
    return rf"(?<![^\W_]){pattern}" + (r"[^\W_]*+" if words.prefix else r"(?![^\W_])")
