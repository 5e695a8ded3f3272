"""The states of a row, the changes allowed between them, and where a group of rows came from."""

from enum import IntEnum, StrEnum


class State(StrEnum):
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


NEXT: dict[State, set[State]] = {
    State.HELD: {State.QUEUED, State.CANCELLED, State.FAILED, State.NEEDS_REVIEW},
    State.QUEUED: {State.RUNNING, State.COMPLETE, State.FAILED, State.KEPT, State.CANCELLED, State.NEEDS_REVIEW},
    State.RUNNING: {State.ACKNOWLEDGED, State.QUEUED, State.FAILED, State.NEEDS_REVIEW, State.CANCELLED},
    State.ACKNOWLEDGED: {State.COMPLETE, State.KEPT},
    State.NEEDS_REVIEW: {State.QUEUED, State.COMPLETE, State.CANCELLED},
    State.FAILED: {State.QUEUED, State.KEPT, State.CANCELLED, State.NEEDS_REVIEW},
    State.KEPT: {State.QUEUED, State.COMPLETE, State.CANCELLED},
}

IN_FLIGHT = (State.RUNNING, State.ACKNOWLEDGED, State.NEEDS_REVIEW)
ACTIVE = (State.QUEUED, *IN_FLIGHT)
UNSTARTED = (State.HELD, State.QUEUED)
UNDISPATCHED = (*UNSTARTED, State.KEPT)
OPEN = (State.HELD, *ACTIVE, State.FAILED, State.KEPT)


class Mark(IntEnum):
    """How a list marks a message that has open rows. The highest mark shows."""

    NONE = 0
    PENDING = 1
    KEPT = 2
    REVIEW = 3


MARKS = {
    State.QUEUED: Mark.PENDING,
    State.RUNNING: Mark.PENDING,
    State.ACKNOWLEDGED: Mark.PENDING,
    State.KEPT: Mark.KEPT,
    State.NEEDS_REVIEW: Mark.REVIEW,
}
IN_VIEW = tuple(MARKS)


class Origin(StrEnum):
    """Who staged a group. A plain undo takes the newest group of the caller's own origin."""

    APP = "app"
    TERMINAL = "terminal"
    SCRIPT = "script"
    SYNC = "sync"
    MAILDIR = "maildir"  # Another program changed the files.
