"""Stages the rows that keep a draft's one copy in the server's Drafts folder. Runs inside the caller's transaction."""

import time

from store.actions import flags, states
from store.actions.kinds import Create, Remove, Update
from store.actions.row import NewRow, Row
from store.disk import queue
from store.disk.folders import Folders
from store.disk.projection import viewed_places
from store.disk.sql import state_in
from store.disk.store import Store

UPLOADS = "kind IN ('create', 'update')"
MOVED = 2
"""`draft.discarded` of the stand-in that a draft leaves in its former account. Nobody deleted its text."""


class DraftCopy:
    def __init__(self, store: Store, origin: str, draft: int) -> None:
        self._store, self._db, self._origin, self._draft = store, store.db, origin, draft
        [(self._account, self._message, self._subject)] = self._db.rows(
            "SELECT account, message, subject FROM draft WHERE id = ?", draft
        )
        folder = Folders(store).with_role(self._account, "drafts")
        self._folder = folder.id if folder else None

    def upload(self, not_before: float | None = None) -> None:
        action = (Update if self._message or self._rows(UPLOADS, *states.IN_FLIGHT) else Create)(
            self._folder,
            role="drafts",
            flags=flags.normalise((flags.DRAFT, flags.SEEN)),
            sender=self._store.accounts[self._account].settings.address,
            subject=self._subject,
        )
        for row in self._rows(UPLOADS, states.QUEUED, states.FAILED):
            queue.rewrite(self._db, row, action)
            self._db.run("UPDATE queue SET not_before = ?, kind = ? WHERE id = ?", not_before, action.kind, row.id)
            if row.state == states.FAILED:
                queue.transition(self._db, [row], states.QUEUED)
            queue.announce(self._db)
            return
        self._stage("Save a draft", [NewRow(self._account, action, self._message, self._draft, not_before=not_before)])

    def remove(self, label: str) -> None:
        self._stage(label, self._retire())

    def removal_for_send(self, at: float | None, timed: bool = False) -> list[NewRow]:
        """To be staged with a send that is the first of its rows.

        A send for later takes the copy away at once, so that no other device can send it meanwhile.
        """
        later = timed or (at is not None and at > time.time() + self._store.config.compose.undo_seconds)
        rows = self._retire()
        for row in rows:
            row.after_index = None if later else 0
        return rows

    def call_off_removal(self) -> None:
        """For a draft whose send has ended: the early removal of its copy depends on no row, so it outlives that."""
        early = self._rows("kind = 'remove' AND +after IS NULL", states.HELD, states.QUEUED, states.FAILED)
        queue.abandon(self._db, early, states.CANCELLED)

    def remove_if_retried(self) -> None:
        """A refused send can be retried, and then has to take away the copy that is uploaded meanwhile."""
        for send in self._rows("kind = 'send'", states.FAILED):
            if not self._rows("kind = 'remove'", states.FAILED):
                removal = NewRow(self._account, Remove(self._folder), self._message, self._draft, after=send.id)
                added = queue.by_id(self._db, [queue.add(self._db, send.group, [removal])])
                queue.transition(self._db, added, states.FAILED, f"It depends on q{send.id}, which failed")

    def leave_for(self, account: int) -> None:
        """The draft keeps its id. A stand-in takes over its copy and its rows in this account, to remove that copy."""
        stand_in = self._db.value(
            "INSERT INTO draft (account, revision, uploaded_revision, message, discarded, updated_at, subject, "
            "recipients) SELECT account, revision, uploaded_revision, message, ?, updated_at, '', '' FROM draft "
            "WHERE id = ? RETURNING id",
            MOVED,
            self._draft,
        )
        self._db.run("UPDATE queue SET draft = ? WHERE draft = ? AND kind != 'send'", stand_in, self._draft)
        self._db.run(
            "UPDATE draft SET account = ?, message = NULL, uploaded_revision = 0 WHERE id = ?", account, self._draft
        )
        DraftCopy(self._store, self._origin, stand_in).remove("Move a draft to another account")

    def _retire(self) -> list[NewRow]:
        """Stops uploading the draft. Returns the row that removes its copy on the server, if there may be one."""
        queue.abandon(self._db, self._rows(UPLOADS, states.QUEUED, states.FAILED), states.CANCELLED)
        places = viewed_places(self._db, [self._message]).get(self._message, {}) if self._message else {}
        if self._folder not in places and not self._rows(UPLOADS, *states.IN_FLIGHT):
            return []
        return [NewRow(self._account, Remove(self._folder), self._message, self._draft)]

    def _rows(self, which: str, *wanted: str) -> list[Row]:
        return queue.load(self._db, f"draft = ? AND {which} AND +{state_in(wanted)}", self._draft)

    def _stage(self, label: str, rows: list[NewRow]) -> None:
        if rows:
            queue.add(self._db, queue.new_group(self._db, self._origin, label, 1, step=False), rows)
