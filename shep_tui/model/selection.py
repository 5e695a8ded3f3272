"""A set of messages, with a tally that lets 100,000 of them be counted and predicted within one key press."""

from collections import Counter
from collections.abc import Iterable, Iterator

from store.actions.kinds import Places
from store.reader.listing import Entry, Member


class Selection:
    def __init__(self, members: Iterable[Member] = ()) -> None:
        self.members: dict[int, Member] = {}
        self._shapes: Counter[tuple[int, tuple[tuple[int, str], ...]]] = Counter()
        self.add(members)

    def __len__(self) -> int:
        return len(self.members)

    def add(self, members: Iterable[Member]) -> None:
        for member in members:
            self.discard(member.message)
            self.members[member.message] = member
            self._shapes[member.folder, tuple(member.places.items())] += 1

    def discard(self, message: int) -> None:
        if member := self.members.pop(message, None):
            self._shapes[member.folder, tuple(member.places.items())] -= 1

    def touches(self, row: Entry) -> bool:
        return bool(self.members) and any(member.message in self.members for member in row.members)

    def freshen(self, rows: Iterable[Entry]) -> None:
        """Takes the flags and places of its messages from these rows."""
        self.add([member for row in rows for member in row.members if member.message in self.members])

    def copy(self) -> "Selection":
        twin = Selection()
        twin.members, twin._shapes = self.members.copy(), self._shapes.copy()
        return twin

    def shapes(self) -> Iterator[tuple[int, Places, int]]:
        """(source folder, places, number of messages) for each set of messages that an action treats alike."""
        return ((folder, dict(places), count) for (folder, places), count in self._shapes.items() if count)

    def sources(self) -> Counter[int]:
        found: Counter[int] = Counter()
        for folder, _, count in self.shapes():
            found[folder] += count
        return found
