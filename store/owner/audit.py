"""Finds mail files that were edited or emptied under their own names, keeps the edits and brings back the true bytes.

Writing to a file leaves no trace on its directory, so each sync checks the newest messages and a stretch of the rest.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from store.disk import edits, files, links
from store.disk.confirmed import placed_files, unbind
from store.disk.sql import chunks
from store.errors import ShepError
from store.files import make_directory, write_whole
from store.owner.session import RemoteFolder, Session

NEWEST = 100
STRETCH = 400

_FILES = (
    "SELECT m.id, arrived, digest, twin, flags, directory FROM (SELECT id, arrived, digest, twin FROM message "
    "WHERE id < ? AND +account = ? ORDER BY id DESC LIMIT ?) m CROSS JOIN placement p ON p.message = m.id "
    "CROSS JOIN folder f ON f.id = p.folder"
)
_TOP = 1 << 62


def check_some(session: Session, unsealed: set[int]) -> bool:
    """Checks these messages, those that were noted as suspect, and the next stretch. Returns whether to download."""
    db, account = session.db, session.account
    found = set(unsealed)
    below_newest = _check_stretch(session, _TOP, NEWEST, found)
    if below_newest:
        start = db.value("SELECT audited FROM account WHERE id = ?", account.id)
        reached = _check_stretch(session, start or below_newest, STRETCH, found)
        if reached != start:
            with db.write(durable=False):
                db.run("UPDATE account SET audited = ? WHERE id = ?", reached, account.id)
    for note in edits.listed(_area(session) / "suspect"):
        if not (messages := _named(session, note)):
            note.unlink()
        found.update(messages)
    return mend(session, found)


def _check_stretch(session: Session, below: int, count: int, unsealed: set[int]) -> int:
    """Returns the lowest id that it checked, or 0 if it came to the end."""
    root, account = session.db.data_dir, session.account
    checked = set()
    for message, arrived, digest, twin, held, directory in session.db.rows(_FILES, below, account.id, count):
        paths = [] if message in checked else [files.original_path(account.directory, digest)]
        if directory:
            name = files.file_name(arrived, digest, twin, held)
            paths.append(f"{files.maildir_path(account.directory, directory)}/cur/{name}")
        checked.add(message)
        if any(edits.needs_reading(f"{root}/{path}", arrived) for path in paths):
            unsealed.add(message)
    return min(checked) if len(checked) == count else 0


def mend(session: Session, messages: Iterable[int]) -> bool:
    """Reads every file of these messages. Returns whether it left something to download."""
    db = session.db
    refetch: dict[int, list[int]] = {}
    for part in chunks(sorted(messages), 1000):
        for message, places in placed_files(db, session.account, part).items():
            original = f"{db.data_dir}/{next(iter(places.values()))[1]}"
            paths = [f"{db.data_dir}/{path}" for path, _, _ in places.values() if path]
            try:
                is_whole = _mend_files(session, message, original, paths)
            except OSError as error:
                edits.suspect(original)
                tell_of(session, Path(paths[0] if paths else original), error)
                continue
            if is_whole or not paths:
                (_area(session) / "suspect" / os.path.basename(original)).unlink(missing_ok=True)
                continue
            # The damaged files stay until the download replaces them: the server may no longer have the mail.
            for folder, uid in db.rows("SELECT folder, uid FROM placement WHERE message = ? AND uid > 0", message):
                refetch.setdefault(folder, []).append(uid)
    if refetch:
        with db.write():
            for folder, uids in refetch.items():
                unbind(db, folder, uids)
    return bool(refetch)


def _mend_files(session: Session, message: int, original: str, paths: list[str]) -> bool:
    """Returns whether the true bytes are on this device."""
    ((arrived, twin),) = session.db.rows("SELECT arrived, twin FROM message WHERE id = ?", message)
    true, edited = [], []
    for path in filter(os.path.isfile, [original, *paths]):
        raw = Path(path).read_bytes()
        if edits.is_true(raw, original):
            true.append(path)
        else:
            edits.set_aside(raw, original)
            edited.append(path)
    if true and true[0] != original:
        links.keep_original(true[0], original)
    for path in edited if true else ():
        if path != original:
            links.remove(path, original, keep=True)
            links.link(original, path)
    # Gone mail cannot be fetched again, so its edit is sealed, to be set aside only once.
    for path in filter(os.path.exists, [original, *paths]) if (true and not twin) or not paths else ():
        with suppress(PermissionError):
            os.utime(path, (arrived, arrived))
    if edited:
        outcome = "The server's version comes back" if paths else "The server no longer has the message"
        session.notice(f"Another program changed the text of a mail file. {outcome}, and any edit is kept.")
    return bool(true)


def deliver_edits(session: Session) -> list[tuple[RemoteFolder, Path]]:
    """Puts each edit beside its message, as a file of another program's. Returns those files."""
    delivered = []
    for kept in edits.listed(_area(session) / "edited"):
        try:
            if stray := _deliver(session, kept):
                delivered.append(stray)
        except OSError as error:
            tell_of(session, kept, error)
    return delivered


def _deliver(session: Session, kept: Path) -> tuple[RemoteFolder, Path] | None:
    from store.actions.flags import to_letters
    from store.mail.incoming import prepare_message

    raw = kept.read_bytes()
    try:
        prepare_message(raw)
    except ShepError:
        resting = _area(session) / "damaged" / kept.name
        make_directory(resting.parent)
        text = f"Mail files held something that is not a message. What they held is kept in {resting.parent}."
        session.alert("damaged files", text)
        os.replace(kept, resting)
        return None
    folders = session.folders()
    homes = dict(
        row
        for message in _named(session, kept)
        for row in session.db.rows(
            "SELECT iif(folder = ?, gone_from, folder), flags FROM placement JOIN message m ON m.id = message "
            "WHERE message = ?",
            session.account.gone_folder,
            message,
        )
    )
    folder = next((folder for folder in folders if folder.id in homes), folders[0])
    maildir = session.db.data_dir / files.maildir_path(session.account.directory, folder.directory)
    path = maildir / "cur" / f"{files.digest_of(raw).hex()}.edited:2,{to_letters(homes.get(folder.id, ''))}"
    while path.exists() and path.read_bytes() != raw:
        path = path.with_name(f"0{path.name}")
    write_whole(path, raw, via=maildir / "tmp/.unfinished")
    kept.unlink()
    return folder, path


def tell_of(session: Session, path: Path, error: OSError) -> None:
    """Leaves out a file or maildir that the disk refuses, and names what is in the way."""
    for above in path.parents:
        if os.path.lexists(above) and not os.path.isdir(above):
            path = above
    if path.is_symlink() and not os.path.exists(path):
        text = f"{path} links to something that is not there. Shep keeps the mail, and fills it in once it is."
    elif isinstance(error, NotADirectoryError) and os.path.isfile(path):
        text = (
            f"{path} is a file, such as an mbox, where a maildir belongs. It was left as it is. "
            "Move it away, and the next sync makes the maildir."
        )
    else:
        text = f"Cannot use {path}: {error.strerror}. It was left as it is, and the next sync tries again."
    session.leave_out(f"file {files.as_text(path)}", files.as_text(text))


def _area(session: Session) -> Path:
    return session.db.data_dir / "originals" / session.account.directory


def _named(session: Session, path: Path) -> list[int]:
    """The messages whose digest the file's name starts with."""
    sql = "SELECT id FROM message WHERE digest = ? AND +account = ?"
    return session.db.column(sql, bytes.fromhex(path.name[:40]), session.account.id)
