"""Looks on a server for copies of messages, by what they say (rule: look before repeating).

The index tells where a message was at the last pull, so those UIDs only have to be confirmed. Beyond them, only the
*strangers* have to be read: the UIDs that the index has no message for.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from store.backends.imap import providers
from store.backends.imap.client import FINGERPRINT
from store.backends.imap.responses import Status
from store.disk import journal
from store.disk.confirmed import changing
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, MARKED_DELETED, TOO_OLD, WANTED, each
from store.errors import Refusal
from store.owner import fetching, tree, uids
from store.owner.session import RemoteFolder, Session
from store.owner.sought import Matcher, Sought, in_hand, listed

_SEARCH_FROM = 500  # Strangers. Among fewer, fetching every fingerprint is quick, and needs no trust in SEARCH.
_SEARCH_UP_TO = 200  # Messages sought. For more, unless the strangers are many more again, one fetch costs less.


class Copy(NamedTuple):
    folder: int
    uid: int
    message: int | None  # None for a stranger.
    digest: bytes


class Unreadable(Refusal):
    """The server has what may be a copy, but will not show it."""

    def __init__(self, folder: RemoteFolder) -> None:
        super().__init__(f"it holds back a message in {folder.path} that may be this one. Try again later")


def every_folder(session: Session) -> list[RemoteFolder]:
    """With those that another device has made since the last pull."""
    if session.is_owner and not session.has_listed:
        tree.refresh(session)
        session.has_listed = True
    return session.folders()


def find(
    session: Session,
    sought: Mapping[int, Sought],
    folders: Sequence[RemoteFolder],
    *,
    thorough: Container[int] | None = None,
    one_will_do: bool = False,
) -> dict[int, list[Copy]]:
    """The copies that these folders hold at this moment, for the keys that have any.

    Outside the `thorough` folders (by default, all), old mail that was never downloaded is not read.

    Not being able to look is no evidence, so that raises the refusal if any key is left without a copy. Only a
    folder that stays shut, among others and with no copy on record, counts as empty.
    """
    if not sought or not folders:
        return {}
    keys_of: dict[int, list[int]] = {}
    for key, messages in listed(session.store, session.account.id, sought, session.imap.provider.rewrites).items():
        for message in messages:
            keys_of.setdefault(message, []).append(key)
    known: dict[int, list[Copy]] = {}
    sql = f"SELECT folder, uid, id, digest FROM message m JOIN placement p ON p.message = m.id WHERE id IN {EACH}"
    for row in session.db.run(sql, each(keys_of)):
        known.setdefault(row[0], []).append(Copy(*row))

    found: dict[int, list[Copy]] = {}
    left, doubt = dict(sought), None
    for folder in _worth_opening(session, folders, known, thorough):
        try:
            here = {copy.uid: copy for copy in known.get(folder.id, ())}
            selected = uids.open_folder(session, folder, here, write=False, sure=True)
            for uid in sorted(uids.living(selected.flags)):
                for key in left.keys() & keys_of[here[uid].message or 0]:
                    found.setdefault(key, []).append(here[uid])
            left = {key: each_ for key, each_ in left.items() if not (one_will_do and key in found)}
            is_thorough = thorough is None or folder.id in thorough
            for key, copy in among_strangers(session, folder, selected.status, left, thorough=is_thorough):
                found.setdefault(key, []).append(copy)
            if selected.unidentified:
                raise Unreadable(folder)
        except Refusal as refusal:
            doubt = refusal if providers.will_pass(str(refusal)) or folder.id in known or len(folders) == 1 else doubt
        if one_will_do and found.keys() == sought.keys():
            break
    if doubt and found.keys() != sought.keys():
        raise doubt
    return found


def _worth_opening(
    session: Session, folders: Sequence[RemoteFolder], known: Container[int], thorough: Container[int] | None
) -> Iterator[RemoteFolder]:
    """Those with a copy on record, and then those that may have strangers."""
    yield from (folder for folder in folders if folder.id in known)
    rest = [folder for folder in folders if folder.id not in known]
    # STATUS may be stale for the open folder.
    closed = [folder.wire for folder in rest if folder.wire != (session.imap.opened or ("",))[0]]
    statuses = session.imap.statuses(closed) if len(closed) > 1 else {}
    for folder in rest:
        status, is_thorough = statuses.get(folder.wire), thorough is None or folder.id in thorough
        if (
            status is None
            or _first_stranger(session, session.folder(folder.id), status, is_thorough)
            or _taken_for_deleted(session, folder)
        ):
            yield folder


def among_strangers(
    session: Session, folder: RemoteFolder, status: Status, sought: Mapping[int, Sought], *, thorough: bool
) -> Iterator[tuple[int, Copy]]:
    """For the folder that `uids.open_folder` has just opened, with that status."""
    strangers = _strangers(session, session.folder(folder.id), status, sought, thorough) if sought else ()
    matcher = Matcher(sought, session.imap.provider.rewrites)
    fingerprints, refused = fetching.fetch(session, strangers, FINGERPRINT)
    # One that a pull has met already is told of as left out, and must not hold up every row for good.
    if 0 < session.folder(folder.id).status.uidnext <= max(refused, default=0):
        raise Unreadable(folder)
    alike = {uid: keys for uid, each_ in fingerprints.items() if (keys := matcher.alike(in_hand(each_.body or b"")))}
    for uid, body in fetching.bodies(session, {uid: fingerprints[uid].size for uid in alike}):
        if body is None and any(sought[key].read for key in alike[uid]):
            raise Unreadable(folder)
        other = in_hand(body or fingerprints[uid].body or b"")
        yield from ((key, Copy(folder.id, uid, None, other.digest)) for key in matcher.copied_by(other))


def _strangers(
    session: Session, folder: RemoteFolder, status: Status, sought: Mapping[int, Sought], thorough: bool
) -> set[int]:
    """Among many, only those that the server's search picks out."""
    imap, asked, present = session.imap, set(_taken_for_deleted(session, folder)), dict[int, str]()
    if first := _first_stranger(session, folder, status, thorough):
        at_most = min(status.exists, (status.uidnext or 1 << 62) - first)
        if at_most > _SEARCH_FROM and len(sought) <= max(_SEARCH_UP_TO, at_most // _SEARCH_UP_TO):
            asked |= imap.with_message_ids({each_.message_id for each_ in sought.values()}, first)
        elif (scan := imap.scan(folder.wire, from_uid=first)).refusal:
            raise scan.refusal
        else:
            present = scan.flags
    strangers = uids.living(present | imap.flags(asked - present.keys()))
    if folder.id not in session.checked:
        return strangers
    sql = f"SELECT uid FROM placement WHERE folder = ? AND uid IN {EACH} AND +message"
    return strangers - set(session.db.column(sql, folder.id, each(strangers)))


def _taken_for_deleted(session: Session, folder: RemoteFolder) -> list[int]:
    """Another client can take the mark off again, and a restore can bring back what was expunged."""
    skips = (MARKED_DELETED, LEFT_BEHIND) if folder.id in session.written else (MARKED_DELETED, LEFT_BEHIND, EXPUNGED)
    sql = f"SELECT uid FROM placement WHERE message IS NULL AND skip IN {EACH} AND folder = ?"
    return session.db.column(sql, each(skips), folder.id)


def _first_stranger(session: Session, folder: RemoteFolder, now: Status, thorough: bool) -> int | None:
    """The lowest UID that may be a stranger, or None if the folder's figures leave no room for one."""
    db, before = session.db, folder.status
    if not now.exists or not (thorough or (folder.synced and folder.filled)):
        return None
    if now.uidvalidity != before.uidvalidity or not 0 < before.uidnext <= now.uidnext:
        return 1
    absent = "SELECT min(uid) FROM placement WHERE message IS NULL AND skip = ? AND folder = ?"
    undownloaded = [db.value(absent, skip, folder.id) for skip in ((WANTED, TOO_OLD) if thorough else (WANTED,))]
    newer = db.value(
        "SELECT count(*) FROM placement WHERE folder = ? AND uid >= ? AND (message OR skip > ?)",
        folder.id,
        before.uidnext,
        TOO_OLD,
    )
    if now.exists > before.exists + now.uidnext - before.uidnext:
        return 1  # Old UIDs have come back.
    unaccounted = before.uidnext if newer < now.uidnext - before.uidnext else None
    return min(filter(None, (*undownloaded, unaccounted)), default=None)


def place(
    session: Session, folder: RemoteFolder, sought: Mapping[int, Sought], found: Iterable[tuple[int, Copy]]
) -> dict[int, int]:
    """Records the strangers of the open folder that are these very messages, by their ids. Returns UID to message."""
    exact: dict[int, list[Copy]] = {}
    for message, copy in found:
        if copy.message is None and copy.digest == sought[message].digest:
            exact.setdefault(message, []).append(copy)
    chosen = {copy.uid: message for message, copy in one_each(exact).items()}
    if not (flags := session.imap.flags(chosen) if chosen else {}):
        return {}
    with changing(session.db, session.account, (chosen[uid] for uid in flags)) as change:
        change.place([(folder.id, uid, chosen[uid], held) for uid, held in flags.items()])
    journal.flush(session.db, session.account.id)
    return {uid: chosen[uid] for uid in flags}


def one_each(choices: Mapping[int, Iterable[Copy]]) -> dict[int, Copy]:
    """Gives each key a copy of its own, as far as they go, since identical twins are two messages."""
    taken: dict[tuple[int, int], tuple[int, Copy]] = {}
    for key, copies in sorted(choices.items()):
        if copy := next((copy for copy in copies if copy[:2] not in taken), None):
            taken[copy.folder, copy.uid] = key, copy
    return dict(taken.values())
