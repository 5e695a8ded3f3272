"""The one way in which mail is taken off a server, for every kind (rules: look before destroying; never the last copy).

Each UID is identified first. Where the step counts on another copy, that is looked for before and again afterwards,
since another device may be removing it at the same moment. If it has gone by then, the message is put back.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from store.actions import flags
from store.actions.kinds import Create
from store.actions.row import NewRow
from store.backends.imap import providers
from store.disk import queue
from store.disk.confirmed import changing
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, each
from store.errors import Refusal
from store.owner import copies, uids
from store.owner.kinds.base import Later, Refused, refusal
from store.owner.session import RemoteFolder, Session, Unreachable
from store.owner.sought import stored

HasCopy = Callable[[Collection[int]], set[int]]
"""Of some UIDs that are to go, those whose other copy is on its server at this moment."""


class Removed(NamedTuple):
    skip: int  # For its placement.


class LastCopy(NamedTuple):
    """It stays, because the other copy is not there."""


class Absent(NamedTuple):
    """The UID no longer holds the message, so nothing was done."""


Result = Removed | LastCopy | Absent | Refused | Later

RACED = Refused("Its other copy vanished at the very moment that this one was removed, so Shep puts it back")


def take_off(
    session: Session,
    folder: RemoteFolder,
    doomed: Collection[int],
    has_copy: HasCopy | None = None,
    *,
    resuming: bool = False,
    remove: Callable[[list[int]], dict[int, Result]] | None = None,
) -> dict[int, Result]:
    """Removes these UIDs of the index and no others, by default with an expunge.

    When `resuming` a step that may have begun, a UID that is marked or has gone counts as its work.
    """
    if not doomed:
        return {}
    staying: Result = LastCopy()
    try:
        safe = set(doomed) if has_copy is None else has_copy(doomed)
    except (Unreachable, Refusal) as error:
        passing = isinstance(error, Unreachable) or providers.is_passing(str(error))
        safe, staying = set(), Later(str(error)) if passing else Refused(f"Its other copy cannot be checked: {error}")
    selected = uids.open_folder(session, folder, doomed, write=True, sure=True)
    if selected.renumbered:
        return dict.fromkeys(doomed, Absent())
    present = selected.flags.keys() if resuming else uids.living(selected.flags)
    # Unmarking what an earlier try has marked would double mail whose copy has only been filed elsewhere since.
    marked = [uid for uid in present if uid not in safe and flags.DELETED in selected.flags[uid]]
    moved_on = _elsewhere(session, folder, marked)
    if marked and uids.open_folder(session, folder, (), write=True).renumbered:
        return dict.fromkeys(doomed, Absent())
    results: dict[int, Result] = {}
    for uid in doomed:
        if uid in selected.unidentified:
            results[uid] = Refused("The server cannot read the message, so Shep cannot tell that it is the right one")
        elif uid not in present:
            results[uid] = Removed(EXPUNGED) if resuming else Absent()
        elif uid not in safe and uid not in moved_on:
            results[uid] = staying
    _unmark(session, set(marked) - moved_on)
    going = [uid for uid in doomed if uid not in results]
    results |= remove(going) if remove else _expunge(session, folder, going, has_copy, moved_on)
    removed = [uid for uid, result in results.items() if isinstance(result, Removed) and uid not in moved_on]
    if has_copy and removed:
        try:
            lost = set(removed) - has_copy(removed)
        except (Unreachable, Refusal):
            lost = set()  # It was there a moment ago.
        put_back(session, folder, {uid: result.skip for uid in lost if isinstance(result := results[uid], Removed)})
        results |= dict.fromkeys(lost, RACED)
    return results


def _elsewhere(session: Session, folder: RemoteFolder, marked: list[int]) -> set[int]:
    """Those of these UIDs, which are marked for deletion, whose message the server also has unmarked."""
    sql = f"SELECT uid, message FROM placement WHERE folder = ? AND uid IN {EACH}"
    sought = stored(session.store, dict(session.db.rows(sql, folder.id, each(marked)))) if marked else {}
    try:
        return set(copies.find(session, sought, session.folders("NOT virtual"), one_will_do=True))
    except Refusal:
        return set()


def _expunge(
    session: Session, folder: RemoteFolder, going: list[int], has_copy: HasCopy | None, proven: set[int]
) -> dict[int, Result]:
    if not going:
        return {}
    results: dict[int, Result] = {}
    reply = session.imap.store(going, "+", [flags.DELETED])
    if reply.ok and has_copy and len(session.folders("uidvalidity = ?", session.folder(folder.id).status[0])) > 1:
        # The other copy may be this very one under a second name. Then it shows the mark too.
        try:
            safe = has_copy(going) | proven
        except (Unreachable, Refusal):
            safe = set()
        present = uids.open_folder(session, folder, going, write=True).flags
        _unmark(session, present.keys() - safe)
        results = {uid: LastCopy() if uid in present else Removed(EXPUNGED) for uid in going if uid not in safe}
        going = [uid for uid in going if uid in safe]
    return results | expunge_marked(session, going, None if reply.ok else reply.text)


def expunge_marked(session: Session, marked: list[int], refused: str | None) -> dict[int, Result]:
    """In the open folder. `refused` is what the server said, if it would not mark them."""
    imap = session.imap
    if marked and refused is None and imap.can_expunge and not (reply := imap.expunge(marked)).ok:
        refused = reply.text
    left = imap.flags(marked) if marked else {}
    results: dict[int, Result] = {uid: Removed(EXPUNGED) for uid in marked if uid not in left}
    for uid, held in left.items():
        if flags.DELETED in held and not imap.can_expunge:
            results[uid] = Removed(LEFT_BEHIND)
        else:
            results[uid] = refusal(refused or "it does not allow deleting there", refused is not None)
    _unmark(session, [uid for uid, held in left.items() if flags.DELETED in held and imap.can_expunge])
    return results


def _unmark(session: Session, staying: Collection[int]) -> None:
    """What stays must not be left for another client's EXPUNGE."""
    session.imap.store(staying, "-", [flags.DELETED])


def put_back(session: Session, folder: RemoteFolder, lost: Mapping[int, int]) -> None:
    """Stages a restore of what Shep's own step has taken from the folder, given as UID to `skip`.

    Like any restore, it does nothing if the message turns up in another folder.
    """
    db, account = session.db, session.account
    sql = "SELECT message, flags FROM placement WHERE folder = ? AND uid = ? AND message"
    if not (held := [row for uid in lost for row in db.rows(sql, folder.id, uid)]):
        return
    with db.write():
        with changing(db, account, (message for message, _ in held)) as change:
            change.retire((folder.id, uid, skip) for uid, skip in lost.items())
            change.set_aside(change.messages)
        rows = [
            NewRow(
                account.id, Create(folder.id, flags=had, original=message, restores_from=account.gone_folder), message
            )
            for message, had in held
        ]
        label = f"Put {len(rows):,} message{'s' * (len(rows) > 1)} back in {folder.path}"
        queue.add(db, queue.new_group(db, "sync", label, len(rows), step=False), rows)
