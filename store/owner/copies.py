"""Looks on a server for copies of messages, by what they say (rule: look before repeating).

The index tells where a message was at the last pull, so those UIDs only have to be confirmed. Beyond them, only the
*strangers* have to be read: the UIDs that the index has no message for.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from store.disk import files, journal, threads
from store.disk.confirmed import changing
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, MARKED_DELETED, TOO_OLD, WANTED, each
from store.disk.store import Store
from store.errors import ShepError
from store.mail.sameness import reads_the_same, says_the_same
from store.mail.summary import summarize
from store.owner import fetching, tree, uids
from store.owner.session import RemoteFolder, Session
from store.reader.reader import Reader
from store.remote.imap import FINGERPRINT
from store.remote.responses import Status
from store.remote.wire import Refusal

_SEARCH_FROM = 500  # Strangers. Among fewer, fetching every fingerprint is quick, and needs no trust in SEARCH.
_SEARCH_UP_TO = 200  # Messages sought. For more, one fetch of every fingerprint costs the server less.


class Sought(NamedTuple):
    """A message to look for."""

    message_id: str
    subject: str = ""
    digest: bytes = b""
    read: Callable[[], bytes] | None = None  # Gives its bytes. With None, any mail with its Message-ID is a copy.
    server_id: str | None = None

    @property
    def hint(self) -> str:
        return _hint(self.message_id, self.subject)

    def is_in(self, raw: bytes, rewritten: bool = False) -> bool:
        """Whether these bytes are a copy of it. `rewritten` is for a server that encodes all mail anew."""
        if self.read is None or files.digest_of(raw) == self.digest:
            return True
        with suppress(ShepError):
            own = self.read()
            return says_the_same(own, raw) or (rewritten and reads_the_same(own, raw))
        return False


class Copy(NamedTuple):
    folder: int
    uid: int
    message: int | None  # None for a stranger.
    digest: bytes


class Unreadable(Refusal):
    """The server has what may be a copy, but will not show it."""


def stored(store: Store, messages: Mapping[int, int | None]) -> dict[int, Sought]:
    """Takes the caller's keys to message ids. It leaves out the messages that are no longer here."""
    sql = f"SELECT id, message_id, subject, digest, server_id FROM message WHERE id IN {EACH}"
    found = {
        number: Sought(message_id, subject, digest, partial(Reader(store).raw, number), server_id)
        for number, message_id, subject, digest, server_id in store.db.run(sql, each(filter(None, messages.values())))
    }
    return {key: found[message] for key, message in messages.items() if message in found}


def of_bytes(read: Callable[[], bytes]) -> Sought:
    raw = read()
    summary = summarize(raw, 0)
    return Sought(summary.message_id, summary.subject, files.digest_of(raw), read)


def every_folder(session: Session) -> list[RemoteFolder]:
    """With those that another device has made since the last pull."""
    if session.is_owner and not session.has_listed:
        tree.refresh(session)
        session.has_listed = True
    return session.folders()


def listed(store: Store, account: int, sought: Mapping[int, Sought], rewritten: bool = False) -> dict[int, list[int]]:
    """The copies among an account's stored messages, gone ones too. It asks no server."""
    db, ids = store.db, {each_.message_id for each_ in sought.values()}
    alike = threads.with_message_ids(db, account, ids - {""})
    if "" in ids:
        sql = f"SELECT id FROM message WHERE account = ? AND message_id = '' AND subject IN {EACH}"
        alike += db.column(sql, account, each(each_.subject for each_ in sought.values()))
    rows = db.rows(f"SELECT id, digest, message_id, subject FROM message WHERE id IN {EACH}", each(alike))
    keys, found = _by_hint(sought), dict[int, list[int]]()
    for message, digest, message_id, subject in sorted(rows):
        for key in keys.get(_hint(message_id, subject), ()):
            with suppress(ShepError):
                wanted = sought[key]
                if not wanted.read or digest == wanted.digest or wanted.is_in(Reader(store).raw(message), rewritten):
                    found.setdefault(key, []).append(message)
    return found


def lives_on(store: Store, message: int, account: int, original: int | None = None) -> bool:
    """Whether that other account lists a copy of the message, or the `original` of which it is a copy."""
    if original is None:
        others = listed(store, account, stored(store, {0: message})).get(0, [])
    else:
        copied = listed(store, account_of(store, message), stored(store, {0: original})).get(0, [])
        others = [original] if message in copied else []
    return bool(store.db.value(f"SELECT 1 FROM message WHERE id IN {EACH} AND gone_at IS NULL", each(others)))


def account_of(store: Store, message: int | None) -> int:
    """0 for a message that is no longer here."""
    return int(store.db.value("SELECT account FROM message WHERE id = ?", message) or 0)


def find(
    session: Session,
    sought: Mapping[int, Sought],
    folders: Sequence[RemoteFolder],
    *,
    thorough: Container[int] | None = None,
    one_will_do: bool = False,
) -> dict[int, list[Copy]]:
    """The copies that these folders hold at this moment, for the keys that have any.

    Outside the `thorough` folders (by default, all), old mail that was never downloaded is not read. A folder that
    will not open counts as empty, unless it is the only one.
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
    left = dict(sought)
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
        except Refusal:
            if len(folders) == 1:
                raise
        if one_will_do and found.keys() == sought.keys():
            break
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
    keys = _by_hint(sought)
    alike: dict[int, list[int]] = {}
    fingerprints = fetching.fetch(session, strangers, FINGERPRINT).found
    for uid, fingerprint in fingerprints.items():
        summary = summarize(fingerprint.body or b"", 0)
        if candidates := keys.get(_hint(summary.message_id, summary.subject)):
            alike[uid] = candidates
    for uid, body in fetching.bodies(session, {uid: fingerprints[uid].size for uid in alike}):
        if body is None:
            raise Unreadable(f"it holds back a message in {folder.path} that may be this one. Try again later")
        for key in alike[uid]:
            if sought[key].is_in(body, session.imap.provider.rewrites):
                yield key, Copy(folder.id, uid, None, files.digest_of(body))


def _strangers(
    session: Session, folder: RemoteFolder, status: Status, sought: Mapping[int, Sought], thorough: bool
) -> set[int]:
    """Among many, only those that the server's search picks out."""
    imap, asked, present = session.imap, set(_taken_for_deleted(session, folder)), dict[int, str]()
    if first := _first_stranger(session, folder, status, thorough):
        if min(status.exists, (status.uidnext or 1 << 62) - first) > _SEARCH_FROM and len(sought) <= _SEARCH_UP_TO:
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


def _hint(message_id: str, subject: str) -> str:
    """What two copies of a message have in common, and few other messages do."""
    return message_id or f" {subject}"


def _by_hint(sought: Mapping[int, Sought]) -> dict[str, list[int]]:
    keys: dict[str, list[int]] = {}
    for key, each_ in sought.items():
        keys.setdefault(each_.hint, []).append(key)
    return keys
