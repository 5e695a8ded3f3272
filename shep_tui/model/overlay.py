"""The overlay: shows an intent before it is on disk, by folding its plan over the loaded rows and the counts."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence, Set

from msgspec.structs import replace

from shep_tui.model.selection import Selection, shape
from shep_tui.model.views import Snapshot
from store.actions.action import Action, Placements
from store.actions.flags import SEEN
from store.actions.fold import fold, unfold
from store.actions.folders import Folders
from store.actions.intents.base import Away, Intent, MailIntent
from store.reader.listing import Entry, Member
from store.reader.reader import Reader
from store.terms import FolderId, Layout, Mark, MessageId, Scope

Counts = Counter[tuple[FolderId, bool]]
"""How many messages each folder gains, read and unread."""


class Effect:
    """What an intent is expected to change. Making one raises a ShepError if the intent cannot be carried out."""

    def __init__(self, intent: Intent, folders: Folders, chosen: Selection | None = None) -> None:
        self.intent = intent
        self.members = chosen.members if chosen else {}
        self.folder_plan = None if isinstance(intent, MailIntent) else intent.plan(folders)
        self.rows: list[Entry] = []  # The loaded rows that it touched, for a list that no longer or not yet has them.
        self.scope: Scope | None = None  # Where those rows were listed, and how.
        self.layout: Layout | None = None
        self.revision: int | None = None  # Set by the writer before it commits, so no read can run ahead of it.
        self.changed = 0  # How many of the messages need a change.
        self.moves = self.undoes = False
        self.undo_is_known = self.folder_plan is None  # Whether its undo can be shown before the store has staged it.
        self.counts: Counts = Counter()
        self._undo_counts: Counts = Counter()
        self._planned: dict[Hashable, tuple[list[Action], Away | None]] = {}  # For each shape.
        for member, count in chosen.shapes() if chosen else ():
            assert isinstance(intent, MailIntent)
            mail = member.as_mail()
            actions, after = intent.actions(folders, mail), intent.predict(folders, mail)
            undone = unfold(mail.placements, actions, after.placements)
            self._planned[shape(member)] = actions, after.away
            self.changed += count * bool(intent.rows(folders, mail))
            self.moves |= after.placements.keys() != mail.placements.keys()
            self.undo_is_known &= undone is not None
            _count(self.counts, mail.placements, after.placements, count)
            _count(self._undo_counts, after.placements, undone or {}, count)

    def within(self, revision: int) -> bool:
        """Whether a read at this revision shows it already."""
        return self.revision is not None and self.revision <= revision

    def applied_to(self, member: Member) -> Member:
        chosen = self.members.get(member.message)
        if chosen is None:
            return member
        actions, away = self._planned[shape(chosen)]
        if self.undoes:
            undone = unfold(chosen.placements, actions, member.placements)
            return replace(member, placements=undone or member.placements, away=chosen.away)
        return replace(member, placements=fold(member.placements, actions), away=away)

    def before(self, message: MessageId) -> Member:
        """One of its messages, as this effect finds it."""
        member = self.members[message]
        actions, away = self._planned[shape(member)]
        return replace(member, placements=fold(member.placements, actions), away=away) if self.undoes else member

    def undone(self) -> "Effect":
        undo = copy.copy(self)
        undo.undoes, undo.counts = True, self._undo_counts
        undo.rows = [replace(row, members=[self.applied_to(member) for member in row.members]) for row in self.rows]
        return undo

    def may_bring_into(self, scope: Scope) -> bool:
        """Whether it can add rows to this list. Only the store knows if a message matches another list's query."""
        return (self.undoes or self.moves) and (not scope.query or scope.is_like(self.scope))


def _count(counts: Counts, before: Placements, after: Placements, messages: int) -> None:
    for placements, change in ((before, -messages), (after, messages)):
        for folder, flags in placements.items():
            counts[folder, SEEN not in flags] += change


