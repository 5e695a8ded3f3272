"""Accounts, folders and saved searches."""

from typing import TYPE_CHECKING

from shep_tui.draw.cells import Row, fit, target

if TYPE_CHECKING:
    from shep_tui.session import Session


def draw(session: "Session", width: int, height: int) -> list[Row]:
    places = session.places()
    here = session.place_index()
    room = height - 2
    top = max(0, min(here - room // 2, len(places) - room))
    rows = [fit((("", "@"), (" ◆ ", "flag"), ("Shep", "bold")), width, "surface"), fit((), width, "surface")]
    for index, place in enumerate(places[top : top + room], top):
        if not place.goes_somewhere:
            rows.append(fit((target("none"), (f" {place.name.upper()}", "muted bold")), width, "surface"))
            continue
        current = index == here
        base = "surface" if not current else "cursor" if session.focus == "sidebar" else "resting"
        name = "  " * place.depth + place.name
        count = f" {place.count:,} " if place.count else " "
        left = (
            target("place", index),
            ("▎" if current else " ", "accent"),
            (f" {name}", "bold" if place.count and place.urgent else "" if current else "soft"),
            (" ↑" if place.pending else "", "muted"),
        )
        rows.append(fit(left, width, base, ((count, "accent" if place.urgent else "muted"),)))
    return rows
