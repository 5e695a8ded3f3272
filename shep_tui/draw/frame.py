"""Lays the panes out for the terminal's size, with the footer below and any dialog on top."""

from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len

from shep_tui.draw import footer, messages, reader, sidebar
from shep_tui.draw.cells import Row, crop, fit, padded

if TYPE_CHECKING:
    from shep_tui.session import Session

PREVIEW_FROM = 160
MIN_PREVIEW = 78  # Mail that is wrapped at 74 columns fits.
SIDEBAR_FROM = 72
HEADER_ROWS = 2
FOOTER_ROWS = 2


class Layout(NamedTuple):
    """The width of each pane, 0 if it is hidden."""

    sidebar: int = 0
    messages: int = 0
    reader: int = 0
    height: int = 0


def layout(session: "Session", width: int, height: int) -> Layout:
    height = max(height - FOOTER_ROWS, HEADER_ROWS + 1)
    reading = session.focus == "reader"
    side = min(28, max(20, width // 7))
    wanted = width >= (110 if reading else SIDEBAR_FROM) and session.sidebar_shown
    side = side if wanted or (session.focus == "sidebar" and width > 2 * side) else 0
    rest = width - side
    if width >= PREVIEW_FROM and session.preview_shown:
        preview = max(MIN_PREVIEW, rest // 2)
        return Layout(side, rest - preview, preview, height)
    return Layout(side, 0, rest, height) if reading else Layout(side, rest, 0, height)


def draw(session: "Session", width: int, height: int) -> list[Row]:
    panes = session.layout = layout(session, width, height)
    session.listing.resize(panes.height - HEADER_ROWS)
    columns = []
    if panes.sidebar:
        columns.append(
            padded(sidebar.draw(session, panes.sidebar, panes.height), panes.sidebar, panes.height, "surface")
        )
    if panes.messages:
        columns.append(padded(messages.draw(session, panes.messages, panes.height), panes.messages, panes.height))
    if panes.reader and panes.messages:
        columns.append([(("", "@"), ("┬" if y == 1 else "│" if y else " ", "rule")) for y in range(panes.height)])
    if panes.reader:
        columns.append(padded(reader.draw(session), reader.width(panes), panes.height))
    rows: list[Row] = [sum(parts, ()) for parts in zip(*columns, strict=True)]
    below = footer.draw(session, width)
    rows = [*rows[: max(0, height - len(below))], *below][:height]
    if session.dialog and (box := session.dialog.box(width, height - 1)):
        _cover(rows, box, width)
    return rows


def _cover(rows: list[Row], box: list[Row], width: int) -> None:
    size = sum(cell_len(text) for text, _ in box[0])
    left, top = max(0, (width - size) // 2), max(0, min((len(rows) - len(box)) // 2, len(rows) // 5))
    for y, row in enumerate(rows[: max(len(rows) - FOOTER_ROWS, top + len(box))]):
        dimmed = fit((("".join(text for text, _ in row), "faint"),), width)
        if top <= y < top + len(box):
            inside = (("", "@dialog"), *box[y - top]) if size <= width else crop(box[y - top], 0, width)
            dimmed = (*crop(dimmed, 0, left), *inside, ("", "@"), *crop(dimmed, left + size, width))
        rows[y] = dimmed
