"""Rows of styled text, measured in terminal cells. All text reaches the screen through `fit`, which cleans it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size

from store.mail.text import clean

Piece = tuple[str, str]
"""Text and the names of its styles, which `themes.Palette` knows."""
Row = tuple[Piece, ...]

# Terminals disagree on the width of emoji sequences, and agree on that of their parts.
_UNSTEADY = dict.fromkeys([0x200D, 0xFE0E, 0xFE0F, 0xAD, *range(0x1F3FB, 0x1F400)]) | {9: " ", 10: " "}
_WORD = re.compile(r" +|[^ ]+")


def target(name: str, value: object = "") -> Piece:
    """Marks what a click on the pieces after it means. The screen's `click_<name>` gets the value."""
    return "", f"@{name} {value}"


def safe(text: str) -> str:
    """The text without anything that a terminal would obey, or measure in its own way."""
    return text if text.isascii() and text.isprintable() else clean(text).translate(_UNSTEADY)


def width_of(pieces: Iterable[Piece]) -> int:
    return sum(cell_len(safe(text)) for text, _ in pieces)


@lru_cache(maxsize=2048)
def fit(pieces: Row, width: int, base: str = "", right: Row = ()) -> Row:
    """Exactly `width` cells: `pieces`, cut with an ellipsis or padded, then `right`."""
    tail = fit(right, min(width_of(right), max(width, 0)), base) if right else ()
    room = max(width - width_of(tail), 0)
    cut = width_of(pieces) > room
    row: list[Piece] = []
    for text, style in pieces:
        if not text:
            row += [(text, style)] if style.startswith("@") else []
            continue
        text = safe(text)
        size = cell_len(text)
        if cut and size >= room:
            text, size = (set_cell_size(text, room - 1) + "…" if room else ""), room
        if text:
            row.append((text, f"{base} {style}"))
        room -= size
    return (*row, (" " * room, base), *tail) if room else (*row, *tail)


@lru_cache(maxsize=1024)
def wrap(pieces: Row, width: int, hang: int = 0, words: bool = True) -> tuple[Row, ...]:
    """Breaks between words, or anywhere in one that is wider than a row. Later rows are indented by `hang`."""
    width = max(width, 4)
    if width_of(pieces) <= width:
        return (pieces,)
    hang = min(hang, width // 2)
    rows: list[list[Piece]] = [[]]
    used = 0

    def put(text: str, style: str) -> None:
        row = rows[-1]
        if row and row[-1][1] == style:
            text = row.pop()[0] + text
        row.append((text, style))

    for text, style in pieces:
        for word in _WORD.findall(safe(text)) if words else [safe(text)]:
            size = cell_len(word)
            if used + size <= width:
                put(word, style)
                used += size
            elif words and word.isspace():
                used = width
            else:
                if not words or size > width - hang:
                    head = chop_cells(word, width - used)[0] if width - used > 1 else ""
                    put(head, style)
                    word = word[len(head) :]
                for part in chop_cells(word, width - hang):
                    rows.append([(" " * hang, "")])
                    put(part, style)
                    used = hang + cell_len(part)
    return tuple(tuple(row) for row in rows)


def lines_of(text: str, style: str = "") -> list[Row]:
    """A row for each line of the text, and none for no text."""
    return [((line[:4000], style),) for line in text.split("\n")] if text else []


def paragraph(text: str, width: int, style: str = "") -> list[Row]:
    """The same, wrapped."""
    return [row for line in lines_of(text, style) for row in wrap(line, width)]


def rule(width: int, style: str = "rule") -> Row:
    return (("─" * width, style),)
