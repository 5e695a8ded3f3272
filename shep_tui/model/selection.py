"""A set of messages, with a tally that lets 100,000 of them be counted and predicted within one key press."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from store.mail.text import counted
from store.reader.listing import MOST_TOLD_APART, Entry, Member, distinct
from store.terms import FolderId, MessageId


def shape(member: Member) -> Hashable:
    """The same for two messages that every intent treats alike."""
    return member.folder, tuple(member.placements.items()), member.away


class Selection:
    def __init__(self, members: Iterable[Member] = ()) -> None:
        self.members: dict[MessageId, Member] = {}
        self._tally: Counter[Hashable] = Counter()
        self._examples: dict[Hashable, Member] = {}
        self.add(members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def amount(self) -> str:
        """Such as "3 messages", and "1 message and 1 copy"."""
        different = distinct(self.members.values()) if len(self) <= MOST_TOLD_APART else len(self)
        copies = len(self) - different
        return counted(different) + (f" and {copies:,} {'copy' if copies == 1 else 'copies'}" if copies else "")

    def add(self, members: Iterable[Member]) -> None:
        for member in members:
            self.discard(member.message)
            self.members[member.message] = self._examples[key := shape(member)] = member
            self._tally[key] += 1

    def discard(self, message: MessageId) -> None:
        if member := self.members.pop(message, None):
            self._tally[shape(member)] -= 1

    def touches(self, row: Entry) -> bool:
        return bool(self.members) and any(member.message in self.members for member in row.members)

    def freshen(self, rows: Iterable[Entry]) -> None:
        """Takes the placements of its messages from these rows."""
        self.add([member for row in rows for member in row.members if member.message in self.members])

    def copy(self) -> "Selection":
        twin = Selection()
        twin.members, twin._tally, twin._examples = self.members.copy(), self._tally.copy(), self._examples.copy()
        return twin

    def shapes(self) -> Iterator[tuple[Member, int]]:
        """One message of each shape, and how many have that shape."""
        return ((self._examples[key], count) for key, count in self._tally.items() if count)

    def sources(self) -> Counter[FolderId]:
        """How many of them are listed in each folder."""
        found: Counter[FolderId] = Counter()
        for member, count in self.shapes():
            found[member.folder] += count
        return found
