"""set-flags: every placement of the message gets the value."""

from collections.abc import Sequence

import msgspec

from store.actions import flags, states
from store.actions.kinds import SetFlags
from store.actions.row import Row, marks_answered
from store.disk import queue
from store.disk.confirmed import changing
from store.disk.projection import project
from store.errors import Refusal
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Outcomes,
    Ready,
    Stale,
    placements,
    receipts,
    refusal,
    unopened,
    was_pulled,
)
from store.owner.session import Session
from store.owner.uids import open_folder

KEPT_REASON = "The server cannot store this tag, so it is on this device only"


class Receipt(msgspec.Struct, array_like=True):
    stored: list[tuple[int, int, str]] = []  # (folder, UID, the flags that it has now)
    kept: tuple[str, ...] = ()


class FlagsKind(Kind):
    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        session.imap.ping()  # Nothing counts as dispatched while the server is out of reach.
        placed = placements(session, rows)
        outcomes: Outcomes = {}
        for row in rows:
            if any(uid > 0 for uid, _ in placed[row.message].values()):
                outcomes[row.id] = Ready()
            else:  # It is no failure of a reply that what it answers has been deleted.
                outcomes[row.id] = Done() if marks_answered(row) and was_pulled(session, row) else Stale()
        return outcomes

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        return self._visit(session, rows, write=True)

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        begun: set[int] = set()
        outcomes = self._visit(session, rows, write=False, begun=begun)
        # A row may take several commands. One that ran in part is finished, since an undo would take it for not run.
        partial = [row for row in rows if row.id in begun and isinstance(outcomes[row.id], Again)]
        return outcomes | (self._visit(session, partial, write=True) if partial else {})

    def _visit(self, session: Session, rows: Sequence[Row], write: bool, begun: set[int] | None = None) -> Outcomes:
        """`begun` collects the rows of which the server shows some effect."""
        action = rows[0].action
        assert isinstance(action, SetFlags)
        placed = placements(session, rows)
        by_folder: dict[int, dict[int, Row]] = {}
        for row in rows:
            for folder, (uid, _) in placed[row.message].items():
                if uid > 0 or not was_pulled(session, row):  # Else it is in a folder that no pull visits.
                    by_folder.setdefault(folder, {})[uid] = row
        results = {row.id: Receipt() for row in rows}
        problems: Outcomes = {row.id: Stale() for row in rows if not placed[row.message]}
        for folder, in_folder in by_folder.items():
            try:
                now, wanted, said = self._store(session, folder, action, list(in_folder), write)
            except Refusal as refused:
                problems |= {row.id: unopened(refused) for row in in_folder.values()}
                continue
            kept = tuple(tag for tag in action.add if tag not in wanted.add)
            for uid, row in in_folder.items():
                held = placed[row.message][folder][1]
                if begun is not None and any(
                    flags.has(now.get(uid, held), flag) != flags.has(held, flag) for flag in action.add + action.remove
                ):
                    begun.add(row.id)
                if flags.DELETED in now.get(uid, flags.DELETED):
                    problems.setdefault(row.id, Stale())
                elif flags.edit(now[uid], wanted.add, wanted.remove) != now[uid]:
                    unchanged = refusal(said or "it does not allow changing this flag there", bool(said))
                    problems[row.id] = unchanged if write else Again()
                else:
                    results[row.id].stored.append((folder, uid, now[uid]))
                    results[row.id].kept = kept or results[row.id].kept
        return {row: Done(receipt) for row, receipt in results.items()} | problems

    def _store(
        self, session: Session, folder: int, action: SetFlags, uids: list[int], write: bool
    ) -> tuple[dict[int, str], SetFlags, str]:
        """Returns the flags afterwards, the part of the action that the server can store, and any refusal."""
        selected = open_folder(session, session.folder(folder), uids, write=write)
        if not write:
            return selected.flags, action, ""
        wanted = action.without(flag.lower() for flag in action.add if flags.is_tag(flag) and not selected.stores(flag))
        said, changed = "", False
        for sign, names in (("+", wanted.add), ("-", wanted.remove)):
            differing = [
                uid for uid, held in selected.flags.items() if any(flags.has(held, n) != (sign == "+") for n in names)
            ]
            reply = session.imap.store(differing, sign, names)
            said, changed = said or ("" if reply.ok else reply.text), changed or bool(differing)
        return session.imap.flags(selected.flags) if changed else selected.flags, wanted, said

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        db = session.db
        done = receipts(rows, Receipt)
        with changing(db, session.account, (row.message for row in rows)) as change:
            change.set_flags(stored for _, receipt in done for stored in receipt.stored)
        earlier = queue.on_messages(db, (row.message for row in rows), [states.KEPT])
        for row, receipt in done:
            for kept in earlier.get(row.message, ()):
                if isinstance(kept.action, SetFlags) and kept.id < row.id:
                    if (rest := kept.action.without(row.action.fields())).fields():
                        queue.rewrite(db, kept, rest)
                    else:
                        queue.transition(db, [kept], states.COMPLETE)
            if receipt.kept:
                queue.rewrite(db, row, SetFlags(add=receipt.kept))
        queue.transition(db, [row for row, receipt in done if receipt.kept], states.KEPT, KEPT_REASON)
        project(db, (message for message in earlier if message is not None))
