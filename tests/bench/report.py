"""Figures, and the Markdown tables that show them."""

import math
from typing import NamedTuple


class NotDone(Exception):
    """The work that was timed did not really happen."""


def expect(found, wanted, what):
    if found != wanted:
        raise NotDone(f"{what}: found {found!r}, expected {wanted!r}")


def p95(samples):
    return sorted(samples)[math.ceil(0.95 * len(samples)) - 1]


def shown(value, unit="s"):
    if value is None:
        return ""
    if unit == "s":
        return f"{value:,.2f} s" if value >= 1 else f"{value * 1000:.{0 if value >= 0.0995 else 1}f} ms"
    if unit == "bytes":
        return f"{value / 1e6:,.1f} MB" if value >= 1e6 else f"{value / 1e3:,.1f} kB"
    return f"{value:.2%}" if unit == "share" else f"{value:,}"


class Target(NamedTuple):
    words: str
    limit: float
    relative: bool  # The limit is on Shep's figure divided by the peer's.


def faster(times):
    return Target(f"{times}× faster" if times > 1 else "no slower", 1 / times, True)


def within(times):
    return Target(f"within {times}×", times, True)


def part(divisor):
    return Target(f"1/{divisor} of it", 1 / divisor, True)


def under(limit, unit="s"):
    return Target(f"under {shown(limit, unit)}", limit, False)


def line(*cells):
    print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |", flush=True)


def heading(title, *columns):
    print(f"\n### {title}\n")
    line(*columns)
    print("|" + "---|" * len(columns), flush=True)


class Table:
    def __init__(self, title):
        self.title = title
        self.rows = []
        self.notes = []

    def add(self, work, shep, peer=None, theirs=None, target=None, unit="s"):
        if not self.rows:
            heading(self.title, "Work", "Shep", "Peer", "Shep ÷ peer", "Target", "Result")
        ratio = shep / theirs if theirs else None
        result = "" if target is None else "met" if (ratio if target.relative else shep) <= target.limit else "missed"
        words = target.words if target else ""
        self.rows.append(
            {"work": work, "unit": unit, "shep": shep, "peer": peer, "theirs": theirs, "ratio": ratio}
            | {"target": words, "result": result}
        )
        other = f"{peer} {shown(theirs, unit)}" if peer else ""
        line(work, shown(shep, unit), other, "" if ratio is None else f"{ratio:.3g}", words, result)

    def note(self, text):
        self.notes.append(text)
