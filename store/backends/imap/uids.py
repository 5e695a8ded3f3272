"""Checks that the UIDs in the index still mean the same messages on the server (rule: look before destroying).

A server that is restored from a backup issues UIDs again without changing UIDVALIDITY. So whenever Shep opens a folder
it also fetches the *fingerprints* (size and a few headers) of its *anchors*: the highest UIDs that the index has there,
which are the first that a restore takes back. If one has changed, the folder is *renumbered*, and is read afresh.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from heapq import nlargest
from typing import NamedTuple, TypeVar

from store.actions.action import Row
from store.actions.flags import DELETED
from store.backends.imap import fetching
from store.backends.imap.client import FINGERPRINT, Selected
from store.backends.imap.responses import Fetched
from store.backends.imap.server import ImapServer
from store.backends.imap.wire import FetchFailed
from store.backends.sought import identity
from store.disk import files, folders, messages, partial, placements
from store.mail.sameness import fingerprint, has_fields, says_the_same
from store.raw import Raw, open_raw
from store.terms import FolderId, MessageId, ServerFolder, Status, Uid

K = TypeVar("K")
T = TypeVar("T")

ANCHORS = 10
_HEAD_BYTES = 1 << 15

Meant = Mapping[Uid, MessageId]
"""UID to the message that it is taken to hold."""


class Opened(NamedTuple):
    status: Status
    flags: dict[Uid, str]  # Of the UIDs asked about, those that exist and mean what the index takes them for.
    unidentified: set[Uid]  # Those that exist, but that the server would not show enough of to be sure.
    renumbered: bool
    stores: Callable[[str], bool]  # Whether the folder can store a flag.


def anchors(server: ImapServer, folder: FolderId) -> dict[Uid, MessageId]:
    return {uid: message for uid, message in placements.newest(server.db, folder, ANCHORS).items() if uid > 0}


def living(flags: Mapping[Uid, str]) -> set[Uid]:
    """The UIDs that are not marked for deletion."""
    return {uid for uid, held in flags.items() if DELETED not in held}


def open_folder(
    server: ImapServer, folder: ServerFolder, uids: Iterable[Uid], *, write: bool, sure: bool = False
) -> Opened:
    """Opens a folder and looks at some UIDs. Anchors vouch for them, unless the caller has to be `sure` of each one."""
    asked = [uid for uid in uids if uid > 0]
    own = placements.sure_at(server.db, folder.id, asked if sure else nlargest(ANCHORS, asked))
    meant = anchors(server, folder.id) | own
    selected = _select(server, folder, asked, write, meant, afresh=sure and bool(asked))
    folder = server.folder(folder.id)
    if selected.status.uidvalidity == folder.status.uidvalidity:
        _complete_fingerprints(server, selected, own)
    verdicts = accept(server, folder, selected.status, meant, selected.fingerprints, strict=own if sure else ())
    if verdicts is None:
        selected.flags.clear()
    unidentified = selected.flags.keys() - (verdicts or ()) if sure else set()
    if write:
        server.written.add(folder.id)
        if not server.folder(folder.id).written:  # Read afresh, since a renumbering may have just cleared it.
            with server.db.write(durable=False):
                folders.note(server.db, folder.id, written=True)
    flags = {uid: held for uid, held in selected.flags.items() if uid not in unidentified}
    return Opened(selected.status, flags, unidentified, verdicts is None, selected.stores)


def holding(server: ImapServer, folder: ServerFolder, meant: Meant) -> set[Uid]:
    """Those of the UIDs that hold their message at this moment, whatever the index says of them."""
    meant = {uid: message for uid, message in meant.items() if uid > 0}
    if not meant:
        return set()
    selected = _select(server, folder, meant, False, meant, afresh=True)
    _complete_fingerprints(server, selected, meant)
    verdicts = _identify(server, meant, selected.fingerprints, strict=meant)
    return {uid for uid in living(selected.flags) if verdicts.get(uid)}


def with_copy(server: ImapServer, folder: ServerFolder, copies: Mapping[Uid, tuple[Uid, Row]]) -> set[Uid]:
    """From a UID in this folder to a row and its UID in another. Returns those others whose copy is here."""
    meant = {here: row.message for here, (_, row) in copies.items() if row.message}
    return {copies[here][0] for here in holding(server, folder, meant)}


def accept(
    server: ImapServer,
    folder: ServerFolder,
    status: Status,
    meant: Meant,
    fingerprints: Mapping[Uid, Fetched],
    strict: Container[Uid] = (),
) -> set[Uid] | None:
    """Returns the UIDs that the fingerprints confirm, or None if the folder has been renumbered. It has to be open.

    A renumbered folder's messages stay where they are, without UIDs, until a pull finds them again.
    """
    if status.uidvalidity == folder.status.uidvalidity and not _has_gone_back(server, folder, status, fingerprints):
        verdicts = _identify(server, meant, fingerprints, strict)
        if all(verdicts.values()):
            server.checked.add(folder.id)
            return set(verdicts)
    server.checked.discard(folder.id)
    if server.session.may_write:
        _forget_uids(server, folder, status.uidvalidity)
    return None


def all_recognised(server: ImapServer, meant: Meant, fingerprints: Mapping[Uid, Fetched]) -> bool:
    """Whether every UID answered, with a fingerprint that needs no second look."""
    return _recognised(server, meant, fingerprints, ()) == meant.keys()


def despite_unreadable(server: ImapServer, look: Callable[[Collection[K]], T], identify: Collection[K]) -> T:
    """Runs `look(identify)`. If one of those messages makes the server hang up, it runs `look` without them."""
    try:
        return look(identify)
    except FetchFailed:
        was_kept = server.client.keeps_inbox  # Then the fault may be in what the connection remembered.
        server.close()
        return despite_unreadable(server, look, identify) if was_kept else look(())


def _select(
    server: ImapServer, folder: ServerFolder, uids: Collection[Uid], write: bool, meant: Meant, afresh: bool
) -> Selected:
    """`afresh` opens it even if it is open: a look before destroying trusts nothing that a connection remembers."""

    def look(identify: Collection[Uid]) -> Selected:
        client = server.client_for(folder.wire)
        if afresh:
            client.let_go()
        return client.select(folder.wire, uids, write=write, identify=identify, keep=True)

    return despite_unreadable(server, look, meant)


def _complete_fingerprints(server: ImapServer, selected: Selected, meant: Meant) -> None:
    silent = [uid for uid in meant if uid in selected.flags and not _is_answer(selected.fingerprints.get(uid))]
    selected.fingerprints.update(fetching.fetch(server, silent, FINGERPRINT).found)


def _is_answer(fingerprint: Fetched | None) -> bool:
    """A server may volunteer a message's flags in the middle of any fetch."""
    return fingerprint is not None and bool(fingerprint.size or fingerprint.body)


