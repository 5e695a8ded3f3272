"""The steps that every action on mail shares: who is meant, the review, and the way to the writer."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from shep_tui.dialogs.review import Review
from shep_tui.draw.cells import counted
from shep_tui.model.decisions import ORIGIN
from shep_tui.model.overlay import Effect
from shep_tui.model.places import folder_name
from shep_tui.model.selection import Selection
from store.actions.kinds import Action
from store.disk.folders import Folder
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session
    from store.producer.decisions import Staged
    from store.producer.messages import Producer
    from store.producer.targets import Target

Stage = Callable[["Producer", list["Target"]], "Staged"]


class Subject(NamedTuple):
    """The messages that a command is about, fixed when its key is pressed."""

    chosen: Selection
    selected: bool
    sources: dict[Folder, int]

    @property
    def accounts(self) -> list[int]:
        return list(dict.fromkeys(folder.account_id for folder in self.sources))


def subject_of(session: "Session", chosen: Selection, selected: bool = False) -> Subject:
    folders = session.folders().by_id
    sources = chosen.sources()
    if not sources.keys() <= folders.keys():
        raise ShepError("Some of these messages were in a folder that is no longer there. Select them again.")
    return Subject(chosen, selected, {folders[number]: count for number, count in sources.most_common()})


def subject(session: "Session") -> Subject | None:
    """The selection, unless a message is open; else the row under the cursor."""
    listing = session.listing
    if listing.selection and session.focus != "reader":
        listing.selection.freshen(listing.rows)
        return subject_of(session, listing.selection.copy(), selected=True)
    row = listing.require()
    return subject_of(session, Selection(row.members)) if row else None


class Deed(NamedTuple):
    asked: str  # With {} where the count goes, as in "Archive {}".
    done: str
    actions: Mapping[int, Action]  # By source folder.
    stage: Stage
    permanent: bool = False
    predictable: bool = True
    unchanged: str = ""  # What to say instead, if it would change nothing.
    first: Callable[[], object] | None = None  # Runs once it is approved, as when a folder has to be made.


def carry_out(session: "Session", about: Subject, deed: Deed) -> None:
    effect = Effect(about.chosen, deed.actions)
    if deed.unchanged and not effect.changed:
        session.tell(deed.unchanged)
        return
    amount = counted(effect.changed if deed.unchanged else len(about.chosen))

    def go() -> None:
        session.decisions.check_room()
        if deed.first:
            deed.first()
        left: list[int] = []

        def admitted(_: "Staged") -> None:
            if left:
                session.tell(f"Skipped {counted(len(left))} that had been moved or deleted elsewhere meanwhile.")

        session.decisions.decide(
            deed.asked.replace("{}", amount, 1),
            effect,
            lambda: stage(session, about.chosen, deed.stage, left),
            predictable=deed.predictable and not deed.permanent,
            then=admitted,
        )
        session.tell(deed.done.replace("{}", amount, 1), undoable=not deed.permanent)
        if about.selected and (effect.moves or not session.keyboard.steps):
            session.listing.selection = Selection()

    if not (about.selected or deed.permanent):
        go()
        return
    several = len(session.store.accounts) > 1
    counts = [
        (f"In {f'{each.account} › ' * several}{folder_name(each)}", count) for each, count in about.sources.items()
    ]
    note = "This cannot be undone." if deed.permanent else f"{session.keymap.key_for('undo')} undoes it, at any time."
    if deed.unchanged and effect.changed < len(about.chosen):
        note = f"{len(about.chosen) - effect.changed:,} of these need no change. {note}"
    question = deed.asked.replace("{}", amount, 1) + "?"
    session.dialog = Review(session, question, go, counts=counts, note=note, permanent=deed.permanent)


def stage(session: "Session", chosen: Selection, work: Stage, left: list[int]) -> "Staged":
    """On the writer. Messages that have left their place since they were chosen are added to `left` and spared."""
    from store.producer.messages import Producer
    from store.producer.targets import Target

    producer = Producer(session.store, ORIGIN)
    targets = [Target(member.message, member.folder) for member in reversed(chosen.members.values())]
    try:
        return work(producer, targets)
    except ShepError:  # The producer checks every target before it writes anything.
        places = session.reader.places(chosen.members)
        left += [each.message for each in targets if each.folder not in places.get(each.message, ())]
        if not 0 < len(left) < len(targets):
            raise
    spared = set(left)
    return work(producer, [each for each in targets if each.message not in spared])
