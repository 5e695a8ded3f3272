"""The kinds of action: each one's payload, its predictor and what it reverses to."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import ClassVar

import msgspec

from store.actions import flags

Places = dict[int, str]
"""Where one message is: folder id to flags. Predictors return a new dict, or the same one unchanged."""

Tree = dict[int, str]
"""An account's folders: id to path."""

PAYLOAD_VERSION = 1


class Action(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True, tag_field="kind"):
    reversible: ClassVar[bool] = True

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def folders(self) -> tuple[int | None, int | None]:
        """The folder acted in, and the folder that gains a message."""
        return None, None

    def fields(self) -> frozenset[Hashable]:
        """What this sets on its subject. A newer row with a field in common wins over an undo or a retry."""
        return frozenset(folder for folder in self.folders() if folder is not None)

    def predict(self, places: Places) -> Places:
        return places

    def predict_tree(self, tree: Tree) -> Tree:
        return tree

    def inverse(self, prior: Places, now: Places) -> list["Action"]:
        """Actions that reverse what this changed in `prior` and is still so `now`."""
        return []


class SetFlags(Action, frozen=True, tag="set-flags"):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def fields(self) -> frozenset[Hashable]:
        return frozenset(flag.lower() for flag in self.add + self.remove)

    def predict(self, places: Places) -> Places:
        return {folder: flags.edit(held, self.add, self.remove) for folder, held in places.items()}

    def inverse(self, prior: Places, now: Places) -> list[Action]:
        def any_place(places: Places, flag: str, held: bool) -> bool:
            return any(flags.has(each, flag) == held for each in places.values())

        undo = SetFlags(
            add=tuple(flag for flag in self.remove if any_place(prior, flag, True) and any_place(now, flag, False)),
            remove=tuple(flag for flag in self.add if any_place(prior, flag, False) and any_place(now, flag, True)),
        )
        return [undo] if undo.fields() else []

    def without(self, fields: Iterable[Hashable]) -> "SetFlags":
        dropped = set(fields)
        return SetFlags(
            add=tuple(flag for flag in self.add if flag.lower() not in dropped),
            remove=tuple(flag for flag in self.remove if flag.lower() not in dropped),
        )


class Move(Action, frozen=True, tag="move"):
    """Where the target holds the message already, the move only takes it out of the source."""

    source: int
    target: int
    exclusive: bool = False  # Gmail's Trash and Spam take every other label off.
    snooze_until: float | None = None

    def folders(self) -> tuple[int, int]:
        return self.source, self.target

    def starting_from(self, folder: int) -> "Move":
        return msgspec.structs.replace(self, source=folder)

    def predict(self, places: Places) -> Places:
        if self.source not in places or self.source == self.target:
            return places
        moved = {} if self.exclusive else places.copy()
        moved.pop(self.source, None)
        moved.setdefault(self.target, places[self.source])
        return moved

    def inverse(self, prior: Places, now: Places) -> list[Action]:
        if self.source not in prior or self.target not in now:
            return []
        if self.source in now:  # Mail that is snoozed from Gmail's All Mail stays there too.
            return [Move(self.target, self.source)] if self.snooze_until and self.target not in prior else []
        if self.target in prior:
            return [Copy(self.target, self.source)]
        labels = [folder for folder in prior if self.exclusive and folder != self.source and folder not in now]
        return [Move(self.target, self.source), *(Copy(self.source, label) for label in labels)]


class Copy(Action, frozen=True, tag="copy"):
    source: int
    target: int

    def folders(self) -> tuple[int, int]:
        return self.source, self.target

    def fields(self) -> frozenset[Hashable]:
        return frozenset({self.target})

    def predict(self, places: Places) -> Places:
        if not places or self.target in places:
            return places
        # Any placement has the same bytes, so a copy outlives a failed move of its source.
        return {**places, self.target: places.get(self.source, places[min(places)])}

    def inverse(self, prior: Places, now: Places) -> list[Action]:
        if self.target in prior or self.target not in now:
            return []
        return [Remove(self.target, spare_last=True)]


