"""The one way in which mail is taken off a server, for every kind (rules: look before destroying; never the last copy).

Each UID is identified first. Where the row counts on another copy, that is looked for before and again afterwards,
since another device may be removing it at the same moment. If it has gone by then, the message is put back.
"""

from collections.abc import Callable, Collection, Mapping

from msgspec import Struct

from store.actions import flags
from store.actions.action import NewRow
from store.actions.kinds.restore import Restore
from store.backends.handler import Later, Refused
from store.backends.imap import copies, uids
from store.backends.imap.providers import said_no
from store.backends.imap.server import ImapServer
from store.backends.session import Unreachable
from store.backends.sought import stored
from store.disk import groups, placements, queue
from store.disk.confirmed import changing
from store.disk.placements import Skip
from store.errors import Refusal
from store.mail.text import counted
from store.terms import Origin, ServerFolder, Uid

HasCopy = Callable[[Collection[Uid]], set[Uid]]
"""Of some UIDs that are to go, those whose other copy is on its server at this moment."""


class Removed(Struct, frozen=True):
    skip: Skip  # For its placement.


class LastCopy(Struct, frozen=True):
    """It stays, because the other copy is not there."""


class Absent(Struct, frozen=True):
    """The UID no longer holds the message, so nothing was done."""


Result = Removed | LastCopy | Absent | Refused | Later

Way = Callable[[list[Uid]], dict[Uid, Result]]
"""Removes these UIDs from the open folder by other means than an expunge."""

RACED = Refused("Its other copy vanished at the very moment that this one was removed, so Shep puts it back")


def take_off(
    server: ImapServer,
    folder: ServerFolder,
    doomed: Collection[Uid],
    has_copy: HasCopy | None = None,
    *,
    resuming: bool = False,
    way: Way | None = None,
) -> dict[Uid, Result]:
    """Removes these UIDs of the index and no others, by default with an expunge.

    When `resuming` a removal that may have begun, a UID that is marked or has gone counts as its work.
    """
    if not doomed:
        return {}
    staying: Result = LastCopy()
    try:
        safe = set(doomed) if has_copy is None else has_copy(doomed)
    except (Unreachable, Refusal) as error:
        passing = isinstance(error, Unreachable) or error.passing
        safe, staying = set(), Later(str(error)) if passing else Refused(f"Its other copy cannot be checked: {error}")
    selected = uids.open_folder(server, folder, doomed, write=True, sure=True)
    if selected.renumbered:
        return dict.fromkeys(doomed, Absent())
    present = selected.flags.keys() if resuming else uids.living(selected.flags)
    # Unmarking what an earlier try has marked would double mail whose copy has only been filed elsewhere since.
    marked = [uid for uid in present if uid not in safe and flags.DELETED in selected.flags[uid]]
    moved_on = _elsewhere(server, folder, marked)
    if marked and uids.open_folder(server, folder, (), write=True).renumbered:
        return dict.fromkeys(doomed, Absent())
    results: dict[Uid, Result] = {}
    for uid in doomed:
        if uid in selected.unidentified:
            results[uid] = Refused("The server cannot read the message, so Shep cannot tell that it is the right one")
        elif uid not in present:
            results[uid] = Removed(Skip.EXPUNGED) if resuming else Absent()
        elif uid not in safe and uid not in moved_on:
            results[uid] = staying
    _unmark(server, set(marked) - moved_on)
    going = [uid for uid in doomed if uid not in results]
    results |= way(going) if way and going else _expunge(server, folder, going, has_copy, moved_on)
    removed = [uid for uid, result in results.items() if isinstance(result, Removed) and uid not in moved_on]
    if has_copy and removed:
        try:
            lost = set(removed) - has_copy(removed)
        except (Unreachable, Refusal):
            lost = set()  # It was there a moment ago.
        # Mail is moved while partial only onto a copy just made, which nobody else can have counted on.
        lost -= placements.partial_at(server.db, folder.id, lost).keys()
        put_back(server, folder, {uid: result.skip for uid in lost if isinstance(result := results[uid], Removed)})
        results |= dict.fromkeys(lost, RACED)
    return results


def _elsewhere(server: ImapServer, folder: ServerFolder, marked: list[Uid]) -> set[Uid]:
    """Those of these UIDs, which are marked for deletion, whose message the server also has unmarked."""
    sought = stored(server.db, placements.messages_at(server.db, folder.id, marked))
    real = [each for each in server.folders() if not each.virtual]
    try:
        return set(copies.find(server, sought, real, one_will_do=True))
    except Refusal:
        return set()


def _expunge(
    server: ImapServer, folder: ServerFolder, going: list[Uid], has_copy: HasCopy | None, proven: set[Uid]
) -> dict[Uid, Result]:
    if not going:
        return {}
    results: dict[Uid, Result] = {}
    reply = server.client.store(going, "+", [flags.DELETED])
    validities = {each.id: each.status.uidvalidity for each in server.folders()}
    if reply.ok and has_copy and list(validities.values()).count(validities[folder.id]) > 1:
        # The other copy may be this very one under a second name. Then it shows the mark too.
        try:
            safe = has_copy(going) | proven
        except (Unreachable, Refusal):
            safe = set()
        present = uids.open_folder(server, folder, going, write=True).flags
        _unmark(server, present.keys() - safe)
        results = {uid: LastCopy() if uid in present else Removed(Skip.EXPUNGED) for uid in going if uid not in safe}
        going = [uid for uid in going if uid in safe]
    return results | expunge_marked(server, going, None if reply.ok else reply.text)


def expunge_marked(server: ImapServer, marked: list[Uid], refused: str | None) -> dict[Uid, Result]:
    """In the open folder. `refused` is what the server said, if it would not mark them."""
    client = server.client
    if marked and refused is None and client.can_expunge and not (reply := client.expunge(marked)).ok:
        refused = reply.text
    left = client.flags(marked) if marked else {}
    results: dict[Uid, Result] = {uid: Removed(Skip.EXPUNGED) for uid in marked if uid not in left}
    for uid, held in left.items():
        if flags.DELETED in held and not client.can_expunge:
            results[uid] = Removed(Skip.LEFT_BEHIND)
        else:
            results[uid] = said_no(refused or "it does not allow deleting there", refused is not None)
    _unmark(server, [uid for uid, held in left.items() if flags.DELETED in held and client.can_expunge])
    return results


def _unmark(server: ImapServer, staying: Collection[Uid]) -> None:
    """What stays must not be left for another client's EXPUNGE."""
    server.client.store(staying, "-", [flags.DELETED])


def put_back(server: ImapServer, folder: ServerFolder, lost: Mapping[Uid, Skip]) -> None:
    """Stages a restore of what Shep's own command has taken from the folder, given as UID to `skip`.

    Like any restore, it does nothing if the message turns up in another folder.
    """
    db, account = server.db, server.account
    if not (held := [(message, had) for _, message, _, had in placements.at(db, folder.id, lost) if message]):
        return
    with db.write():
        with changing(db, account, (message for message, _ in held)) as change:
            change.retire((folder.id, uid, skip) for uid, skip in lost.items())
            change.set_aside(change.messages)
        gone = account.gone_folder
        rows = [NewRow(account.id, Restore(folder.id, had, restores_from=gone), message) for message, had in held]
        label = f"Put {counted(len(rows))} back in {folder.path}"
        queue.add(db, groups.add(db, Origin.SYNC, label, len(rows), undo_stop=False), rows)
