"""Tells a folder that another device renamed from one that was deleted while another was made."""

from store.backends.imap.client import WHOLE
from store.backends.imap.server import ImapServer
from store.disk import files, messages, placements
from store.disk.folders import ServerFolder, Status
from store.errors import Refusal
from store.terms import Uid


def find(server: ImapServer, vanished: list[ServerFolder], appeared: list[str]) -> dict[str, ServerFolder]:
    """From a new wire name to the folder that it was."""
    if not vanished or not appeared:
        return {}
    successor = _with_same_mail if server.client.provider.rename_renumbers else _with_same_uids
    statuses = server.client.statuses(appeared)
    renamed: dict[str, ServerFolder] = {}
    for folder in vanished:
        if wire := successor(server, folder, {wire: each for wire, each in statuses.items() if wire not in renamed}):
            renamed[wire] = folder
    return renamed


def _sample(server: ImapServer, folder: ServerFolder) -> dict[Uid, messages.Stored]:
    newest = placements.newest(server.db, folder.id, 3)
    stored = messages.by_id(server.db, newest.values())
    return {uid: stored[message] for uid, message in newest.items() if message in stored}


def _with_same_uids(server: ImapServer, folder: ServerFolder, candidates: dict[str, Status]) -> str | None:
    """The same UIDVALIDITY and, since some servers use one for all folders, the same mail."""
    before = folder.status
    alike = [
        w for w, now in candidates.items() if now.uidvalidity == before.uidvalidity and now.uidnext >= before.uidnext
    ]
    sample = {uid: each.digest for uid, each in _sample(server, folder).items() if uid > 0}
    if not sample:
        sharing = [each for each in server.folders() if each.status.uidvalidity == before.uidvalidity]
        return alike[0] if len(alike) == len(sharing) == 1 else None
    for wire in alike:
        try:
            server.client.select(wire)
            found = server.client.fetch(sample, WHOLE)
        except Refusal:
            continue
        if found and all(files.digest_of(each.body or b"") == sample[uid] for uid, each in found.items()):
            return wire
    return None


def _with_same_mail(server: ImapServer, folder: ServerFolder, candidates: dict[str, Status]) -> str | None:
    """Where UIDs say nothing: no fewer messages than the folder had, and among them its newest."""
    sample = {each.digest: each.message_id for each in _sample(server, folder).values()}
    count = placements.count(server.db, folder.id, (), low=-(1 << 62))
    for wire in (wire for wire, now in candidates.items() if sample and now.exists >= count):
        try:
            server.client.select(wire)
            uids = sorted(server.client.with_message_ids(set(sample.values()), 1))[-20:]
            found = server.client.fetch(uids, WHOLE)
        except Refusal:
            continue
        if sample.keys() <= {files.digest_of(each.body or b"") for each in found.values()}:
            return wire
    return None
