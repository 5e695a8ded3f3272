"""Lays sections of keys out in columns and pages, as the help shows them."""

from collections.abc import Mapping, Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

from rich.cells import cell_len

from shep_tui.widgets.cells import Row, fit

WIDEST_COLUMN = 58
_NARROWEST = {"brief": 19, "whole": 52}
_SHORT_KEY = 5
_GUTTER = "  "


class KeyLine(NamedTuple):
    keys: Sequence[str]
    title: str
    short: str = ""  # Stands for the title in a column that is too narrow for it.


Sections = Mapping[str, Sequence[KeyLine]]
_Column = list[str | KeyLine]  # A text is a heading or, if empty, a gap.


class KeySheet(NamedTuple):
    pages: list[list[Row]]
    width: int


def lay_out(sections: Sections, width: int, height: int, *, brief: bool) -> KeySheet:
    """On one page in as few columns as will do, else on several. `brief` has one key for each, in narrower columns."""
    most = max(1, width // _NARROWEST["brief" if brief else "whole"])
    for count in range(1, most + 1):
        for spaced in (True, False):
            if len(_flow(sections, height, spaced)) <= count:
                even = (_flow(sections, rows, spaced) for rows in range(2, max(height, 2) + 1))
                columns = next(each for each in even if len(each) <= count)
                used = min(width, len(columns) * WIDEST_COLUMN)
                return KeySheet([_page(columns, used, brief)], used)
    columns, used = _flow(sections, height, spaced=False), min(width, most * WIDEST_COLUMN)
    return KeySheet([_page(columns[at : at + most], used, brief) for at in range(0, len(columns), most)], used)


def _flow(sections: Sections, height: int, spaced: bool) -> list[_Column]:
    """Fills one column after another. If `spaced`, gaps part the sections, and only a very long one is split."""
    columns: list[_Column] = [[]]
    for heading, entries in sections.items():
        together = 2 + len(entries) if spaced and len(entries) < height else 2 + spaced
        if columns[-1] and len(columns[-1]) + together > height:
            columns.append([])
        columns[-1] += [*[""] * (spaced and bool(columns[-1])), heading]
        for entry in entries:
            if len(columns[-1]) >= height:
                columns.append([])
            columns[-1].append(entry)
    return columns


def _page(columns: Sequence[_Column], width: int, brief: bool) -> list[Row]:
    share = min((width + len(_GUTTER)) // len(columns), WIDEST_COLUMN) - len(_GUTTER)
    lines = zip_longest(*(_draw(column, share, brief) for column in columns), fillvalue=fit((), share))
    return [tuple(piece for part in parts for piece in ((_GUTTER, ""), *part))[1:] for parts in lines]


def _draw(column: _Column, width: int, brief: bool) -> list[Row]:
    labels = [_keys(each, brief) if isinstance(each, KeyLine) else "" for each in column]
    rows, lead = [], 0
    for number, (each, keys) in enumerate(zip(column, labels, strict=True)):
        if not number or not labels[number - 1]:
            # Narrow columns line the titles up within each section only, so that one long key costs few titles.
            aligned = takewhile(bool, labels[number:]) if brief else labels
            lead = min(max(map(cell_len, aligned), default=0), width // 3 + 2) + (1 if brief else 2)
        if isinstance(each, KeyLine):
            keys += " " * max(lead - cell_len(keys), 1)
            rows.append(fit(((keys, "key"), (_words(each, width - cell_len(keys)), "")), width))
        else:
            line = f" {'─' * (width - len(each) - 2)}" if each else ""
            rows.append(fit(((each, "flag bold"), (line, "faint")), width))
    return rows


def _keys(entry: KeyLine, brief: bool) -> str:
    if not brief:
        return " ".join(entry.keys[:2])
    keys = [key.replace("Ctrl+", "^") for key in entry.keys]
    return next((key for key in keys if len(key) <= _SHORT_KEY), keys[0])


def _words(entry: KeyLine, room: int) -> str:
    """The longest wording that fits."""
    wordings = entry.title, entry.title.partition(",")[0], entry.short, entry.short.rpartition(" ")[0]
    return next((each for each in wordings if 0 < cell_len(each) <= room), entry.short or entry.title)
