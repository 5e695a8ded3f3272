"""The states of a queue row, and the steps allowed between them."""

HELD = "held"
QUEUED = "queued"
RUNNING = "running"
ACKNOWLEDGED = "acknowledged"
NEEDS_REVIEW = "needs-review"
FAILED = "failed"
KEPT = "kept"
COMPLETE = "complete"
CANCELLED = "cancelled"
WAITING = "waiting"  # Derived for display from QUEUED; never stored.

STEPS: dict[str, frozenset[str]] = {
    HELD: frozenset({QUEUED, CANCELLED, FAILED, NEEDS_REVIEW}),
    QUEUED: frozenset({RUNNING, COMPLETE, FAILED, KEPT, CANCELLED, NEEDS_REVIEW}),
    RUNNING: frozenset({ACKNOWLEDGED, QUEUED, FAILED, NEEDS_REVIEW, CANCELLED}),
    ACKNOWLEDGED: frozenset({COMPLETE, KEPT}),
    NEEDS_REVIEW: frozenset({QUEUED, COMPLETE, CANCELLED}),
    FAILED: frozenset({QUEUED, KEPT, CANCELLED, NEEDS_REVIEW}),
    KEPT: frozenset({QUEUED, COMPLETE, CANCELLED}),
}

OPEN = (HELD, QUEUED, RUNNING, ACKNOWLEDGED, NEEDS_REVIEW, FAILED, KEPT)
IN_FLIGHT = (RUNNING, ACKNOWLEDGED, NEEDS_REVIEW)
UNDISPATCHED = (HELD, QUEUED, KEPT)
ACTIVE = (QUEUED, *IN_FLIGHT)

# How a row in the view marks its message. The highest mark shows.
UNMARKED, MARK_PENDING, MARK_KEPT, MARK_REVIEW = range(4)
MARKS = {
    QUEUED: MARK_PENDING,
    RUNNING: MARK_PENDING,
    ACKNOWLEDGED: MARK_PENDING,
    KEPT: MARK_KEPT,
    NEEDS_REVIEW: MARK_REVIEW,
}
IN_VIEW = tuple(MARKS)