class Remove(Action, frozen=True, tag="remove"):
    reversible: ClassVar[bool] = False

    folder: int | None  # None: wherever the row's draft turns out to be stored.
    spare_last: bool = False  # Runs only while the server has another copy.
    kept_in: int | None = None  # Runs only while this other account's server has a copy.
    original: int | None = None  # The message there that this one was copied from, when the row undoes that.
    exclusive: bool = False  # On Gmail, it goes through the trash, so that All Mail loses it too.
    shown_in: int | None = None  # The other account's folder, until the upload there gives it a new id.

    @property
    def is_purge(self) -> bool:
        return not self.spare_last and self.kept_in is None

    def folders(self) -> tuple[int | None, int | None]:
        return self.folder, self.shown_in

    def fields(self) -> frozenset[Hashable]:
        return frozenset({self.folder} - {None})

    def starting_from(self, folder: int) -> "Remove":
        return msgspec.structs.replace(self, folder=folder)

    def predict(self, places: Places) -> Places:
        if self.folder not in places or (self.spare_last and len(places) == 1):
            return places
        left = {} if self.exclusive else {folder: held for folder, held in places.items() if folder != self.folder}
        return left if self.shown_in is None else {**left, self.shown_in: places[self.folder]}


class Create(Action, frozen=True, tag="create"):
    """Uploads the row's body, its draft, or a stored message (`original`)."""

    reversible: ClassVar[bool] = False

    folder: int | None  # None: the folder with `role`, which a never-synced account does not know yet.
    role: str | None = None
    flags: str = ""
    sender: str = ""
    subject: str = ""
    original: int | None = None
    restores_from: int | None = None  # The account's folder of gone mail, when the row puts a message back.
    sent_message_id: str | None = None  # Set on the Sent copy, which the provider may have filed already.

    def folders(self) -> tuple[None, int | None]:
        return None, self.folder

    def predict(self, places: Places) -> Places:
        if self.folder is None or self.restores_from not in places:
            return places
        return {self.folder: places[self.restores_from]}


class Update(Create, frozen=True, tag="update"):
    """Replaces the server's copy of the row's draft."""


class Send(Action, frozen=True, tag="send"):
    reversible: ClassVar[bool] = False

    sender: str
    recipients: tuple[str, ...]
    message_id: str
    subject: str


class FolderAction(Action, frozen=True):
    folder: int

    def folders(self) -> tuple[int, None]:
        return self.folder, None


class FolderCreate(FolderAction, frozen=True, tag="folder-create"):
    path: str

    def predict_tree(self, tree: Tree) -> Tree:
        return {self.folder: self.path, **tree}


class FolderRename(FolderAction, frozen=True, tag="folder-rename"):
    path: str
    old_path: str

    def predict_tree(self, tree: Tree) -> Tree:
        old = tree.get(self.folder)
        if old is None:
            return tree
        return {folder: self.path + path[len(old) :] if within(path, old) else path for folder, path in tree.items()}


class FolderDelete(FolderAction, frozen=True, tag="folder-delete"):
    reversible: ClassVar[bool] = False

    reviewed: tuple[int, ...] = ()  # The messages that the person agreed to lose.

    def predict_tree(self, tree: Tree) -> Tree:
        return {folder: path for folder, path in tree.items() if folder != self.folder}


class Unknown(Action, frozen=True, tag="unknown"):
    """Staged by a newer Shep. It has no effect here, and is left for a program that knows it."""

    reversible: ClassVar[bool] = False


KINDS = (SetFlags, Move, Copy, Remove, Create, Update, Send, FolderCreate, FolderRename, FolderDelete)
_BY_TAG: dict[object, type[Action]] = {kind.__struct_config__.tag: kind for kind in KINDS}


def within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor + "/")


@lru_cache(maxsize=256)
def encode(action: Action) -> str:
    return msgspec.json.encode({"v": PAYLOAD_VERSION, **msgspec.to_builtins(action)}).decode()


@lru_cache(maxsize=256)
def decode(payload: str) -> Action:
    values = msgspec.json.decode(payload)
    kind = _BY_TAG.get(values.get("kind"))
    if kind is None or values["v"] > PAYLOAD_VERSION:
        return Unknown()
    return msgspec.convert(values, kind)
