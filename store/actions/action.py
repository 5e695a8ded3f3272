"""An action is one change to one thing, and a row is an action in the queue. Each kind subclasses `Action`.

The rest of Shep asks an action what it needs to know through the methods here, and so has no need to name a kind.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from enum import StrEnum
from importlib import import_module
from typing import ClassVar, NamedTuple, TypeVar

import msgspec

from store.actions.folders import Folder, Folders, Tree
from store.terms import AccountId, DraftId, EventId, FolderId, GroupId, MessageId, Role, RowId, State

T = TypeVar("T")

Placements = dict[FolderId, str]
"""The folders that hold one message, each with the flags that it has there. It is never changed in place."""


class Skipped(StrEnum):
    """Why an undo or a redo left a row alone."""

    NEWER_WINS = "changed again by a newer action"
    NO_LONGER_SO = "changed since in some other way"
    LAST_COPY = "kept, because it is the last copy"
    NOT_EMPTY = "kept, because the folder is not empty"
    PERMANENT = "cannot be reversed"


class Shown(msgspec.Struct, frozen=True):
    """What a list of rows says about an action, where its message and folders do not say it."""

    sender: str = ""
    subject: str = ""
    folder: str | None = None
    target: str | None = None
    target_account: AccountId | None = None
    detail: str | None = None  # Stands in place of the folders.


class Action(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True, tag_field="kind"):
    """The fields of a subclass are its payload. The defaults here suit a change to one message."""

    reversible: ClassVar[bool] = True  # Even after the server has made the change.
    changes_folder: ClassVar[bool] = False  # No other row may use its folder meanwhile.
    files_mail: ClassVar[bool] = False  # It puts its message in another folder of the account,
    moves_mail: ClassVar[bool] = False  # and takes it out of the first.
    makes_message: ClassVar[bool] = False  # Its row has no message until it is applied.
    has_body: ClassVar[bool] = False  # Its row keeps the bytes of a message.

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def public_kind(self) -> str:
        """Its name in `shep queue list`, which related kinds may share."""
        return self.kind

    @property
    def noun(self) -> str:
        return self.public_kind

    @property
    def reaches_others(self) -> bool:
        """Whether other people get to see it, so that it runs at most once."""
        return False

    @property
    def is_relied_on(self) -> bool:
        """Whether something else may count on it, so that an undo asks `undo_objection` even to cancel it."""
        return False

    @property
    def route(self) -> str | None:
        """Which backend runs it, if an account has several for its kind."""
        return None

    def shown(self) -> Shown:
        return Shown()

    def blanked(self) -> "Action":
        """Without what it says about mail that has been purged."""
        return self

    # What it is about. Order and precedence follow from these.

    def own_subject(self) -> str | None:
        """Its subject, if that is not its row's message or draft. Rows with the same subject run in order."""
        return None

    def folders(self) -> tuple[FolderId | None, FolderId | None]:
        """The folder that it acts in, and the folder that gains a message."""
        return None, None

    def fields(self) -> frozenset[Hashable]:
        """What it sets on its subject. A newer row with a field in common wins over an undo, a redo or a retry."""
        return frozenset(folder for folder in self.folders() if folder is not None)

    def event_id(self) -> EventId | None:
        """The event that it changes."""
        return None

    def yields_to(self, newer: "Action") -> frozenset[Hashable]:
        """Those of its `fields` that a newer action on its subject has taken over."""
        return self.fields() & newer.fields()

    def without(self, fields: Collection[Hashable]) -> "Action | None":
        """What is left of it when newer rows have set these of its fields. None if nothing is."""
        return None if fields else self

    def keeps_its_turn(self, row: "Row", due: bool) -> bool:
        """Whether later rows on its subject have to wait while it cannot run."""
        return True

    def copied(self) -> MessageId | None:
        """The message that it copies from another account."""
        return None

    def destroys(self, message: MessageId | None) -> Sequence[MessageId]:
        """The messages that it deletes from a folder, given its row's own."""
        return ()

    @property
    def is_purge(self) -> bool:
        """Whether it `destroys` mail even if the server has no other copy."""
        return False

    @property
    def is_second_half(self) -> bool:
        """Whether it and the row that it waits for make one change, to be held, undone and redone together."""
        return False

    def waiting_for(self, first_half: "Action | None") -> "Action":
        """A second half as it is stored while it waits for this first half or, with None, once that is complete."""
        return self

    def starting_from(self, folder: FolderId) -> "Action | None":
        """The same, taking its message out of another folder. None if it takes none out."""
        return None

    # What it does to the view.

    def predict(self, placements: Placements) -> Placements:
        """Its message's placements afterwards."""
        return placements

    def predict_tree(self, tree: Tree) -> Tree:
        """Its account's folders afterwards."""
        return tree

    def predict_event(self, text: str | None) -> str | None:
        """Its event afterwards. None stands for no event."""
        return text

    # Undo and redo.

    def inverse(self, prior: Placements, now: Placements) -> list["Action"]:
        """The actions that reverse what it changed in its message's `prior` placements, and is still so `now`."""
        return []

    def undo(self, row: "Row", view: "View") -> "list[NewRow] | Skipped":
        """The rows that reverse a dispatched row. A kind with a subject of its own overrides this, not `inverse`."""
        if not self.reversible or row.message is None:
            return Skipped.PERMANENT
        prior = row.prior_placements()
        if self.predict(prior) == prior:
            return []
        if not view.live_folders(row.message):
            return Skipped.NO_LONGER_SO
        rows = []
        for inverse in self.inverse(prior, view.placements[row.message]):
            if (target := inverse.folders()[1]) is None or target in view.folders.by_id:
                rows.append(NewRow(row.account, inverse, row.message))
                view.placements[row.message] = inverse.predict(view.placements[row.message])
        return rows or Skipped.NO_LONGER_SO

    def undo_objection(self, row: "Row", view: "View") -> Skipped | None:
        """Why undoing the row would lose mail."""
        return None

    def can_redo(self, row: "Row", view: "View") -> bool:
        """Whether it still makes sense to stage the row again."""
        if row.message is None or self.makes_message:
            return True
        if source := self.folders()[0]:
            return source in view.of(row.message)
        return any(folder.account_id == row.account for folder in view.live_folders(row.message))


