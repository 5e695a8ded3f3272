"""Finds the messages that a decision names, and the placement that each is acted on in."""

from collections.abc import Sequence
from typing import NamedTuple

from store.actions.kinds import Places
from store.disk import moved
from store.disk.folders import Folder, Folders
from store.disk.projection import viewed_places
from store.disk.sql import GONE
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.reader.reader import NoSuchMessage
from store.reader.search import Scope, Search


class Target(NamedTuple):
    message: int
    folder: int | None = None  # The folder in view or given.


Targets = Sequence[Target] | Scope


class Found(NamedTuple):
    message: int
    places: Places
    given: Sequence[int]  # The placements that the caller meant; empty if it did not say.


def locate(store: Store, folders: Folders, targets: Targets) -> list[Found]:
    given: dict[int, list[int]] = {}
    if isinstance(targets, Scope):
        for _, message, folder in reversed(Search(store, folders, targets).placements()):
            given.setdefault(message, []).append(folder)
    else:
        for message, named in targets:
            given.setdefault(message, [] if named is None else [named])
    places = viewed_places(store.db, given)
    if unlisted := given.keys() - places.keys():  # It may have reached another account since the caller saw it.
        new_ids = moved.new_ids(store.db, unlisted)
        given = {new_ids.get(message, message): named for message, named in given.items()}
        places |= viewed_places(store.db, new_ids.values())
    for message in given:
        if message not in places or next(iter(places[message])) not in folders.by_id:
            raise NoSuchMessage(message)
    return [Found(message, places[message], named) for message, named in given.items()]


def any_folder(folders: Folders, found: Found) -> Folder:
    return folders.by_id[next(iter(found.places))]


def source_of(folders: Folders, found: Found, prefer_inbox: bool = False) -> Folder:
    """The folder given, else the only one outside All Mail."""
    candidates = found.given or list(found.places)
    if len(candidates) == 1:
        if candidates[0] not in found.places:
            where = ", ".join(folders.by_id[folder].path for folder in found.places)
            raise ShepError(f"Message {found.message} is not in that folder. It is in {where}.")
        return folders.by_id[candidates[0]]
    choices = sorted((folders.by_id[folder] for folder in candidates), key=lambda folder: folder.rank)
    real = [folder for folder in choices if not folder.virtual] or choices[:1]
    if len(real) == 1 or (prefer_inbox and real[0].role == "inbox"):
        return real[0]
    where = " and ".join(folder.path for folder in real)
    raise UsageError(f"Message {found.message} is in {where}. Say which one you mean with --folder.")


def refuse_gone(folder: Folder, message: int) -> None:
    if folder.role == GONE:
        raise ShepError(f"Message {message} is gone from the server. `shep restore {message}` puts it back first.")
