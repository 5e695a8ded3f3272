"""Looks at the maildirs: other programs' changes become queue rows, and the files go back to the confirmed state."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from store.disk import edits, files, journal, links, moments, stamps
from store.disk.confirmed import placed_files, unbind
from store.owner import audit
from store.owner.session import RemoteFolder, Session


class Expected(NamedTuple):
    folder: RemoteFolder
    uid: int
    message: int
    path: str
    original: str


class Differences:
    """How the maildirs differ from the index."""

    def __init__(self) -> None:
        self.missing: dict[tuple[int, str], Expected] = {}  # By folder and the file name without its flags.
        self.strays: list[tuple[RemoteFolder, Path]] = []
        self.unsealed: set[int] = set()  # Messages with a file that may have been edited.
        self.doubted: set[int] = set()  # Folders whose files are from another moment than the index.
        self.troubled: set[int] = set()  # Folders in which something could not be read or changed.

    @contextmanager
    def or_left_out(self, session: Session, folder: RemoteFolder, path: str | Path) -> Iterator[None]:
        """If the disk refuses the work on `path`, says so and goes on."""
        try:
            yield
        except OSError as error:
            self.troubled.add(folder.id)
            audit.tell_of(session, Path(path), error)


def maildir_of(session: Session, folder: RemoteFolder) -> str:
    return f"{session.db.data_dir}/{files.maildir_path(session.account.directory, folder.directory)}"


def reconcile(session: Session) -> bool:
    """Returns whether it left something to download."""
    db, folders = session.db, session.folders()
    maildirs = {folder.id: maildir_of(session, folder) for folder in folders}
    differences = Differences()
    differences.doubted, unmarked = moments.check(db, maildirs)
    former = dict(db.rows("SELECT path, fate FROM former_name WHERE account = ?", session.account.id))
    clean = _compare_changed(session, folders, differences)
    _stage(session, differences, former)
    _tell_of_mboxes(session)
    refetch = restore(session, list(differences.missing.values()), differences)
    refetch = audit.check_some(session, differences.unsealed) or refetch
    first = refetch and not session.refetched
    session.refetched = session.refetched or refetch
    if not first:  # An edit is compared with the true bytes, so it waits for them.
        edited = Differences()
        edited.strays = audit.deliver_edits(session)
        _stage(session, edited, {})

    marked = {folder: maildirs[folder] for folder in (differences.doubted | unmarked) - differences.troubled}
    if clean or former or marked or differences.troubled:
        with db.write(durable=False):
            stamps.record(db, [*clean, *((None, folder) for folder in differences.troubled)])
            moments.forget(db, marked)
            _forget_names(session, former, differences)
        moments.renew(db, marked)
    return first


def _tell_of_mboxes(session: Session) -> None:
    """Unless told otherwise, mutt saves mail to a new folder as an mbox beside the maildirs. Shep cannot read that."""
    with suppress(OSError), os.scandir(session.db.data_dir / "mail" / session.account.directory) as entries:
        for path in [Path(entry.path) for entry in entries if entry.is_file()]:
            with suppress(OSError), path.open("rb") as file:
                if file.read(5) == b"From " and f"file {files.as_text(path)}" not in session.report.left_out:
                    text = f"{path} is an mbox, which is not synced. Move it away, and set mutt's mbox_type to Maildir."
                    session.leave_out(f"file {files.as_text(path)}", files.as_text(text))


def _compare_changed(session: Session, folders: list[RemoteFolder], found: Differences) -> list[tuple[str, int]]:
    """Returns (stamp, folder) for those that need no comparing until their stamp changes."""
    trusted = stamps.trusted(session.db, session.account.id)
    clean = []
    for folder in folders:
        maildir = maildir_of(session, folder)
        stamp = stamps.read(maildir)
        if stamp is None or stamp != trusted.get(folder.id) or folder.id in found.doubted:
            if stamp and not stamps.is_settled(stamp) and folder.status.exists >= stamps.CARRY_FROM:
                time.sleep(0.025)  # Much less than comparing it all over again next time.
            before, settled = len(found.missing), stamp and stamps.is_settled(stamp)
            with found.or_left_out(session, folder, f"{maildir}/cur"):
                compare(session, folder, found)
            if len(found.missing) == before and stamp and settled:
                clean.append((stamp, folder.id))
    return clean


def _stage(session: Session, differences: Differences, former: dict[str, int]) -> None:
    if differences.strays or differences.missing or journal.TAKEN in former.values():
        from store.owner.foreign import ForeignChanges

        ForeignChanges(session, differences, former).stage()


def _forget_names(session: Session, former: dict[str, int], differences: Differences) -> None:
    """While some file cannot be dealt with, the names that it may have to be measured from are kept."""
    db, account = session.db, session.account.id
    if not differences.troubled:
        db.run("DELETE FROM former_name WHERE account = ?", account)
        return
    settled = [
        (journal.RENAMED, account, path)
        for path, fate in former.items()
        if fate == journal.TAKEN or (fate == journal.STUCK and _is_absent(f"{db.data_dir}/{path}"))
    ]
    db.run_many("UPDATE former_name SET fate = ? WHERE account = ? AND path = ?", settled)


def _is_absent(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False


def compare(session: Session, folder: RemoteFolder, differences: Differences) -> None:
    db, account = session.db, session.account
    maildir = Path(maildir_of(session, folder))
    files.make_maildir(maildir)
    cur = f"{maildir}/cur"
    names, arrivals = set(os.listdir(cur)), list((maildir / "new").iterdir())
    # A stat for each file of a large folder is worth it only if another program has been there.
    known = db.value("SELECT disk_stamp FROM folder WHERE id = ?", folder.id)
    closely = len(names) < stamps.CARRY_FROM or known not in (None, stamps.read(str(maildir)))
    absent = {}
    for uid, message, arrived, digest, twin, flags in db.run(
        "SELECT uid, message, arrived, digest, twin, flags FROM placement p CROSS JOIN message m ON m.id = p.message "
        "WHERE folder = ?",
        folder.id,
    ):
        name = files.file_name(arrived, digest, twin, flags)
        if name in names:
            names.remove(name)
            if closely and edits.needs_reading(f"{cur}/{name}", arrived):
                differences.unsealed.add(message)
        else:
            original = f"{db.data_dir}/{files.original_path(account.directory, digest)}"
            absent[name] = Expected(folder, uid, message, f"{cur}/{name}", original)
    if absent:  # A listing can miss a file that is being renamed.
        stems = {stem_of(name) for name in absent}
        names = {name for name in os.listdir(cur) if name in names or stem_of(name) in stems}
    differences.missing.update(((folder.id, stem_of(name)), each) for name, each in absent.items() if name not in names)
    strays = [maildir / "cur" / name for name in names - absent.keys()] + arrivals
    differences.strays.extend((folder, path) for path in sorted(strays) if not path.name.startswith("."))


def stem_of(name: str) -> str:
    return re.split("[:,]", name, maxsplit=1)[0]


def restore(session: Session, missing: list[Expected], differences: Differences) -> bool:
    """A missing file never means "delete": it comes back from its original or, failing that, from the server.

    Returns whether it left something to download.
    """
    db = session.db
    refetch: dict[int, list[int]] = {}
    copies: list[str] = []
    count = 0
    for each in missing:
        with differences.or_left_out(session, each.folder, os.path.dirname(each.path)):
            if not links.link(each.original, each.path, copies):
                for path, _, _ in placed_files(db, session.account, [each.message])[each.message].values():
                    with suppress(OSError):
                        links.keep_original(f"{db.data_dir}/{path}", each.original)
                if not links.link(each.original, each.path, copies) and each.uid > 0:
                    refetch.setdefault(each.folder.id, []).append(each.uid)
            count += 1
    files.make_durable(copies)
    if refetch:
        with db.write():
            for folder, uids in refetch.items():
                unbind(db, folder, uids)
    if count and not session.refetched:
        counted = f"{count:,} mail file{'s were' if count > 1 else ' was'}"
        how = "downloaded again" if refetch else "restored"
        session.notice(f"{counted} missing from the maildir and {how}. Nothing was deleted on the server.")
    return bool(refetch)
