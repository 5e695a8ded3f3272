"""restore: uploads a message that is gone from the server. It keeps its id."""

from store.actions.action import Placements, Row, View
from store.actions.kinds.upload import Upload
from store.terms import FolderId


class Restore(Upload, frozen=True, kw_only=True, tag="restore"):
    makes_message = False

    restores_from: FolderId  # The account's folder of gone mail.

    def predict(self, placements: Placements) -> Placements:
        if self.folder is None or self.restores_from not in placements:
            return placements
        return {self.folder: placements[self.restores_from]}

    def can_redo(self, row: Row, view: View) -> bool:
        return self.restores_from in view.of(row.message)
