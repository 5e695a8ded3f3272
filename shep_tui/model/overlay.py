"""Shows a decision before it is on disk, by patching the loaded rows and the counts with the store's predictors."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from shep_tui.model.pages import Snapshot
from shep_tui.model.selection import Selection
from store.actions import states
from store.actions.flags import SEEN
from store.actions.fold import fold
from store.actions.kinds import Action, Places, SetFlags
from store.disk.folders import Folder, Folders
from store.reader.listing import Entry, Member
from store.reader.search import Scope


class Effect:
    """What one decision is expected to change."""

    def __init__(
        self,
        chosen: Selection | None = None,
        actions: Mapping[int, Action] | None = None,
        tree: tuple[Folder, Action] | None = None,
    ) -> None:
        """`actions` is by source folder. `tree` is a change to a folder, which may not exist yet."""
        self.members = chosen.members if chosen else {}
        self.actions = actions or {}
        self.tree = tree
        self.rows: list[Entry] = []  # The loaded rows that it touched, for a list that no longer or not yet has them.
        self.scope: Scope | None = None  # Where those rows were listed.
        self.undoes = False
        self.changed = 0
        self.counts: Counter[tuple[int, bool]] = Counter()  # By (folder, unread).
        for source, before, count in chosen.shapes() if chosen and actions else ():
            after = self.actions[source].predict(before)
            self.changed += count * (after != before)
            for places, change in ((before, -count), (after, count)):
                for folder, flags in places.items():
                    self.counts[folder, SEEN not in flags] += change

    @property
    def moves(self) -> bool:
        return not all(isinstance(action, SetFlags) for action in self.actions.values())

    def predict(self, message: int, places: Places) -> Places:
        chosen = self.members.get(message)
        if chosen is None:
            return places
        action = self.actions[chosen.folder]
        if not self.undoes:
            return action.predict(places)
        # Between accounts the action is a remove, whose reversal is an upload that gives the message back.
        return fold(places, action.inverse(chosen.places, places)) if action.reversible else chosen.places

    def undone(self) -> "Effect":
        undo = copy.copy(self)
        undo.undoes, undo.tree = True, None
        undo.counts = Counter({place: -change for place, change in self.counts.items()})
        undo.rows = [replace(row, members=[self._after(member) for member in row.members]) for row in self.rows]
        return undo

    def _after(self, member: Member) -> Member:
        return replace(member, places=self.predict(member.message, member.places))

    def may_bring_into(self, scope: Scope) -> bool:
        """Only the store can say whether a message matches a query that it was not listed under."""
        return (self.undoes or self.moves) and (not scope.query or self.scope == scope)


class Intent:
    """An effect on its way to disk."""

    def __init__(self, effect: Effect) -> None:
        self.effect = effect
        self.revision: int | None = None  # Set by the writer before it commits, so no read can run ahead of it.

    def within(self, revision: int) -> bool:
        return self.revision is not None and self.revision <= revision


def patch_rows(snapshot: Snapshot, folders: Folders, effects: Sequence[Effect]) -> list[Entry]:
    if not effects:
        return snapshot.rows
    rows, scope = list(snapshot.rows), snapshot.scope
    members = {member.message: member for row in rows for member in row.members}
    threads = {row.thread for row in rows} if scope.threads else set()
    touched: set[int] = set()
    for effect in effects:
        if effect.scope and effect.scope.threads == scope.threads and effect.may_bring_into(scope):
            for row in effect.rows:
                if row.id not in members and row.thread not in threads:
                    rows.append(row)
                    members.update((member.message, member) for member in row.members)
                    touched.update(member.message for member in row.members)
                    threads.update([row.thread] if scope.threads else [])
        for message in effect.members.keys() & members.keys():
            member = members[message]
            places = effect.predict(message, member.places)
            members[message] = replace(member, places=places, mark=max(member.mark, states.MARK_PENDING))
            touched.add(message)

    patched = []
    for row in rows:
        if touched.isdisjoint([member.message for member in row.members]):
            patched.append(row)
        elif left := list(_inside([members[member.message] for member in row.members], snapshot.covered)):
            folder = folders.by_id.get(left[0].folder, row.folder)
            patched.append(replace(row, members=left, folder=folder, flags=left[0].places[left[0].folder]))
    return sorted(patched, key=lambda row: -row.key)


def patch_members(members: list[Member], effects: Sequence[Effect], covered: frozenset[int] | None) -> list[Member]:
    """The same for messages that were read without their rows."""
    if not effects:
        return members
    found = {member.message: member for member in members}
    for effect in effects:
        for message in effect.members.keys() & found.keys():
            found[message] = replace(found[message], places=effect.predict(message, found[message].places))
    return list(_inside(found.values(), covered))


def arrivals(members: list[Member], effects: Sequence[Effect], scope: Scope) -> list[Member]:
    """Messages that are not among `members` yet, but that an effect may bring into the scope."""
    absent: dict[int, Member] = {}
    present = {member.message for member in members} if effects else set()
    for effect in effects:
        if effect.may_bring_into(scope):
            for message in effect.members.keys() - present - absent.keys():
                member = effect.members[message]
                places = effect.actions[member.folder].predict(member.places) if effect.undoes else member.places
                absent[message] = replace(member, places=places)
    return list(absent.values())


def _inside(members: Iterable[Member], covered: frozenset[int] | None) -> Iterable[Member]:
    for member in members:
        held = [folder for folder in member.places if covered is None or folder in covered]
        if held:
            yield member if member.folder in held else replace(member, folder=held[0])


def patch_folders(folders: Folders, effects: Sequence[Effect]) -> Folders:
    if not effects:
        return folders
    by_id = dict(folders.by_id)
    for effect in effects:
        if effect.tree:
            subject, action = effect.tree
            own = {folder.id: folder for folder in by_id.values() if folder.account_id == subject.account_id}
            tree = action.predict_tree({number: folder.path for number, folder in own.items()})
            for number in own.keys() - tree.keys():
                del by_id[number]
            for number, path in tree.items():
                if number not in own or own[number].path != path:
                    by_id[number] = replace(own.get(number, subject), path=path, pending=True)
        for (number, unread), change in effect.counts.items():
            if change and (folder := by_id.get(number)):
                by_id[number] = replace(folder, total=folder.total + change, unread=folder.unread + change * unread)
    patched = copy.copy(folders)
    patched.by_id = by_id
    return patched
