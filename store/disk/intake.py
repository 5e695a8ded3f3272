"""Takes in messages whose bytes have arrived: files first, then identity, then the index."""

import os
from collections.abc import Sequence

import msgspec

from store.actions.roles import DISPOSABLE
from store.chunks import chunks
from store.disk import files, links
from store.disk.confirmed import changing
from store.disk.content import Content, add_messages, note_contacts, read_content
from store.disk.database import Database
from store.raw import Raw
from store.terms import AccountId, FolderId, KnownAccount, MessageId, Role, Uid


class Arrived(msgspec.Struct, frozen=True):
    uid: Uid
    flags: str
    server_id: str | None
    content: Content
    fresh: bool = True  # Its file was not on this device before.


def write_originals(
    data_dir: str, account: AccountId, directory: str, raws: Sequence[tuple[Raw, int]]
) -> list[tuple[Content, bool]]:
    """Parses (bytes, arrival time) and stores them durably. Returns each one's content, and whether its file is new."""
    results, paths = write_unsynced(data_dir, account, directory, raws)
    files.make_durable(paths)
    return results


def write_unsynced(
    data_dir: str, account: AccountId, directory: str, raws: Sequence[tuple[Raw, int]]
) -> tuple[list[tuple[Content, bool]], list[str]]:
    """Also returns the paths, which are not durable yet."""
    contents = [read_content(account, raw, arrived) for raw, arrived in raws]
    paths = [os.path.join(data_dir, files.original_path(directory, content.digest)) for content in contents]
    fresh = [links.write_original(path, raw, arrived) for path, (raw, arrived) in zip(paths, raws, strict=True)]
    return list(zip(contents, fresh, strict=True)), paths


class _Known(msgspec.Struct, frozen=True):
    id: MessageId
    twin: int
    server_id: str | None
    here: int | None  # Its UID in this folder; negative if that is yet to be found.
    elsewhere: bool


def take_in(
    db: Database, account: KnownAccount, folder: FolderId, role: Role | None, batch: Sequence[Arrived]
) -> tuple[list[MessageId], list[MessageId]]:
    """Places each in the folder. Returns the id of each, and the ids that are new."""
    with db.write():
        known = _same_bytes(db, account, folder, [arrived.content.digest for arrived in batch])
        twins = {digest: max(each.twin for each in candidates) + 1 for digest, candidates in known.items()}
        ids: list[MessageId | None] = []
        new: list[tuple[Content, str | None, int]] = []
        for arrived in batch:
            digest = arrived.content.digest
            match = _best(known[digest], arrived) if digest in known else None
            if match:
                known[digest].remove(match)
                if arrived.server_id and arrived.server_id != match.server_id:
                    db.run("UPDATE message SET server_id = ? WHERE id = ?", arrived.server_id, match.id)
            else:
                new.append((arrived.content, arrived.server_id, twins.get(digest, 0)))
                twins[digest] = twins.get(digest, 0) + 1
            ids.append(match.id if match else None)
        with changing(db, account, ids) as change:
            created = add_messages(db, account.id, new)
            change.created(created)
            unused = iter(created)
            placed = [number or next(unused) for number in ids]
            change.place([(folder, each.uid, number, each.flags) for each, number in zip(batch, placed, strict=True)])
        if role not in DISPOSABLE:
            note_contacts(db, [content for content, _, _ in new], sent=role == Role.SENT)
        return placed, created


def _best(candidates: list[_Known], arrived: Arrived) -> _Known | None:
    """Identical twins in one folder are two messages, and so are two that the server gives different ids."""

    def fits(known: _Known) -> bool:
        distinct = known.server_id and arrived.server_id and known.server_id != arrived.server_id
        return (known.here is None or known.here < 0 or known.here == arrived.uid) and not (
            distinct and known.elsewhere
        )

    def doubt(known: _Known) -> tuple[bool, bool, bool, int]:
        return known.server_id != arrived.server_id, known.here is None, known.elsewhere, known.id

    return min(filter(fits, candidates), key=doubt, default=None)


def _same_bytes(
    db: Database, account: KnownAccount, folder: FolderId, digests: Sequence[bytes]
) -> dict[bytes, list[_Known]]:
    found: dict[bytes, list[_Known]] = {}
    for part in chunks(list(set(digests)), 900):
        sql = (
            "SELECT digest, id, twin, server_id, (SELECT uid FROM placement WHERE message = m.id AND folder = ?), "
            "EXISTS (SELECT 1 FROM placement WHERE message = m.id AND folder NOT IN (?, ?) AND uid > 0) "
            f"FROM message m WHERE +account = ? AND digest IN ({', '.join('?' * len(part))})"
        )
        for digest, *known in db.run(sql, folder, folder, account.gone_folder, account.id, *part):
            found.setdefault(digest, []).append(_Known(*known))
    return found
