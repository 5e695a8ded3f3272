"""move: takes a message to another folder of its account. If that has it already, it only leaves its source."""

from msgspec.structs import replace

from store.actions.action import Action, Placements
from store.actions.kinds.copy import Copy
from store.terms import FolderId


class Move(Action, frozen=True, tag="move"):
    files_mail = True
    moves_mail = True

    source: FolderId
    target: FolderId
    exclusive: bool = False  # It also leaves every other folder. See `store.actions.labels`.
    snooze_until: float | None = None

    def folders(self) -> tuple[FolderId, FolderId]:
        return self.source, self.target

    def starting_from(self, folder: FolderId) -> "Move":
        return replace(self, source=folder)

    def predict(self, placements: Placements) -> Placements:
        if self.source not in placements or self.source == self.target:
            return placements
        moved = {} if self.exclusive else placements.copy()
        moved.pop(self.source, None)
        moved.setdefault(self.target, placements[self.source])
        return moved

    def inverse(self, prior: Placements, now: Placements) -> list[Action]:
        if self.source not in prior or self.target not in now:
            return []
        if self.source in now:  # Mail that is snoozed from All Mail stays there too.
            return [Move(self.target, self.source)] if self.snooze_until and self.target not in prior else []
        if self.target in prior:
            return [Copy(self.target, self.source)]
        others = [folder for folder in prior if self.exclusive and folder != self.source and folder not in now]
        return [Move(self.target, self.source), *(Copy(self.source, other) for other in others)]
