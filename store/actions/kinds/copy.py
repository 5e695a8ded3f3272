"""copy: gives a message a placement in another folder of its account."""

from collections.abc import Hashable

from store.actions.action import Action, Placements, Row, Skipped, View
from store.actions.kinds.remove import Remove
from store.actions.roles import DISCARDED
from store.terms import FolderId, State


class Copy(Action, frozen=True, tag="copy"):
    files_mail = True
    is_relied_on = True

    source: FolderId
    target: FolderId

    def folders(self) -> tuple[FolderId, FolderId]:
        return self.source, self.target

    def fields(self) -> frozenset[Hashable]:
        return frozenset({self.target})

    def predict(self, placements: Placements) -> Placements:
        if not placements or self.target in placements:
            return placements
        # Any placement has the same bytes, so a copy outlives a failed move of its source.
        return {**placements, self.target: placements.get(self.source, placements[min(placements)])}

    def inverse(self, prior: Placements, now: Placements) -> list[Action]:
        return [] if self.target in prior or self.target not in now else [Remove(self.target, spare_last=True)]

    def undo_objection(self, row: Row, view: View) -> Skipped | None:
        if self.target not in view.of(row.message) or row.state == State.HELD:
            return None
        others = [view.folders.by_id[folder] for folder in view.of(row.message) if folder != self.target]
        # A copy in the trash may be emptied any day.
        return None if any(f.role not in DISCARDED or f.id == self.source for f in others) else Skipped.LAST_COPY
