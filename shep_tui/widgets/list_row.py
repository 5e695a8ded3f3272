"""One row of a list of mail, in the columns that the settings name."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from shep_tui.widgets.cells import Piece, Row, fit, width_of
from shep_tui.words import NO_SUBJECT, exact_date, short_date
from store.accounts.settings import App, Column
from store.actions import flags
from store.mail.text import file_size
from store.reader.listing import Entry, correspondents, distinct
from store.terms import Mark

GUTTER = 4
MARKS = {Mark.PENDING: ("↑", "muted"), Mark.KEPT: ("≠", "warning"), Mark.REVIEW: ("?", "error")}
_NAMED = ("from", "to")
_LEAST_FOR_NAMES, _LEAST_IF_NARROW = 10, 16
_NARROW_BELOW = 80

Columns = tuple[tuple[Column, int], ...]
"""Each column with its width, which includes the gap beside it."""


class Listed(NamedTuple):
    """An entry, and all else that its row is made from."""

    entry: Entry
    date: str
    where: str = ""  # Its folder or account, where that is not the same for the whole list.
    base: str = ""  # The style of its background.
    is_picked: bool = False
    is_hit: bool = False  # Whether it stands for the matches of a search.


def date_of(entry: Entry, settings: App, is_thread: bool) -> str:
    if entry.snoozed_until:
        return f"→ {short_date(entry.snoozed_until)}"
    if settings.date_format != "auto":
        return time.strftime(settings.date_format, time.localtime(entry.date))
    return short_date(entry.date) if is_thread and not entry.branch else exact_date(entry.date)


def columns_for(rows: Sequence[Listed], names: Sequence[Column], width: int) -> Columns:
    """From 80 cells on the subject gets at least half, for which the names give way and then the folder."""
    widths: dict[Column, int] = {"attachment": 2, "size": 9}
    widths["date"] = 1 + max(6, *(width_of([(row.date, "")]) for row in rows))
    widest = max(width_of([(row.where, "")]) for row in rows)
    widths["folder"] = widest and 1 + min(widest, width // 9)
    named = [name for name in names if name in _NAMED]
    spare = width // 2 - GUTTER - 1 - sum(widths.get(name, 0) for name in names)
    if spare < _LEAST_FOR_NAMES * len(named) and "folder" in names and width >= _NARROW_BELOW:
        spare, widths["folder"] = spare + widths["folder"], 0
    least = _LEAST_IF_NARROW if width < _NARROW_BELOW else _LEAST_FOR_NAMES
    widths |= {name: min(30, width // 4 + (width < _NARROW_BELOW), max(spare // len(named), least)) for name in named}
    widths["subject"] = max(width - GUTTER - 1 - sum(widths.get(name, 0) for name in names), 0)
    return tuple((name, widths[name]) for name in names if widths[name])


def draw(row: Listed, columns: Columns, width: int, click: Piece, tick: Piece) -> Row:
    """`click` and `tick` are the targets of the row and of its left edge."""
    entry, base, unread = row.entry, row.base, row.entry.unread_count
    gutter: Row = (
        tick,
        ("✓", "flag bold") if row.is_picked else ("▎" if base in ("cursor", "resting") else " ", "accent"),
        ("●" if unread else " ", "accent"),
        click,
        ("★", "flag") if entry.flagged else ("↩" if flags.ANSWERED in entry.flags else " ", "muted"),
        (" ", ""),
    )
    size = f"{f'{unread:,}/' if unread else ''}{entry.thread_size:,}" if entry.thread_size > 1 else ""
    if row.is_hit and size and (matches := distinct(entry.members)) < entry.thread_size:
        size = f"{matches:,} of {entry.thread_size:,}"
    counted_in = "from" if any(name == "from" for name, _ in columns) else "subject"
    pieces = list(fit(gutter, GUTTER, base))
    for index, (name, room) in enumerate(columns):
        left, right = _cell(name, row, " unread" if unread else "", room)
        if name == counted_in and size:
            right += ((f" {size}", "count"),)
        if name in _NAMED or (name == "subject" and index + 1 < len(columns) and columns[index + 1][0] in _NAMED):
            right += ((" " * (1 + (room > 20)), ""),)
        if name == "from" and len(entry.participants) > 1:
            left = ((_whole_names(left[0][0], room - width_of(right)), left[0][1]),)
        if index and name in (*_NAMED, "subject") and columns[index - 1][0] not in (*_NAMED, "subject"):
            left = ((" ", ""), *left)
        pieces += fit(left, room, base, right)
    pieces += fit((MARKS.get(entry.mark, (" ", "")),), 1, base)
    return tuple(pieces) if GUTTER + 1 + sum(room for _, room in columns) == width else fit(tuple(pieces), width, base)


def _whole_names(names: str, room: int) -> str:
    """As many as fit, but at least the first."""
    while ", " in names and width_of([(names, "")]) > room:
        names = names.rpartition(", ")[0] + "…"
    return names


def _cell(name: Column, row: Listed, weight: str, room: int) -> tuple[Row, Row]:
    """What stands at its left, and at its right."""
    entry = row.entry
    match name:
        case "from":
            return ((correspondents(entry)[:200], f"sender{weight}"),), ()
        case "to":
            return ((entry.to_names[:200], f"sender{weight}"),), ()
        case "subject":
            tags = [(f" #{tag}", "tag") for tag in flags.tags(entry.flags) if not tag.startswith("$")][:3]
            return in_tree(entry, weight, room), fit(tuple(tags), min(width_of(tags), room // 2))
        case "attachment":
            return (), (("○" if entry.is_partial else "⊕" * entry.has_attachment, "muted"),)
        case "folder":
            return ((f" {row.where}", "muted"),), ()
        case "size":
            return (), ((file_size(entry.size), "muted"),)
        case "date":
            return (), ((row.date, "accent" if weight else "date"),)


def in_tree(entry: Entry, weight: str, room: int) -> Row:
    """Its branch of the tree, and then its subject or, if that says nothing new, its first words."""
    branch = (entry.branch.drawn(max(room * 9 // 20, 10)) if entry.branch else "", "tree")
    if entry.first_words is not None:
        return branch, (entry.first_words or "…", "italic" if weight else "soft italic")
    return branch, (entry.title[:400], f"subject{weight}") if entry.title else (NO_SUBJECT, "muted")