def patch_rows(snapshot: Snapshot, folders: Folders, effects: Sequence[Effect]) -> list[Entry]:
    """The loaded rows, as they will be once the effects are on disk."""
    if not effects:
        return snapshot.rows
    rows, scope = list(snapshot.rows), snapshot.scope
    members = {member.message: member for row in rows for member in row.members}
    threads = {row.thread for row in rows} if scope.threads else set()
    touched: set[MessageId] = set()
    for effect in effects:
        fits = effect.scope and (effect.scope.threads, effect.layout) == (scope.threads, snapshot.request.layout)
        if fits and effect.may_bring_into(scope):
            for row in effect.rows:
                if row.id not in members and (row.branch or row.thread not in threads):
                    rows.append(row)
                    members.update((member.message, member) for member in row.members)
                    touched.update(member.message for member in row.members)
                    threads.update([row.thread] if scope.threads else [])
        for message in effect.members.keys() & members.keys():
            member = effect.applied_to(members[message])
            members[message] = replace(member, mark=max(member.mark, Mark.PENDING))
            touched.add(message)

    patched = []
    for row in rows:
        if touched.isdisjoint([member.message for member in row.members]):
            patched.append(row)
        elif left := _inside([members[member.message] for member in row.members], snapshot.covered):
            patched.append(with_members(row, left, folders))
    return sorted(patched, key=lambda row: -row.place)


def with_members(row: Entry, members: list[Member], folders: Folders) -> Entry:
    head = members[0]
    folder = folders.by_id.get(head.folder, row.folder)
    return replace(row, members=members, folder=folder, flags=head.placements[head.folder])


def patch_members(members: list[Member], effects: Sequence[Effect], covered: Set[FolderId] | None) -> list[Member]:
    """The same for messages that were read without their rows."""
    if not effects:
        return members
    found = {member.message: member for member in members}
    for effect in effects:
        for message in effect.members.keys() & found.keys():
            found[message] = effect.applied_to(found[message])
    return _inside(found.values(), covered)


def frozen(
    reader: Reader, scope: Scope, unsaved: Sequence[Effect], read: Callable[[], list[Member]], whole: bool = False
) -> list[Member]:
    """The scope's messages that `read` gives, as one snapshot has them under the overlay.

    If they are the `whole` scope, those that an effect brings into it are added.
    """
    with reader.snapshot() as revision:
        members, covered = read(), reader.covered(scope)
    effects = [each for each in unsaved if not each.within(revision)]
    return patch_members(members + (_arrivals(members, effects, scope) if whole else []), effects, covered)


def _arrivals(members: list[Member], effects: Sequence[Effect], scope: Scope) -> list[Member]:
    """Messages that are not among `members` yet, but that an effect may bring into the scope."""
    absent: dict[MessageId, Member] = {}
    present = {member.message for member in members} if effects else set()
    for effect in effects:
        if effect.may_bring_into(scope):
            absent |= {message: effect.before(message) for message in effect.members.keys() - present - absent.keys()}
    return list(absent.values())


def _inside(members: Iterable[Member], covered: Set[FolderId] | None) -> list[Member]:
    found = []
    for member in members:
        if member.folder in member.placements and (covered is None or member.folder in covered):
            found.append(member)
        elif held := [folder for folder in member.placements if covered is None or folder in covered]:
            found.append(replace(member, folder=held[0]))
    return found


def patch_folders(folders: Folders, effects: Sequence[Effect]) -> Folders:
    """The folders and their counts, as they will be once the effects are on disk."""
    if not effects:
        return folders
    for plan in filter(None, [effect.folder_plan for effect in effects]):
        folders = plan.folders_after(folders)
    by_id = dict(folders.by_id)
    for effect in effects:
        for (number, unread), change in effect.counts.items():
            if change and (folder := by_id.get(number)):
                by_id[number] = replace(folder, total=folder.total + change, unread=folder.unread + change * unread)
    return folders.with_folders(by_id.values())
