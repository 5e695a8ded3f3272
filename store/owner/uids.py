"""Checks that the UIDs in the index still mean the same messages on the server (rule: look before destroying).

A server that is restored from a backup issues UIDs again without changing UIDVALIDITY. So whenever Shep opens a folder
it also fetches the *fingerprints* (size and a few headers) of its *anchors*: the highest UIDs that the index has there,
which are the first that a restore takes back. If one has changed, the folder is *renumbered*, and is read afresh.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from heapq import nlargest
from typing import NamedTuple, TypeVar

from store.actions.flags import DELETED
from store.backends.imap.client import FINGERPRINT, Selected
from store.backends.imap.responses import Fetched, Status
from store.backends.imap.wire import FetchFailed
from store.disk import files
from store.disk.sql import EACH, each
from store.mail.sameness import has_fields, says_the_same
from store.owner import fetching
from store.owner.session import RemoteFolder, Session

K = TypeVar("K")
T = TypeVar("T")

ANCHORS = 10
_HEAD_BYTES = 1 << 15

Meant = Mapping[int, int]
"""UID to the message that it is taken to hold."""


class Opened(NamedTuple):
    status: Status
    flags: dict[int, str]  # Of the UIDs asked about, those that exist and mean what the index takes them for.
    unidentified: set[int]  # Those that exist, but that the server would not show enough of to be sure.
    renumbered: bool
    stores: Callable[[str], bool]  # Whether the folder can store a flag.


def anchors(session: Session, folder: int) -> dict[int, int]:
    sql = "SELECT uid, message FROM placement WHERE folder = ? AND uid > 0 AND +message ORDER BY uid DESC LIMIT ?"
    return dict(session.db.rows(sql, folder, ANCHORS))


def living(flags: Mapping[int, str]) -> set[int]:
    """The UIDs that are not marked for deletion."""
    return {uid for uid, held in flags.items() if DELETED not in held}


def open_folder(
    session: Session, folder: RemoteFolder, uids: Iterable[int], *, write: bool, sure: bool = False
) -> Opened:
    """Opens a folder and looks at some UIDs. Anchors vouch for them, unless a step has to be `sure` of each one."""
    asked = [uid for uid in uids if uid > 0]
    sql = f"SELECT uid, message FROM placement WHERE folder = ? AND uid IN {EACH} AND +message"
    own = dict(session.db.rows(sql, folder.id, each(asked if sure else nlargest(ANCHORS, asked))))
    meant = anchors(session, folder.id) | own
    selected = _select(session, folder, asked, write, meant)
    folder = session.folder(folder.id)
    if selected.status.uidvalidity == folder.status.uidvalidity:
        _complete_fingerprints(session, selected, own)
    verdicts = accept(session, folder, selected.status, meant, selected.fingerprints, strict=own if sure else ())
    if verdicts is None:
        selected.flags.clear()
    unidentified = selected.flags.keys() - (verdicts or ()) if sure else set()
    if write:
        session.written.add(folder.id)
    flags = {uid: held for uid, held in selected.flags.items() if uid not in unidentified}
    return Opened(selected.status, flags, unidentified, verdicts is None, selected.stores)


def holding(session: Session, folder: RemoteFolder, meant: Meant) -> set[int]:
    """Those of the UIDs that hold their message at this moment, whatever the index says of them."""
    meant = {uid: message for uid, message in meant.items() if uid > 0}
    if not meant:
        return set()
    selected = _select(session, folder, meant, False, meant)
    _complete_fingerprints(session, selected, meant)
    verdicts = _identify(session, meant, selected.fingerprints, strict=meant)
    return {uid for uid in living(selected.flags) if verdicts.get(uid)}


def accept(
    session: Session,
    folder: RemoteFolder,
    status: Status,
    meant: Meant,
    fingerprints: Mapping[int, Fetched],
    strict: Container[int] = (),
) -> set[int] | None:
    """Returns the UIDs that the fingerprints confirm, or None if the folder has been renumbered. It has to be open.

    A renumbered folder's messages stay in place, without UIDs, until a pull finds them again.
    """
    if status.uidvalidity == folder.status.uidvalidity and not _has_gone_back(session, folder, status, fingerprints):
        verdicts = _identify(session, meant, fingerprints, strict)
        if all(verdicts.values()):
            session.checked.add(folder.id)
            return set(verdicts)
    session.checked.discard(folder.id)
    if session.is_owner:
        _forget_uids(session, folder, status.uidvalidity)
    return None


def all_recognised(session: Session, meant: Meant, fingerprints: Mapping[int, Fetched]) -> bool:
    """Whether every UID answered, with a fingerprint that needs no second look."""
    return _recognised(session, meant, fingerprints, ()) == meant.keys()


def despite_unreadable(session: Session, look: Callable[[Collection[K]], T], identify: Collection[K]) -> T:
    """Runs `look(identify)`. If one of those messages makes the server hang up, it runs `look` without them."""
    try:
        return look(identify)
    except FetchFailed:
        session.close("imap")
        return look(())


def _select(session: Session, folder: RemoteFolder, uids: Collection[int], write: bool, meant: Meant) -> Selected:
    return despite_unreadable(
        session, lambda identify: session.imap.select(folder.wire, uids, write=write, identify=identify), meant
    )


def _complete_fingerprints(session: Session, selected: Selected, meant: Meant) -> None:
    silent = [uid for uid in meant if uid in selected.flags and not _is_answer(selected.fingerprints.get(uid))]
    selected.fingerprints.update(fetching.fetch(session, silent, FINGERPRINT).found)


def _is_answer(fingerprint: Fetched | None) -> bool:
    """A server may volunteer a message's flags in the middle of any fetch."""
    return fingerprint is not None and bool(fingerprint.size or fingerprint.body)


