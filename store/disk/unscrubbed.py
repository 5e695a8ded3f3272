"""`store_info.unscrubbed`: the note that a scrub is owed, which is committed with the deletion that calls for it.

It is 0 if none is owed. Each deletion raises it, so that a scrub can tell whether there was another meanwhile.
"""

from store.disk.database import Database

WORDS = 1
"""The bit that says that the full-text index has traces too."""


def owed(db: Database) -> int:
    return int(db.value("SELECT unscrubbed FROM store_info"))


def note(db: Database, *, words: bool) -> None:
    db.run("UPDATE store_info SET unscrubbed = (unscrubbed + 2) | ?", WORDS * words)


def settle(db: Database, seen: int, left: int) -> None:
    """Changes nothing if there has been a deletion since `seen` was owed."""
    with db.write():
        db.run("UPDATE store_info SET unscrubbed = ? WHERE unscrubbed = ?", left, seen)
