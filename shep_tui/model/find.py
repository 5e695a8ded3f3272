"""Finding text in the message in focus: what is sought, where it is, and which match is the current one."""

from typing import NamedTuple

from shep_tui.lanes import Lanes
from shep_tui.model.bodies import Body, Lines
from store.query.spotting import Spotter

MAX_MATCHES = 10_000


class Match(NamedTuple):
    line: int
    number: int  # Among those in its line.
    is_quoted: bool


class Matches(NamedTuple):
    body: Body
    whole: list[Match]
    folded: list[Match]  # In the text with its long quotes shortened.


class Find:
    def __init__(self, lanes: Lanes, spotter: Spotter, typed: str = "") -> None:
        """`typed` is the text that a person asked for. Without it, the words are those of the list's search."""
        self.spotter, self.typed = spotter, typed
        self.current: int | None = None  # An index into the matches of the text as it is shown.
        self.goes_to_first = True  # As soon as the matches are known.
        self.is_off_screen = False  # The reader has yet to scroll to the current match.
        self._lanes = lanes
        self._matches: Matches | None = None
        self._asked: Body | None = None

    def matches(self, body: Body) -> Matches | None:
        """None until they are known."""
        if self._asked is not body:
            self._asked, self.current = body, None
            self._lanes.run_newest("find", lambda: _search(self.spotter, body), self._keep, lambda _: None)
        return self._matches if self._matches and self._matches.body is body else None

    def _keep(self, matches: Matches) -> None:
        self._matches = matches


def _search(spotter: Spotter, body: Body) -> Matches:
    whole = _matches_in(spotter, body.whole)
    return Matches(body, whole, _matches_in(spotter, body.folded) if body.folded and whole else whole)


def _matches_in(spotter: Spotter, lines: Lines) -> list[Match]:
    found: list[Match] = []
    for index in range(lines.count):
        if len(found) >= MAX_MATCHES:
            break
        if not (line := lines.at(index)).is_fold:
            spans = spotter.spans(line.shown)
            found += [Match(index, number, line.quote > 0) for number in range(len(spans))]
    return found