def _has_gone_back(session: Session, folder: RemoteFolder, now: Status, fingerprints: Mapping[int, Fetched]) -> bool:
    if now.uidnext and any(uid >= now.uidnext for uid in fingerprints):
        return False  # It shows a UID that it says it has yet to issue, so these figures merely lag.
    issued = folder.status.uidnext - 1
    if folder.id not in session.checked:  # Otherwise the higher UIDs are from this sync, and a listing may lag.
        issued = max(issued, session.db.value("SELECT max(uid) FROM placement WHERE folder = ?", folder.id) or 0)
    return 0 < now.uidnext <= issued or 0 < now.modseq < folder.status.modseq


def _identify(
    session: Session, meant: Meant, fingerprints: Mapping[int, Fetched], strict: Container[int]
) -> dict[int, bool]:
    """Whether each UID holds its message. One that is absent or unreadable gets no verdict."""
    verdicts = dict.fromkeys(_recognised(session, meant, fingerprints, strict), True)
    doubtful = {uid: fingerprints[uid].size for uid in meant.keys() - verdicts if _is_answer(fingerprints.get(uid))}
    for uid, body in fetching.bodies(session, doubtful):
        digest = session.db.value("SELECT digest FROM message WHERE id = ?", meant[uid])
        if body is not None and digest is not None:
            verdicts[uid] = files.digest_of(body) == digest or _reads_like(session, digest, body)
    return verdicts


def _recognised(
    session: Session, meant: Meant, fingerprints: Mapping[int, Fetched], strict: Container[int]
) -> set[int]:
    """The UIDs whose fingerprint is their message's. Unless `strict`, the Message-ID and date will do."""
    columns = "id, digest, size, arrived, message_id, date"
    sql = f"SELECT {columns} FROM message m JOIN facet f ON f.key = m.key WHERE id IN {EACH}"
    stored = {row[0]: row[1:] for row in session.db.run(sql, each(meant.values()))}
    recognised = set()
    for uid, message in meant.items():
        if message not in stored or not _is_answer(fingerprints.get(uid)):
            continue
        (digest, size, arrived, message_id, date), fields = stored[message], fingerprints[uid].body or b""
        told = fingerprints[uid].size  # A probe asks for none.
        fits = told == size if told or uid in strict else bool(fields.strip())
        if fits and has_fields(_read(session, digest, _HEAD_BYTES), fields):
            recognised.add(uid)
        elif message_id and (uid not in strict or session.imap.provider.rewrites):
            # Some servers only estimate sizes, or spell headers anew.
            from store.mail.summary import summarize

            summary = summarize(fields, arrived)
            recognised.update([uid] if (summary.message_id, summary.date) == (message_id, date) else ())
    return recognised


def _reads_like(session: Session, digest: bytes, body: bytes) -> bool:
    stored = _read(session, digest)
    return files.digest_of(stored) == digest and says_the_same(stored, body)


def _read(session: Session, digest: bytes, limit: int = -1) -> bytes:
    path = f"{session.db.data_dir}/{files.original_path(session.account.directory, digest)}"
    with suppress(OSError), open(path, "rb") as file:
        return file.read(limit)
    return b""


def _forget_uids(session: Session, folder: RemoteFolder, uidvalidity: int) -> None:
    db = session.db
    with db.write():
        db.run("DELETE FROM placement WHERE folder = ? AND message IS NULL", folder.id)
        db.run("UPDATE placement SET uid = -message WHERE folder = ?", folder.id)
        sql = "UPDATE folder SET (uidvalidity, uidnext, modseq, exists_count) = (?, 0, 0, 0) WHERE id = ?"
        db.run(sql, uidvalidity, folder.id)
        if uidvalidity == folder.status.uidvalidity:
            # The other folders were probably restored too, even if their figures look the same.
            db.run("UPDATE folder SET modseq = 0 WHERE account = ?", session.account.id)
            session.rollbacks += 1
            session.notice(f"The server has gone back to an earlier state, so {folder.path} is read again.")
