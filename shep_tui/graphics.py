"""How this terminal draws pictures. Importing textual-image asks the terminal, so `find_graphics` has to be first."""

import logging
import os
import re
import select
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

Graphics = Literal["sixel", "kitty", "blocks"]

ANSWER_SECONDS = 1.5
_STATUS_QUERY, _STATUS_ANSWER = b"\x1b[5n", b"\x1b[0n"
_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"  # tmux takes the query for kitty graphics as a new title.
_HAS_SIXEL = re.compile(rb"\x1b\[\?[\d;]*;4[;c]")
_HAS_KITTY = re.compile(rb"\x1b_G[^\x1b]*;OK")


@cache
def find_graphics() -> Graphics:
    """Nothing else may be reading the terminal during the first call."""
    logging.getLogger("textual_image").addHandler(logging.NullHandler())  # Or it prints that it got no answer.
    with _late_answers() as late:
        from textual_image import renderable, widget  # noqa: F401  # The second asks for the size of a cell.
    if renderable.Image is renderable.SixelImage or _HAS_SIXEL.search(late):
        return "sixel"
    # kitty reads a picture's number from the exact colour of its cells. SSH does not pass COLORTERM on.
    has_exact_colours = os.environ.get("COLORTERM") in ("truecolor", "24bit") and "NO_COLOR" not in os.environ
    has_kitty = renderable.Image is renderable.TGPImage or _HAS_KITTY.search(late)
    return "kitty" if has_kitty and has_exact_colours else "blocks"


def is_known() -> bool:
    return find_graphics.cache_info().currsize > 0


def fitted(pixels: tuple[int, int], room: tuple[int, int], graphics: Graphics) -> tuple[int, int]:
    """The columns and rows for a picture: as many as fit, but never so many that it is enlarged."""
    from textual_image._terminal import get_cell_size  # Only after `find_graphics`.

    cell = get_cell_size()
    columns, rows = pixels[0] / cell.width, pixels[1] / cell.height
    whole = cell.width if graphics == "blocks" else 1  # A half block shows one pixel.
    scale = min(min(room[0], 297) / columns, min(room[1], 297) / rows, whole)  # kitty numbers no more cells.
    return max(round(columns * scale), 1), max(round(rows * scale), 1)


@contextmanager
def _late_answers() -> Iterator[bytearray]:
    """textual-image waits 0.1 s for each answer. Over a slow link they come later, and would be taken for keys."""
    late = bytearray()
    if not (os.isatty(0) and sys.__stdout__ and sys.__stdout__.isatty()):
        yield late
        return
    mode = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        os.write(1, _SAVE_TITLE)
        yield late
        os.write(1, _RESTORE_TITLE + _STATUS_QUERY)  # Terminals answer in order, so this one's answer is the last.
        while _STATUS_ANSWER not in late and select.select([0], [], [], ANSWER_SECONDS)[0] and (more := os.read(0, 99)):
            late += more
    finally:
        termios.tcsetattr(0, termios.TCSANOW, mode)
