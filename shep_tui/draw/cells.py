"""Rows of styled text, measured in terminal cells. All text reaches the screen through `fit`, which cleans it."""

import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size

from store.mail.text import clean

Piece = tuple[str, str]
"""Text and the names of its styles. Empty text with a style of "@target" says what a click from there on means."""
Row = tuple[Piece, ...]

# Terminals disagree on the width of emoji sequences, and agree on that of their parts.
_UNSTEADY = dict.fromkeys([0x200D, 0xFE0E, 0xFE0F, 0xAD, *range(0x1F3FB, 0x1F400)]) | {9: " ", 10: " "}
_WORD = re.compile(r" +|[^ ]+")


def target(name: str, value: object = "") -> Piece:
    return "", f"@{name} {value}"


def safe(text: str) -> str:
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


def crop(row: Row, start: int, end: int) -> Row:
    """The cells from `start` up to `end`. Half a wide character becomes a space."""
    kept: list[Piece] = []
    at = 0
    for text, style in row:
        size = cell_len(text)
        if text and at < end and at + size > start:
            if at < start:
                head = set_cell_size(text, start - at)
                whole = text.startswith(head)
                text = text[len(head) :] if whole else " " + text[len(head) :]
            kept.append((set_cell_size(text, min(end, at + size) - max(start, at)), style))
        at += size
    return tuple(kept)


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


def paragraph(text: str, width: int, style: str = "") -> list[Row]:
    return [row for line in text.split("\n") for row in wrap(((line[:4000], style),), width)]


def centred(row: Row, width: int, base: str = "") -> Row:
    return fit(((" " * max(0, (width - width_of(row)) // 2), ""), *row), width, base)


def padded(rows: Sequence[Row], width: int, height: int, base: str = "") -> list[Row]:
    return [*rows[:height], *[fit((), width, base)] * (height - len(rows))]


def short_date(moment: float) -> str:
    return _short_date(int(moment), time.localtime()[:3])


@lru_cache(maxsize=512)
def _short_date(moment: int, today: tuple[int, int, int]) -> str:
    then = time.localtime(moment)
    if then[:3] == today:
        return time.strftime("%H:%M", then)
    months_ago = (today[0] - then.tm_year) * 12 + today[1] - then.tm_mon
    return f"{then.tm_mday} {time.strftime('%b', then)}" if abs(months_ago) < 10 else time.strftime("%b %Y", then)


def long_date(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime(f"%a {then.tm_mday} %b %Y, %H:%M", then)


def file_size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 1e6:.1f} MB"


def counted(count: int, noun: str = "message") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