def _has_gone_back(server: ImapServer, folder: ServerFolder, now: Status, fingerprints: Mapping[Uid, Fetched]) -> bool:
    if now.uidnext and any(uid >= now.uidnext for uid in fingerprints):
        return False  # It shows a UID that it says it has yet to issue, so these figures merely lag.
    issued = folder.status.uidnext - 1
    if folder.id not in server.checked:  # Otherwise the higher UIDs are from this sync, and a listing may lag.
        issued = max(issued, placements.highest_uid(server.db, folder.id))
    return 0 < now.uidnext <= issued or 0 < now.modseq < folder.status.modseq


def _identify(
    server: ImapServer, meant: Meant, fingerprints: Mapping[Uid, Fetched], strict: Container[Uid]
) -> dict[Uid, bool]:
    """Whether each UID holds its message. One that is absent or unreadable gets no verdict."""
    verdicts = dict.fromkeys(_recognised(server, meant, fingerprints, strict), True)
    doubtful = {uid: fingerprints[uid].size for uid in meant.keys() - verdicts if _is_answer(fingerprints.get(uid))}
    of_partial = partial.among(server.db, (meant[uid] for uid in doubtful)) if doubtful else ()
    for uid in [uid for uid in doubtful if meant[uid] in of_partial]:  # There are no bytes to compare.
        del doubtful[uid]
        verdicts |= {} if fingerprints[uid].body is None else {uid: False}
    for uid, body in fetching.bodies(server, doubtful):
        if body is not None and (stored := messages.one(server.db, meant[uid])):
            verdicts[uid] = files.digest_of(body) == stored.digest or _reads_like(server, stored.digest, body)
    return verdicts


def _recognised(
    server: ImapServer, meant: Meant, fingerprints: Mapping[Uid, Fetched], strict: Container[Uid]
) -> set[Uid]:
    """The UIDs whose fingerprint is their message's. Unless `strict`, the Message-ID and date will do."""
    stored = messages.by_id(server.db, meant.values())
    recognised: set[Uid] = set()
    for uid, message in meant.items():
        if message not in stored or not _is_answer(fingerprints.get(uid)):
            continue
        own, fields = stored[message], (fingerprints[uid].body or b"")[:_HEAD_BYTES]
        told = fingerprints[uid].size  # A probe asks for none.
        fits = told == own.size if told or uid in strict else bool(fields.strip())
        if own.is_partial:
            is_lax = own.message_id and (uid not in strict or server.client.provider.rewrites)
            is_same = (body := fingerprints[uid].body) is not None and fingerprint(body) == own.fingerprint
            recognised.update([uid] if is_same and (fits or is_lax) else ())
        elif fits and has_fields(_read(server, own.digest)[:_HEAD_BYTES], fields):
            recognised.add(uid)
        elif own.message_id and (uid not in strict or server.client.provider.rewrites):
            # Some servers only estimate sizes, or spell headers anew.
            theirs = identity(fields, own.arrived)
            recognised.update([uid] if (theirs.message_id, theirs.date) == (own.message_id, own.date) else ())
    return recognised


def _reads_like(server: ImapServer, digest: bytes, body: Raw) -> bool:
    stored = _read(server, digest)
    return files.digest_of(stored) == digest and says_the_same(stored, body)


def _read(server: ImapServer, digest: bytes) -> Raw:
    path = f"{server.db.data_dir}/{files.original_path(server.account.directory, digest)}"
    with suppress(OSError):
        return open_raw(path)
    return b""


def _forget_uids(server: ImapServer, folder: ServerFolder, uidvalidity: int) -> None:
    db = server.db
    with db.write():
        placements.forget_uids(db, folder.id)
        folders.note_status(db, folder.id, Status(uidvalidity, 0, 0, 0))
        if uidvalidity == folder.status.uidvalidity:
            # The other folders were probably restored too, even if their figures look the same.
            folders.rescan_all(db, server.account.id)
            server.session.rollbacks += 1
            server.report.notice(f"The server has gone back to an earlier state, so {folder.path} is read again.")
