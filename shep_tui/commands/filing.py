"""Choosing where mail goes, and making the folder if it is not there."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from shep_tui.commands import folders as tree
from shep_tui.commands.staging import Deed, Subject, carry_out
from shep_tui.dialogs.picker import Choice, Picker
from shep_tui.dialogs.review import Review
from shep_tui.draw.cells import counted
from shep_tui.model.places import folder_name
from store.actions.kinds import Action, Copy, Places
from store.actions.routes import move_action
from store.disk.folders import Folder, comparable
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session
    from store.producer.decisions import Staged
    from store.producer.messages import Producer
    from store.producer.targets import Target


def file_as(session: "Session", about: Subject, role: str, asked: str, done: str, until: float | None = None) -> None:
    folders = session.folders()
    targets = {account: found for account in about.accounts if (found := folders.with_role(account, role))}
    if lacking := [account for account in about.accounts if account not in targets]:
        account = session.store.accounts[lacking[0]]
        path = next((path for name, path in account.settings.roles.items() if name == role), role.capitalize())

        def create() -> None:
            tree.create(session, tree.planned(session, account.id, path, role))
            file_as(session, about, role, asked, done, until)

        note = f"The account {account.name} has no folder for this yet."
        session.dialog = Review(session, f"Create the folder {path}?", create, note=note)
        return

    def stage(producer: "Producer", found: list["Target"]) -> "Staged":
        return producer.file_as(found, role) if until is None else producer.snooze(found, until)

    actions = {source.id: move_action(source, targets[source.account_id], until) for source in about.sources}
    unchanged = "" if until else f"Already in {folder_name(targets[about.accounts[0]])}."
    if role == "trash":
        unchanged += f" {session.keymap.key_for('purge')} deletes for good."
    carry_out(session, about, Deed(asked, done, actions, stage, unchanged=unchanged))


def transfer(session: "Session", about: Subject, name: str, copying: bool) -> None:
    folders, several = session.folders(), len(session.store.accounts) > 1
    verb, past = ("Copy", "Copied") if copying else ("Move", "Moved")

    def to(target: Folder, first: Callable[[], object] | None = None) -> None:
        def stage(producer: "Producer", found: list["Target"]) -> "Staged":
            where = target.id if target.id > 0 else session.reader.folders().one(target.path, target.account).id
            return (producer.copy if copying else producer.move)(found, where)

        abroad = about.accounts != [target.account_id]
        actions: dict[int, Action] = {source.id: move_action(source, target) for source in about.sources}
        if copying:
            own = {source.id for source in about.sources if source.account_id == target.account_id}
            actions = {source: Copy(source, target.id) if source in own else Action() for source in actions}
        place = f"{target.account} › " * abroad + folder_name(target)
        unchanged = "" if abroad else f"Already in {place}."
        deed = Deed(
            f"{verb} {{}} to {place}", f"{past} {{}} to {place}", actions, stage, unchanged=unchanged, first=first
        )
        carry_out(session, about, deed)

    def to_new(path: str) -> None:
        folder = tree.planned(session, about.accounts[0], path)
        to(folder, lambda: tree.create(session, folder))

    def invent(path: str) -> Choice | None:
        if any(comparable(each.path) == comparable(path) and each.account_id == about.accounts[0] for each in listed):
            return None
        return Choice(f"Create the folder “{path}”", partial(to_new, path), next(iter(about.sources)).account * several)

    if name:
        if len(about.accounts) > 1:
            raise ShepError(f"These messages are in several accounts, so it is unclear which {name!r} is meant.")
        return to(folders.one(name, next(iter(about.sources)).account))
    listed = sorted(folders.shown(), key=lambda folder: folder.account_id not in about.accounts)
    choices = [
        Choice(folder_name(folder), partial(to, folder), folder.account * several, folder.account * several)
        for folder in listed
        if [folder] != list(about.sources)
    ]
    title = f"{verb} {counted(len(about.chosen))} to"
    session.dialog = Picker(
        session, title, choices, invent=invent, verbs=[("Enter", verb)], placeholder="Type a folder"
    )


class _Membership(Action, frozen=True, tag="membership"):
    """Predicts the copies and moves that the producer will work out. It is never stored."""

    reversible: ClassVar[bool] = False  # It has no inverse, so an undo is predicted as the places from before.
    wanted: tuple[int, ...]
    virtual: frozenset[int]

    def predict(self, places: Places) -> Places:
        held = next(iter(places.values()), "")
        return {folder: places.get(folder, held) for folder in (*self.wanted, *self.virtual.intersection(places))}


def choose_membership(session: "Session", about: Subject) -> None:
    if len(about.accounts) > 1:
        raise ShepError("These messages are in several accounts. Select those of one account.")
    own = session.folders().shown(next(iter(about.sources)).account)
    shapes = list(about.chosen.shapes())
    ticked = {folder.id for folder in own if not folder.virtual and any(folder.id in each[1] for each in shapes)}

    def toggle(folder: Folder) -> None:
        ticked.symmetric_difference_update({folder.id})
        session.dialog = picker
        if picker.field.press("ctrl+u", ""):
            picker.filter()

    def apply() -> None:
        wanted = [folder for folder in own if folder.id in ticked]
        if not wanted:
            raise ShepError("Tick at least one folder, with Tab.")
        action = _Membership(tuple(each.id for each in wanted), frozenset(each.id for each in own if each.virtual))
        names, paths = ", ".join(map(folder_name, wanted)), [each.path for each in wanted]
        deed = Deed(
            f"Put {{}} in {names}",
            f"Put {{}} in {names}",
            {source.id: action for source in about.sources},
            lambda producer, found: producer.set_folders(found, paths),
            unchanged="Nothing to change. Tab ticks a folder.",
        )
        carry_out(session, about, deed)

    def choice(folder: Folder) -> Choice:
        others = {"tab": partial(toggle, folder)}
        return Choice(folder_name(folder), apply, others=others, tick=lambda: "✓" if folder.id in ticked else " ")

    title, choices = f"Folders of {counted(len(about.chosen))}", [choice(each) for each in own if not each.virtual]
    picker = session.dialog = Picker(session, title, choices, verbs=[("Tab", "Tick"), ("Enter", "Apply")])
