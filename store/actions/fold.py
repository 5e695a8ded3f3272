"""The view of one message: its confirmed placements, with the outstanding actions applied in order."""

from collections.abc import Container, Iterable, Sequence

from store.actions.action import Action, Placements
from store.terms import FolderId


def fold(confirmed: Placements, actions: Iterable[Action], missing: Container[FolderId | None] = ()) -> Placements:
    """An action into a `missing` folder has no effect, so that mail never shows in a folder that is not there."""
    placements = confirmed
    for action in actions:
        if not missing or action.folders()[1] not in missing:
            placements = action.predict(placements)
    return placements


def unfold(prior: Placements, actions: Sequence[Action], now: Placements) -> Placements | None:
    """What an undo of these actions would leave. None if that depends on whether the server has heard of them."""
    for position, action in reversed(list(enumerate(actions))):
        before = fold(prior, actions[:position])
        if action.is_second_half:  # The whole move is reversed, by one in the other direction.
            now = before
        elif action.reversible:
            now = fold(now, action.inverse(before, now))
        else:
            return None
    return now
