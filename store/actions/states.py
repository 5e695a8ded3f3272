"""The changes allowed between the states of a row, and the states that go together."""

from store.terms import Mark, State

NEXT: dict[State, set[State]] = {
    State.HELD: {State.QUEUED, State.CANCELLED, State.FAILED, State.NEEDS_REVIEW},
    State.QUEUED: {State.RUNNING, State.COMPLETE, State.FAILED, State.KEPT, State.CANCELLED, State.NEEDS_REVIEW},
    State.RUNNING: {State.ACKNOWLEDGED, State.QUEUED, State.FAILED, State.NEEDS_REVIEW, State.CANCELLED},
    State.ACKNOWLEDGED: {State.COMPLETE, State.KEPT},
    State.NEEDS_REVIEW: {State.QUEUED, State.COMPLETE, State.CANCELLED},
    State.FAILED: {State.QUEUED, State.KEPT, State.CANCELLED, State.NEEDS_REVIEW},
    State.KEPT: {State.QUEUED, State.COMPLETE, State.CANCELLED},
}

BY_NAME = {state.value: state for state in State}  # Quicker than `State(name)`, for long lists of rows.
IN_FLIGHT = (State.RUNNING, State.ACKNOWLEDGED, State.NEEDS_REVIEW)
ACTIVE = (State.QUEUED, *IN_FLIGHT)
UNSTARTED = (State.HELD, State.QUEUED)
UNDISPATCHED = (*UNSTARTED, State.KEPT)
OPEN = (State.HELD, *ACTIVE, State.FAILED, State.KEPT)


MARKS = dict.fromkeys((State.QUEUED, State.RUNNING, State.ACKNOWLEDGED), Mark.PENDING)
MARKS |= {State.KEPT: Mark.KEPT, State.NEEDS_REVIEW: Mark.REVIEW}
IN_VIEW = tuple(MARKS)
