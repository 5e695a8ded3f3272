"""The ids, enums and plain records that all of Shep shares. The glossary in docs/architecture.md explains the words."""

from enum import IntEnum, StrEnum
from typing import NamedTuple, NewType

import msgspec

from store.accounts import settings

# Each id has a type of its own, so that mypy tells them apart. None is ever reused.
AccountId = NewType("AccountId", int)
FolderId = NewType("FolderId", int)
MessageId = NewType("MessageId", int)  # What `shep list` shows. It has nothing to do with the Message-ID header.
RowId = NewType("RowId", int)  # Shown as q12.
GroupId = NewType("GroupId", int)  # Shown as g7.
DraftId = NewType("DraftId", int)  # Shown as d3.
EventId = NewType("EventId", int)  # Shown as e7.
CollectionId = NewType("CollectionId", int)  # Of a calendar, or an address book.

Uid = NewType("Uid", int)
"""A server's number for a message in one folder. Unlike the rest, a restored server can issue it again."""


class State(StrEnum):
    """Of a row. `store.actions.states` has the changes that are allowed."""

    HELD = "held"
    QUEUED = "queued"
    RUNNING = "running"
    ACKNOWLEDGED = "acknowledged"
    NEEDS_REVIEW = "needs-review"
    FAILED = "failed"
    KEPT = "kept"
    COMPLETE = "complete"
    CANCELLED = "cancelled"
    WAITING = "waiting"  # How a queued row is shown while it cannot run. It is never stored.


class Mark(IntEnum):
    """How a list marks a message that has open rows. The highest mark shows."""

    NONE = 0
    PENDING = 1
    KEPT = 2
    REVIEW = 3


class Origin(StrEnum):
    """Who staged a group. A plain undo takes the newest group of the caller's own origin."""

    APP = "app"
    TERMINAL = "terminal"
    SCRIPT = "script"
    SYNC = "sync"
    RULE = "rule"  # In a sync. The rules that a person runs have the origin of that person.
    MAILDIR = "maildir"  # Another program changed the files.


class Role(StrEnum):
    """What a folder is for. Folders are listed in this order."""

    INBOX = "inbox"
    SNOOZED = "snoozed"
    DRAFTS = "drafts"
    SENT = "sent"
    ARCHIVE = "archive"
    ALL = "all"
    JUNK = "junk"
    TRASH = "trash"
    GONE = "gone"  # Each account's hidden folder of mail that vanished from the server.


class KnownAccount(NamedTuple):
    """An account as the store knows it."""

    id: AccountId
    name: str
    directory: str  # Under `mail/` and `originals/`.
    gone_folder: FolderId
    settings: settings.Account


LAST_KEY = 1 << 62
"""Above the key of every message."""


class Scope(NamedTuple):
    """With no folders here or in the query, it is everything but trash and junk."""

    query: str = ""
    folders: tuple[FolderId, ...] = ()
    account: str | None = None
    threads: bool = False
    just_read: frozenset[MessageId] = frozenset()  # These still match `is:unread`, so that reading hides nothing.

    @property
    def asked(self) -> tuple[object, ...]:
        """What a person asked for. Keys store a hash of it, so it must never change."""
        return self.query, self.folders, self.account, self.threads

    def is_like(self, other: "Scope | None") -> bool:
        """Whether it is the same, whatever has been read meanwhile."""
        return other is not None and self.asked == other.asked


class Layout(NamedTuple):
    """How a list arranges the messages of a scope."""

    sort: settings.Sort = "date"
    reverse: bool = False
    once: bool = False  # Whether the copies of a message share a line. In a thread they always do.
    unfold: bool = False  # Whether a thread has a line for each message, as a tree.
    toggled: frozenset[int] = frozenset()  # The threads for which the opposite holds.


TOP = 1 << 640
"""Above the place of every line. A place is a number that orders a list, which runs from the highest down to 0."""


class Status(NamedTuple):
    """A folder's figures on the server. If they are as before, nothing in it has changed."""

    uidvalidity: int
    uidnext: int
    modseq: int  # 0 where the folder keeps none.
    exists: int


class ServerFolder(msgspec.Struct, frozen=True):
    """A folder that the server is known to have. See `store.disk.models.Folder`."""

    id: FolderId
    path: str
    wire: str
    directory: str
    role: Role | None
    virtual: bool
    synced: bool
    filled: bool
    download_days: int | None
    written: bool
    status: Status  # As of the last scan.
