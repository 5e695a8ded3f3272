"""The status of a signed or encrypted message, as the reader shows it."""

from typing import TYPE_CHECKING

from shep_tui.widgets.cells import Row, fit, target, wrap

if TYPE_CHECKING:
    from store.crypto.status import Tone

_STYLES = {"good": "success", "plain": "soft", "doubt": "warning", "bad": "error"}


def card(lines: "list[tuple[Tone, str]]", margin: str, width: int) -> list[Row]:
    """Its bar is in the first column, which no text of a message can reach."""
    return [
        fit((target("text"), ("┃", _STYLES[tone]), (margin[1:], ""), *row), width, "panel")
        for tone, text in lines
        for row in wrap(((text[:600], f"{_STYLES[tone]} bold"),), width - len(margin) - 1)
    ]