class NewRow(msgspec.Struct, gc=False):
    account: AccountId
    action: Action
    message: MessageId | None = None
    draft: DraftId | None = None
    after: RowId | None = None  # A row that must complete first.
    after_index: int | None = None  # The same, as a position in the list that this one is in.
    not_before: float | None = None
    body: bytes | None = None


class Row(msgspec.Struct, gc=False):
    id: RowId
    group: GroupId
    account: AccountId
    action: Action
    state: State
    message: MessageId | None
    draft: DraftId | None
    after: RowId | None
    not_before: float | None
    attempts: int
    prior: str | None  # JSON: the message's placements just before the first dispatch.
    dispatch: str | None  # JSON, from its handler: what settles the row if the reply is lost.
    receipt: str | None  # JSON, from its handler: what the server did.
    error: str | None
    undone_by: GroupId | None

    def subjects(self) -> tuple[Hashable, ...]:
        """What the row is about."""
        if subject := self.action.own_subject():
            return (subject,)
        subjects: tuple[Hashable, ...] = () if self.message is None else (self.message,)
        return subjects if self.draft is None else (*subjects, ("draft", self.draft))

    def action_as(self, kind: type[T]) -> T:
        assert isinstance(self.action, kind)
        return self.action

    def dispatch_as(self, shape: type[T]) -> T:
        return msgspec.json.decode(self.dispatch or "null", type=shape)

    def prior_placements(self) -> Placements:
        return msgspec.json.decode(self.prior, type=Placements) if self.prior else {}


class View(NamedTuple):
    """What an undo or a redo knows of the present."""

    folders: Folders
    placements: dict[MessageId, Placements]  # Of the group's messages, as the rows made so far will leave them.
    second_halves: Mapping[RowId | None, Row]  # The group's, by their first half.
    events: dict[EventId, str | None]  # Of the group's events, likewise.
    has_send: bool = False
    emptied: Mapping[FolderId, int] = {}  # How many messages those rows take out of each folder.
    deleted: Collection[FolderId] = ()  # By those rows.

    def of(self, message: MessageId | None) -> Placements:
        return self.placements.get(message, {}) if message else {}

    def live_folders(self, message: MessageId | None) -> list[Folder]:
        """The folders that hold the message, unless it is gone."""
        folders = map(self.folders.by_id.get, self.of(message))
        return [folder for folder in folders if folder and folder.role != Role.GONE]


def kind_named(name: str) -> type[Action]:
    """Loads it from the module of that name."""
    module = import_module(f"store.actions.kinds.{name.replace('-', '_')}")
    kind: type[Action] = getattr(module, name.title().replace("-", ""))
    return kind


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def append_rows(rows: list[NewRow], more: Sequence[NewRow]) -> None:
    """Joins two lists, so that each `after_index` still means the same row."""
    for row in more:
        if row.after_index is not None:
            row.after_index += len(rows)
    rows += more
