"""Arranges the matches of a search as the lines of a list: sorted, grouped into threads, and unfolded into trees."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from store.disk import kin, sorting
from store.disk.database import Database
from store.disk.search import Search
from store.mail.tree import Branch
from store.reader import threads
from store.terms import Layout, MessageId

_RANK_BITS = 32  # A place is the score of the line or its thread, and below that its position in the tree.
_FIRST_RANK = (1 << _RANK_BITS) - 1


class Group(NamedTuple):
    """A thread, or the copies of a message."""

    thread: int
    keys: list[int]  # Of those that match, newest first.
    essences: dict[int, int]  # By key, of all that are in the view.


class Line(NamedTuple):
    place: int
    keys: Sequence[int]  # Of the messages that it stands for. The first is the one that it shows.
    group: Group | None = None
    branch: Branch | None = None  # In a tree.
    above: MessageId | None = None  # See `Thread.compared_with`.


class Lines:
    def __init__(self, db: Database, search: Search, by_thread: bool, layout: Layout) -> None:
        self._db, self._search, self._by_thread, self._layout = db, search, by_thread, layout

    def read(self, start: int, downwards: bool, expected: int) -> Iterator[Line]:
        """From the place `start` on. `expected` is about how many the caller will take."""
        layout = self._layout
        first = self._turned(min(start >> _RANK_BITS, sorting.HIGHEST))
        expected *= 2 if self._by_thread else 1
        scores = sorting.walk(self._db, self._search, layout.sort, first, downwards != layout.reverse, expected)
        for score, group in self._grouped(scores, expected):
            place = self._turned(score) << _RANK_BITS | _FIRST_RANK
            if group and self._is_unfolded(group):
                yield from self._tree(group, place, start, downwards)
            elif place <= start if downwards else place >= start:
                yield Line(place, self._shown_first(group) if group else (sorting.key_of(score),), group)

    def place_of(self, key: int, message: MessageId) -> int | None:
        """That of the line which stands for a message, or for its thread."""
        groups = self._groups([key], set()) if self._by_thread or self._layout.once else []
        if not (group := groups[0] if groups else Group(0, list(self._search.among([key])), {})).keys:
            return None
        place = self._turned(self._scores([group])[0]) << _RANK_BITS | _FIRST_RANK
        if self._is_unfolded(group):
            return place - threads.matching(self._db, group.thread, set(group.keys)).ranks.get(message, 0)
        return place

    def _turned(self, score: int) -> int:
        return sorting.HIGHEST - score if self._layout.reverse else score

    def _is_unfolded(self, group: Group) -> bool:
        layout = self._layout
        return self._by_thread and len(group.keys) > 1 and layout.unfold != (group.thread in layout.toggled)

    def _shown_first(self, group: Group) -> list[int]:
        """A thread shows its newest message, and a message its largest copy."""
        newest = len(group.keys) > 1 and group.essences[group.keys[0]]
        copies = [key for key in group.keys if group.essences[key] == newest] if newest else []
        if len(copies) < 2:
            return group.keys
        others = [key for key in group.keys if group.essences[key] != newest]
        return threads.largest_first(self._db, copies) + others

    def _grouped(self, scores: Iterator[int], size: int) -> Iterator[tuple[int, Group | None]]:
        """Each group comes once, at the score that it is sorted by."""
        if not (self._by_thread or self._layout.once):
            yield from ((score, None) for score in scores)
            return
        standing_at: dict[int, Group] = {}
        grouped: set[int] = set()
        while batch := {sorting.key_of(score): score for score in islice(scores, min(size, 5000))}:
            groups = self._groups([key for key in batch if key not in grouped], set(batch))
            standing_at.update(zip(self._scores(groups), groups, strict=True))
            grouped.update(*[group.keys for group in groups])
            for key, score in batch.items():
                if score in standing_at or key not in grouped:
                    yield score, standing_at.pop(score, None)
            size *= 2

    def _groups(self, keys: Sequence[int], matched: set[int]) -> list[Group]:
        found = (kin.threads_of if self._by_thread else kin.copies_of)(self._db, keys) if keys else {}
        matched |= self._search.among([key for essences in found.values() for key in essences if key not in matched])
        return [Group(name, sorted(matched.intersection(each), reverse=True), each) for name, each in found.items()]

    def _scores(self, groups: Sequence[Group]) -> list[int]:
        """A group is sorted by its newest match, its largest or, by sender or subject, its first."""
        sort = self._layout.sort
        deciding = [
            each.keys if sort == "size" else each.keys[:1] if sort == "date" else each.keys[-1:] for each in groups
        ]
        scores = sorting.scores(self._db, sort, [key for keys in deciding for key in keys])
        by_key = {sorting.key_of(score): score for score in scores}
        return [max(map(by_key.__getitem__, keys)) for keys in deciding]

    def _tree(self, group: Group, place: int, start: int, downwards: bool) -> Iterator[Line]:
        thread = threads.matching(self._db, group.thread, set(group.keys))
        tree, skipped = thread.tree, place - start
        ranks = range(max(skipped, 0), len(tree)) if downwards else range(min(skipped, len(tree) - 1), -1, -1)
        for rank in ranks:
            branch = tree.branch(rank) if len(tree) > 1 else None
            yield Line(place - rank, thread.keys[rank], group, branch, thread.compared_with(rank))
