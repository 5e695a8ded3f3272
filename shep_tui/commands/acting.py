"""Changing mail: flags, tags, moves, snoozing, deleting, and undoing any of them."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from shep_tui.commands import filing
from shep_tui.commands.staging import Deed, Subject, carry_out, stage, subject, subject_of
from shep_tui.dialogs.picker import Choice, Picker
from shep_tui.draw.cells import counted, long_date
from shep_tui.model.overlay import Effect, patch_members
from shep_tui.model.selection import Selection
from shep_tui.registry import command
from store.actions import flags
from store.actions.kinds import Action, Move, Remove, SetFlags
from store.disk.sql import GONE
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session
    from store.producer.decisions import Staged
    from store.producer.messages import Producer
    from store.producer.targets import Target
    from store.reader.listing import Entry

READ = SetFlags(add=(flags.SEEN,))
MARKS = {
    "read": (READ, "Mark {} read", "Marked {} read"),
    "unread": (SetFlags(remove=(flags.SEEN,)), "Mark {} unread", "Marked {} unread"),
    "flagged": (SetFlags(add=(flags.FLAGGED,)), "Flag {}", "Flagged {}"),
    "unflagged": (SetFlags(remove=(flags.FLAGGED,)), "Unflag {}", "Unflagged {}"),
}
SNOOZE_TIMES = ("in 3 hours", "tomorrow", "saturday", "monday", "in 1 week", "in 1 month")


def account_in_view(session: "Session") -> str | None:
    """Of the folder that is shown, else of the row under the cursor."""
    folders, row = session.viewed_folders(), session.listing.current
    return folders[0].account if len(folders) == 1 else row.folder.account if row else None


@command("archive", "Archive", "a")
def archive(session: "Session") -> None:
    if about := subject(session):
        filing.file_as(session, about, "archive", "Archive {}", "Archived {}")


@command("trash", "Move to the trash", "d", "delete")
def trash(session: "Session") -> None:
    if about := subject(session):
        filing.file_as(session, about, "trash", "Trash {}", "Trashed {}")


@command("junk", "Move to junk", "!")
def junk(session: "Session") -> None:
    if about := subject(session):
        filing.file_as(session, about, "junk", "Move {} to junk", "Moved {} to junk")


@command("purge", "Delete for good", "D")
def purge(session: "Session") -> None:
    if about := subject(session):
        actions = {folder.id: Remove(folder.id) for folder in about.sources}
        deed = Deed("Delete {} for good", "Deleted {} for good", actions, lambda p, targets: p.purge(targets), True)
        carry_out(session, about, deed)


@command("move", "Move to a folder", "m", argument="FOLDER")
def move(session: "Session", name: str = "") -> None:
    if about := subject(session):
        filing.transfer(session, about, name, copying=False)


@command("copy", "Copy to a folder", "C", argument="FOLDER")
def copy(session: "Session", name: str = "") -> None:
    if about := subject(session):
        filing.transfer(session, about, name, copying=True)


@command("folders", "Choose all the folders it is in", "M")
def folders(session: "Session") -> None:
    if about := subject(session):
        filing.choose_membership(session, about)


def _mark(session: "Session", about: Subject, how: str) -> None:
    action, asked, done = MARKS[how]
    actions = {folder.id: action for folder in about.sources}
    carry_out(session, about, Deed(asked, done, actions, lambda producer, targets: producer.mark(targets, how)))


def _held(about: Subject, flag: str) -> set[bool]:
    return {flag in places[source] for source, places, _ in about.chosen.shapes()}


@command("toggle-read", "Mark read or unread", "n")
def toggle_read(session: "Session") -> None:
    if about := subject(session):
        _mark(session, about, "read" if False in _held(about, flags.SEEN) else "unread")


@command("mark-read", "Mark read")
def mark_read(session: "Session") -> None:
    if about := subject(session):
        _mark(session, about, "read")


@command("mark-unread", "Mark unread")
def mark_unread(session: "Session") -> None:
    if about := subject(session):
        _mark(session, about, "unread")


@command("read-thread", "Mark the whole thread read", "ctrl+r")
def read_thread(session: "Session") -> None:
    row, effects = session.listing.require(), session.listing.effects

    def found(entries: list["Entry"]) -> None:
        members = patch_members([member for entry in entries for member in entry.members], effects, None)
        if unread := Selection(each for each in members if flags.SEEN not in each.places[each.folder]):
            _mark(session, subject_of(session, unread), "read")
        else:
            session.tell("The whole thread is read already.")

    if row:
        session.fetch(lambda: session.reader.thread(row.id), found)


def mark_opened(session: "Session", chosen: Selection) -> None:
    """No undo step, and no toast."""

    def work(producer: "Producer", targets: list["Target"]) -> "Staged":
        from store.producer.decisions import Options

        return producer.mark(targets, "read", Options(step=False))

    sources = subject_of(session, chosen).sources
    if all(folder.role != GONE for folder in sources):
        effect = Effect(chosen, {folder.id: READ for folder in sources})
        session.decisions.decide("", effect, lambda: stage(session, chosen, work, []), undoable=False)


@command("flag", "Flag or unflag", "s")
def flag(session: "Session") -> None:
    if about := subject(session):
        held = _held(about, flags.FLAGGED)
        if held == {True} or (True in held and not about.selected):
            _mark(session, about, "unflagged")
        elif about.selected:
            _mark(session, about, "flagged")
        else:  # A thread is flagged by its newest message.
            _mark(session, subject_of(session, Selection(list(about.chosen.members.values())[:1])), "flagged")


@command("tag", "Add or remove a tag", "t", argument="+TAG -TAG")
def tag(session: "Session", changes: str = "") -> None:
    about = subject(session)
    if about is None:
        return

    def change(*words: str) -> None:
        add = tuple(flags.check_tag(word.removeprefix("+")) for word in words if not word.startswith("-"))
        remove = tuple(flags.check_tag(word[1:]) for word in words if word.startswith("-"))
        shown = " ".join([*(f"+{each}" for each in add), *(f"-{each}" for each in remove)])
        actions = {folder.id: SetFlags(add, remove) for folder in about.sources}
        deed = Deed(f"Tag {{}} {shown}", f"Tagged {{}} {shown}", actions, lambda p, found: p.tag(found, add, remove))
        carry_out(session, about, deed)

    def offer(known: list[str]) -> None:
        held: Counter[str] = Counter()
        for source, places, count in about.chosen.shapes():
            held.update(dict.fromkeys(flags.tags(places[source]), count))
        known += [name for row in session.listing.rows for name in flags.tags(row.flags)]  # Some are not on disk yet.
        names = {name.lower(): name for name in (*held, *known) if name in held or not name.startswith("$")}

        def choice(name: str) -> Choice:
            if held[name] == len(about.chosen):
                return Choice(name, partial(change, f"-{name}"), "✓ remove")
            return Choice(name, partial(change, f"+{name}"), "on some, add" if held[name] else "add")

        def invent(name: str) -> Choice | None:
            return (
                None if name.lower() in names else Choice(flags.check_tag(name), partial(change, f"+{name}"), "new tag")
            )

        choices = [choice(name) for name in names.values()]
        title = f"Tag {counted(len(about.chosen))}"
        none = "There are no tags yet. Type a name to make one."
        session.dialog = Picker(session, title, choices, invent=invent, placeholder="Type a tag", when_empty=none)

    if changes:
        change(*changes.split())
    else:
        session.fetch(session.reader.tags, offer)


@command("snooze", "Snooze", "z", argument="WHEN")
def snooze(session: "Session", when: str = "") -> None:
    from store.query.dates import parse_when

    about = subject(session)
    if about is None:
        return

    def until(moment: float) -> Callable[[], None]:
        words = f"{{}} until {long_date(moment)}"
        return lambda: filing.file_as(session, about, "snoozed", f"Snooze {words}", f"Snoozed {words}", moment)

    def choice(text: str) -> Choice:
        moment = parse_when(text, time.time())
        return Choice(text.capitalize(), until(moment), long_date(moment))

    def invent(text: str) -> Choice | None:
        return None if any(each.startswith(text.lower()) for each in SNOOZE_TIMES) else choice(text)

    if when:
        until(parse_when(when))()
        return
    title = f"Snooze {counted(len(about.chosen))} until"
    choices = [choice(each) for each in sorted(SNOOZE_TIMES, key=parse_when)]
    example = "fri 9am, in 2 hours, 14 March…"
    session.dialog = Picker(session, title, choices, invent=invent, invented_first=True, placeholder=example)


@command("unsnooze", "Bring snoozed mail back now", "Z")
def unsnooze(session: "Session") -> None:
    if about := subject(session):
        if any(folder.role != "snoozed" for folder in about.sources):
            raise ShepError("Only snoozed mail can be brought back.")
        actions: dict[int, Action] = {}
        for folder in about.sources:
            inbox = session.folders().with_role(folder.account_id, "inbox")
            actions[folder.id] = Move(folder.id, inbox.id) if inbox else Remove(folder.id)
        carry_out(session, about, Deed("Unsnooze {}", "Unsnoozed {}", actions, lambda p, found: p.unsnooze(found)))


@command("restore", "Put back mail gone from the server", "+")
def restore(session: "Session") -> None:
    if about := subject(session):
        if any(folder.role != GONE for folder in about.sources):
            raise ShepError("Only mail that is gone from the server can be restored. Search for is:gone.")
        actions = {folder.id: Remove(folder.id) for folder in about.sources}
        deed = Deed("Restore {}", "Restored {}", actions, lambda p, found: p.restore(found), predictable=False)
        carry_out(session, about, deed)


@command("undo", "Undo", "u")
def undo(session: "Session") -> None:
    session.decisions.undo()


@command("redo", "Redo", "U")
def redo(session: "Session") -> None:
    session.decisions.redo()
