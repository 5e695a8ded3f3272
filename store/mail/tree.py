"""A thread as a tree of replies, and the lines that draw it."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_CHAINED_FROM = 3  # The level from which a run of single answers stops moving to the right.
_LABEL_CELLS = 5


class Branch(NamedTuple):
    """Where a message stands in its tree."""

    rank: int  # In reading order.
    depth: int  # How many of its ancestors are in the tree.
    level: int  # How far it is indented.
    rails: int  # A bit for each level at which a later answer is still to come.
    is_chained: bool  # It answers the line above, and is drawn straight below it.
    skips: bool  # What it answers is left out of this tree, so it hangs from an earlier ancestor.
    deepest: int  # The highest level in the tree.
    parent: int  # Its rank, or -1.
    before: int  # The rank of the previous answer to the same message, else of that message, else -1.
    after: int  # The first rank past its subthread, which is that of its next sibling if it has one.

    def drawn(self, cells: int) -> str:
        """Two cells for each level or, if the tree needs more than `cells` for that, one.

        A line that is too deep even so starts again from the left, after the number of levels that it leaves out.
        """
        if not self.level:
            return "┄ " if self.rank else ""
        gap, step = " " * (2 * self.deepest <= cells), max(cells // 2, 1)
        hidden = 0 if gap or self.level < cells else _LABEL_CELLS - (cells - 1 - self.level) // step * step
        hidden = min(hidden, self.level - 1)
        rails = "".join(("│" if self.rails >> level & 1 else " ") + gap for level in range(hidden + 1, self.level))
        own = "↳ " if self.is_chained else ("├" if self.rails >> self.level & 1 else "└") + ("┄" if self.skips else "─")
        return (f"+{hidden}".ljust(_LABEL_CELLS) if hidden else "") + rails + own


def find_parents(own: Sequence[int], answered: Sequence[int], ancestors: Mapping[int, Sequence[int]]) -> list[int]:
    """For each of a thread's messages, oldest first, the index of its nearest ancestor among them, or -1.

    `own` and `answered` have the hash of each one's Message-ID, and of the one that it answers. `ancestors` has, by
    index, all the references of those whose parent is not among them.
    """
    index_of = dict(zip(reversed(own), reversed(range(len(own))), strict=True))
    index_of.pop(0, None)
    parents = [index_of.get(name, -1) for name in answered]
    above = _missing_links(index_of, ancestors)
    for index, names in sorted(ancestors.items()):
        if here := [index_of[name] for name in names if name in index_of]:
            # References may be out of order, but one that another of them answers is not the nearest.
            answered_ones = {parents[each] for each in here}
            parents[index] = next((each for each in reversed(here) if each not in answered_ones), here[-1])
        elif names:
            name, passed = names[0], []
            while name in above:
                passed.append(name)
                name = above.pop(name)
            above.update((each, name) for each in passed if each != name)  # The next one need not walk it again.
            parents[index] = index_of.get(name, -1)
    _break_circles(parents)
    return parents


def _missing_links(index_of: Mapping[int, int], ancestors: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """What each missing message answered, as the references of others tell it. It cannot answer a later one."""
    first_named = {name: index for index, names in sorted(ancestors.items(), reverse=True) for name in names}
    links = (link for names in ancestors.values() for link in pairwise(names) if link[1] not in index_of)
    return {name: before for before, name in links if index_of.get(before, -1) < first_named[name]}


def _break_circles(parents: list[int]) -> None:
    reached_from = [-1] * len(parents)
    for start, parent in enumerate(parents):
        if parent >= start:  # A circle has at least one such link, and other mail hardly ever.
            index = start
            while index >= 0 and reached_from[index] < 0:
                reached_from[index], index = start, parents[index]
            if index >= 0 and reached_from[index] == start:
                parents[index] = -1


class Tree:
    """Messages in reading order: each is followed by its answers, oldest first. A message is known by its rank."""

    def __init__(self, parents: Sequence[int], skipping: Set[int] = frozenset()) -> None:
        """`parents` is from `find_parents`, for messages that are oldest first. See `Branch.skips`."""
        answers: dict[int, list[int]] = {}
        for index, parent in enumerate(parents):
            answers.setdefault(parent, []).append(index)
        self.order: list[int] = []  # The index that each had in `parents`.
        self.parents: list[int] = []
        self._branches: list[tuple[int, int, int, bool]] = []
        waiting = [(index, -1, False, (0, 0, 0, False)) for index in reversed(answers.get(-1, ()))]
        while waiting:
            index, parent, is_alone, branch = waiting.pop()
            rank = len(self.order)
            self.order.append(index)
            self.parents.append(parent)
            self._branches.append(branch)
            if own := answers.get(index):
                depth, level, rails, _ = branch
                is_chained = is_alone and len(own) == 1 and level >= _CHAINED_FROM and own[0] not in skipping
                level += not is_chained
                waiting.append((own[-1], rank, len(own) == 1, (depth + 1, level, rails, is_chained)))
                if len(own) > 1:
                    branch = depth + 1, level, rails | 1 << level, False
                    waiting += [(earlier, rank, False, branch) for earlier in own[-2::-1]]
        self._skipping, self._deepest = skipping, max([branch[1] for branch in self._branches], default=0)

    def __len__(self) -> int:
        return len(self.order)

    def branch(self, rank: int) -> Branch:
        before, after = self._neighbours
        skips = self.order[rank] in self._skipping
        return Branch(rank, *self._branches[rank], skips, self._deepest, self.parents[rank], before[rank], after[rank])

    def subthread(self, rank: int) -> range:
        """A message and all that answer it, however indirectly."""
        return range(rank, self._neighbours[1][rank])

    @cached_property
    def _neighbours(self) -> tuple[list[int], list[int]]:
        before, after = self.parents.copy(), [len(self)] * len(self)
        for rank, parent in enumerate(self.parents):
            ended = rank - 1
            while ended != parent:
                before[rank], after[ended], ended = ended, rank, self.parents[ended]
        return before, after
