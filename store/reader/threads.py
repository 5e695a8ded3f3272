"""A thread's messages as a tree, in which the copies of a message are one."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from store.disk import details, kin, sorting
from store.disk.database import Database
from store.disk.kin import Node
from store.mail.tree import Tree, find_parents
from store.query.folding import KEYS_PER_SECOND
from store.terms import MessageId

_WORTH_KEEPING = 200  # Messages in a thread whose tree is remembered, since every change to a flag reads it again.


class Thread:
    """`keys` and `ids` have, for each rank in the tree, those of its copies. The one to show comes first."""

    def __init__(self, tree: Tree, ranked: Sequence[Node], copies: Iterable[list[Node]] = ()) -> None:
        self.tree = tree
        self.keys: list[Sequence[int]] = [(node[0],) for node in ranked]
        self.ids: list[Sequence[MessageId]] = [(node[1],) for node in ranked]
        self.ranks = {node[1]: rank for rank, node in enumerate(ranked)}
        for group in copies:
            rank = self.ranks[group[0][1]]
            self.keys[rank], self.ids[rank] = [node[0] for node in group], [node[1] for node in group]
            self.ranks.update(dict.fromkeys(self.ids[rank], rank))

    @classmethod
    def of_one(cls, key: int, message: MessageId) -> "Thread":
        return cls(Tree([-1]), [(key, message, 0, 0, 0)])

    def __len__(self) -> int:
        return len(self.keys)

    def parent(self, rank: int) -> MessageId | None:
        return self.ids[above][0] if (above := self.tree.parents[rank]) >= 0 else None


def thread_of(db: Database, nodes: Sequence[Node]) -> Thread:
    return _grow(db, nodes) if len(nodes) < _WORTH_KEEPING else _remembered(db, tuple(nodes))


def _grow(db: Database, nodes: Sequence[Node]) -> Thread:
    copies = _copies(db, nodes)
    firsts = _in_order(db, [node for node in nodes if node[0] not in copies or copies[node[0]][0] is node])
    own, answered = [node[2] for node in firsts], [node[3] for node in firsts]
    here = {0, *own}
    if len(here) <= len(own):  # Of two messages with one Message-ID, replies are to the one that was stored first.
        stored_first = {node[2]: node[4] or node[1] for node in sorted(nodes, key=lambda node: -node[1])}
        own = [node[2] if stored_first[node[2]] == (node[4] or node[1]) else 0 for node in firsts]
    orphans = {node[0]: index for index, node in enumerate(firsts) if node[3] not in here}
    ancestors = {orphans[key]: names for key, names in details.ancestors(db, orphans).items()} if orphans else {}
    tree = Tree(find_parents(own, answered, ancestors))
    return Thread(tree, [firsts[index] for index in tree.order], copies.values())


_remembered = lru_cache(maxsize=4)(_grow)


def matching(db: Database, thread: int, keys: Collection[int]) -> Thread:
    """The tree of only these messages of a thread."""
    return thread_of(db, [node for node in kin.nodes(db, thread) if node[0] in keys])


def largest_first(db: Database, keys: Collection[int]) -> list[int]:
    """Of a message's copies the largest is shown: it has the list's headers, which a reply to the list needs."""
    return [sorting.key_of(score) for score in sorted(sorting.scores(db, "size", keys), reverse=True)]


def _copies(db: Database, nodes: Sequence[Node]) -> dict[int, list[Node]]:
    """By key, for each message that has copies, all of them."""
    counts = Counter([node[4] for node in nodes])
    copied = {node[0]: node for node in nodes if node[4] and counts[node[4]] > 1} if len(counts) < len(nodes) else {}
    groups: dict[int, list[Node]] = {}
    for key in largest_first(db, copied) if copied else ():
        groups.setdefault(copied[key][4], []).append(copied[key])
    return {key: groups[node[4]] for key, node in copied.items()}


def _in_order(db: Database, nodes: list[Node]) -> list[Node]:
    """By date and, within a second, by subject: the patches of a series may all have one date."""
    # Messages with one date have keys that follow each other, also where other mail has pushed them past their second.
    close = {node[1] for pair in pairwise(nodes) if pair[1][0] - pair[0][0] < KEYS_PER_SECOND - 1 for node in pair}
    if not close:
        return nodes
    known = kin.dates_and_subjects(db, close)
    ordered = iter(sorted((node for node in nodes if node[1] in close), key=lambda node: known[node[1]]))
    return [next(ordered) if node[1] in close else node for node in nodes]
