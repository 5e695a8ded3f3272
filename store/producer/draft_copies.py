"""Stages the rows that keep a draft's one copy in the server's Drafts folder. Runs inside the caller's transaction."""

import time

from store.actions import flags, states
from store.actions.action import Action, NewRow, Row
from store.actions.kinds.remove import Remove
from store.actions.kinds.save_draft import SaveDraft
from store.actions.kinds.send import Send
from store.disk import drafts, find_rows, folders, groups, queue
from store.disk.projection import viewed_placements
from store.disk.store import Store
from store.errors import ShepError
from store.terms import AccountId, DraftId, Origin, Role, State

TYPING_PAUSE_SECONDS = 15
"""While a draft is being typed, its upload waits for a pause this long."""


class LeftDrafts(ShepError):
    """The draft's copy has left the Drafts folder, so its text may be out of date, or sent already."""


def upload_returned(store: Store, origin: Origin) -> None:
    """Stages an upload of each draft that came back from the outbox, if the server lacks its text."""
    if not drafts.returned(store.db, store.accounts):
        return
    with store.db.write():
        for draft in drafts.returned(store.db, store.accounts):
            DraftCopy(store, origin, draft).call_off_removal()
        for draft in drafts.returned(store.db, store.accounts):
            copy = DraftCopy(store, origin, draft)
            copy.upload()
            copy.remove_if_retried()


class DraftCopy:
    def __init__(self, store: Store, origin: Origin, draft: DraftId) -> None:
        self._store, self._db, self._origin = store, store.db, origin
        stored = drafts.get(store.db, draft)
        assert stored is not None
        self._draft = stored
        folder = folders.in_view(store).with_role(stored.account, Role.DRAFTS)
        self._folder = folder.id if folder else None

    def upload(self, not_before: float | None = None) -> None:
        draft = self._draft
        sender, held = self._store.accounts[draft.account].settings.address, flags.normalise((flags.DRAFT, flags.SEEN))
        replaces = bool(draft.message or self.rows(SaveDraft, *states.IN_FLIGHT))
        action = SaveDraft(self._folder, held, sender, draft.subject, replaces=replaces)
        for row in self.rows(SaveDraft, State.QUEUED, State.FAILED):
            queue.rewrite(self._db, row, action)
            queue.put_off(self._db, row, not_before)
            if row.state == State.FAILED:
                queue.transition(self._db, [row], State.QUEUED)
            queue.announce(self._db)
            return
        self._stage("Save a draft", [NewRow(draft.account, action, draft.message, draft.id, not_before=not_before)])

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

    def removal_for_redo(self, at: float | None) -> list[NewRow]:
        self.refuse_if_left()
        self.call_off_removal()
        return self.removal_for_send(at)

    def refuse_if_left(self) -> None:
        name = f"d{self._draft.id}"
        if self._draft.has_left_drafts:
            remedy = (
                f"`shep draft show {name}` prints the text here, and changing it with `shep draft edit {name}` "
                "makes it a draft again."
                if self._draft.is_uploaded
                else "Your newer text is kept, and can be sent once a sync has put it in Drafts."
            )
            raise LeftDrafts(
                f"Draft {name} has left the Drafts folder: another device may have changed, sent or deleted it. "
                f"Nothing was sent. Look in Drafts and Sent. {remedy}"
            )

    def call_off_removal(self) -> None:
        """For a draft whose send has ended: the early removal of its copy depends on no row, so it outlives that."""
        early = [row for row in self.rows(Remove, *states.UNSTARTED, State.FAILED) if row.after is None]
        queue.abandon(self._db, early, State.CANCELLED)

    def remove_if_retried(self) -> None:
        """A refused send can be retried, and then has to take away the copy that is uploaded meanwhile."""
        for send in self.rows(Send, State.FAILED):
            if not self.rows(Remove, State.FAILED):
                removal = self._removal()
                removal.after = send.id
                added = find_rows.by_id(self._db, [queue.add(self._db, send.group, [removal])])
                queue.transition(self._db, added, State.FAILED, f"It depends on q{send.id}, which failed")

    def leave_for(self, account: AccountId) -> None:
        stand_in = drafts.move(self._db, self._draft, account)
        DraftCopy(self._store, self._origin, stand_in).remove("Move a draft to another account")

    def rows(self, kind: type[Action], *wanted: State) -> list[Row]:
        return [row for row in find_rows.on_draft(self._db, self._draft.id, wanted) if type(row.action) is kind]

    def _removal(self) -> NewRow:
        return NewRow(self._draft.account, Remove(self._folder), self._draft.message, self._draft.id)

    def _retire(self) -> list[NewRow]:
        """Stops uploading the draft. Returns the row that removes its copy on the server, if there may be one."""
        queue.abandon(self._db, self.rows(SaveDraft, State.QUEUED, State.FAILED), State.CANCELLED)
        is_there = any(self._folder in each for each in viewed_placements(self._db, [self._draft.message]).values())
        return [self._removal()] if is_there or self.rows(SaveDraft, *states.IN_FLIGHT) else []

    def _stage(self, label: str, rows: list[NewRow]) -> None:
        if rows:
            queue.add(self._db, groups.add(self._db, self._origin, label, 1, undo_stop=False), rows)
