"""Tells a folder that another device renamed from one that was deleted while another was made."""

from store.backends.imap.client import WHOLE
from store.backends.imap.responses import Status
from store.disk import files
from store.errors import Refusal
from store.owner.session import RemoteFolder, Session

_SAMPLE = "FROM placement p JOIN message m ON m.id = p.message WHERE folder = ? ORDER BY uid DESC LIMIT 3"


def find(session: Session, vanished: list[RemoteFolder], appeared: list[str]) -> dict[str, RemoteFolder]:
    """From a new wire name to the folder that it was."""
    if not vanished or not appeared:
        return {}
    successor = _with_same_mail if session.imap.provider.rename_renumbers else _with_same_uids
    statuses = session.imap.statuses(appeared)
    renamed: dict[str, RemoteFolder] = {}
    for folder in vanished:
        if wire := successor(session, folder, {wire: each for wire, each in statuses.items() if wire not in renamed}):
            renamed[wire] = folder
    return renamed


def _with_same_uids(session: Session, folder: RemoteFolder, candidates: dict[str, Status]) -> str | None:
    """The same UIDVALIDITY and, since some servers use one for all folders, the same mail."""
    before = folder.status
    alike = [
        wire
        for wire, now in candidates.items()
        if now.uidvalidity == before.uidvalidity and now.uidnext >= before.uidnext
    ]
    sample = {uid: digest for uid, digest in session.db.rows(f"SELECT uid, digest {_SAMPLE}", folder.id) if uid > 0}
    if not sample:
        unique = len(alike) == len(session.folders("uidvalidity = ?", before.uidvalidity)) == 1
        return alike[0] if unique else None
    for wire in alike:
        try:
            session.imap.select(wire)
            found = session.imap.fetch(sample, WHOLE)
        except Refusal:
            continue
        if found and all(files.digest_of(each.body or b"") == sample[uid] for uid, each in found.items()):
            return wire
    return None


def _with_same_mail(session: Session, folder: RemoteFolder, candidates: dict[str, Status]) -> str | None:
    """Where UIDs say nothing: no fewer messages than the folder had, and among them its newest."""
    sample = dict(session.db.rows(f"SELECT digest, message_id {_SAMPLE}", folder.id))
    count = session.db.value("SELECT count(*) FROM placement WHERE folder = ? AND message IS NOT NULL", folder.id)
    for wire in (wire for wire, now in candidates.items() if sample and now.exists >= count):
        try:
            session.imap.select(wire)
            uids = sorted(session.imap.with_message_ids(set(sample.values()), 1))[-20:]
            found = session.imap.fetch(uids, WHOLE)
        except Refusal:
            continue
        if sample.keys() <= {files.digest_of(each.body or b"") for each in found.values()}:
            return wire
    return None
