"""The view of one message: its confirmed places with the outstanding actions applied in order."""

from collections.abc import Container, Iterable

from store.actions.kinds import Action, Places


def fold(confirmed: Places, actions: Iterable[Action], missing: Container[int] = ()) -> Places:
    """An action into a `missing` folder has no effect, so that mail never shows in a folder that is not there."""
    places = confirmed
    for action in actions:
        if not missing or action.folders()[1] not in missing:
            places = action.predict(places)
    return places
