"""Looks at the maildirs: other programs' changes become queue rows, and the files go back to the confirmed state."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from store.disk import files, journal, stamps
from store.disk.confirmed import placed_files, unbind
from store.owner.session import RemoteFolder, Session


class Expected(NamedTuple):
    folder: RemoteFolder
    uid: int
    message: int
    path: str
    original: str


class Differences(NamedTuple):
    missing: dict[tuple[int, str], Expected]  # By folder and the file name without its flags.
    strays: list[tuple[RemoteFolder, Path]]


def reconcile(session: Session) -> bool:
    """Returns whether it left something to download."""
    db = session.db
    trusted = stamps.trusted(db, session.account.id)
    differences = Differences({}, [])
    clean = []
    for folder in session.folders():
        maildir = f"{db.data_dir}/{files.maildir_path(session.account.directory, folder.directory)}"
        stamp = stamps.read(maildir)
        if stamp is None or stamp != trusted.get(folder.id):
            if stamp and not stamps.is_settled(stamp) and folder.status.exists >= stamps.CARRY_FROM:
                time.sleep(0.025)  # Much less than comparing it all over again next time.
            before, settled = len(differences.missing), stamp and stamps.is_settled(stamp)
            compare(session, folder, differences)
            if len(differences.missing) == before and stamp and settled:
                clean.append((stamp, folder.id))
    if differences.strays or differences.missing:
        from store.owner.foreign import ForeignChanges

        ForeignChanges(session, differences).stage()
    refetch = restore(session, list(differences.missing.values()))
    if clean:
        with db.write(durable=False):
            stamps.record(db, clean)
    return refetch


def compare(session: Session, folder: RemoteFolder, differences: Differences) -> None:
    db, account = session.db, session.account
    maildir = db.data_dir / files.maildir_path(account.directory, folder.directory)
    files.make_maildir(maildir)
    names = set(os.listdir(maildir / "cur"))
    absent = {}
    for uid, message, arrived, digest, twin, flags in db.run(
        "SELECT uid, message, arrived, digest, twin, flags FROM placement p CROSS JOIN message m ON m.id = p.message "
        "WHERE folder = ?",
        folder.id,
    ):
        name = files.file_name(arrived, digest, twin, flags)
        if name in names:
            names.remove(name)
        else:
            original = f"{db.data_dir}/{files.original_path(account.directory, digest)}"
            absent[name] = Expected(folder, uid, message, f"{maildir}/cur/{name}", original)
    if absent:  # A listing can miss a file that is being renamed.
        stems = {stem_of(name) for name in absent}
        names = {name for name in os.listdir(maildir / "cur") if name in names or stem_of(name) in stems}
    differences.missing.update(((folder.id, stem_of(name)), each) for name, each in absent.items() if name not in names)
    strays = [maildir / "cur" / name for name in names - absent.keys()] + list((maildir / "new").iterdir())
    differences.strays.extend((folder, path) for path in sorted(strays) if not path.name.startswith("."))


def stem_of(name: str) -> str:
    return re.split("[:,]", name, maxsplit=1)[0]


def restore(session: Session, missing: list[Expected]) -> bool:
    """A missing file never means "delete": it comes back from its original or, failing that, from the server."""
    db = session.db
    lost = [each for each in missing if not journal.link(each.original, each.path)]
    others = placed_files(db, session.account, (each.message for each in lost))
    refetch: dict[int, list[int]] = {}
    for each in lost:
        for path, _, _ in others[each.message].values():
            with suppress(FileNotFoundError):
                journal.keep_original(f"{db.data_dir}/{path or '?'}", each.original)
        if not journal.link(each.original, each.path) and each.uid > 0:
            refetch.setdefault(each.folder.id, []).append(each.uid)
    if refetch:
        with db.write():
            for folder, uids in refetch.items():
                unbind(db, folder, uids)
    if missing and not session.refetched:
        count = f"{len(missing):,} mail file{'s were' if len(missing) > 1 else ' was'}"
        how = "downloaded again" if refetch else "restored"
        session.notice(f"{count} missing from the maildir and {how}. Nothing was deleted on the server.")
    first = bool(refetch) and not session.refetched
    session.refetched = session.refetched or bool(refetch)
    return first
