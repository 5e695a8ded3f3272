"""Shep's own files that the index does not know, as after the index was lost. They may be the only copy."""

import os
from collections.abc import Sequence
from pathlib import Path

from store.actions import flags
from store.backends.session import Session
from store.disk import edits, files, journal, messages
from store.disk.confirmed import changing
from store.disk.intake import write_originals
from store.raw import read_raw
from store.terms import FolderId


def adopt(session: Session, paths: Sequence[Path], folder: FolderId | None = None) -> None:
    """Keeps them as gone mail, which `shep restore` can put back. They are never uploaded unasked."""
    db, account = session.db, session.account
    for path in paths:
        try:
            raw = read_raw(path)
        except PermissionError as error:
            if folder is not None:
                raise
            session.report.notice(f"{path} was left alone: {error.strerror}.")
            continue
        marked = files.MARKED_NAME.match(path.name)
        original = (
            db.data_dir / files.original_path(account.directory, bytes.fromhex(marked["digest"])) if marked else path
        )
        if not edits.is_true(raw, original):
            edits.set_aside(raw, original)
            path.unlink()
            continue
        arrived = int(marked["arrived"]) if marked else int(path.stat().st_mtime)
        ((content, _),) = write_originals(str(db.data_dir), account.id, account.directory, [(raw, arrived)])
        with changing(db, account, ()) as change:
            change.keep(content, flags.normalise(flags.from_letters(files.letters_of(path.name))), folder)
            if marked:
                journal.add(db, account.id, [(str(path.relative_to(db.data_dir)), None, None)])
        session.report.notice("Some mail on this device is not on the server. `shep list is:gone` shows it.")


def unknown_originals(session: Session) -> list[Path]:
    directory = session.db.data_dir / "originals" / session.account.directory
    found = []
    for shard in sorted(directory.iterdir()) if directory.is_dir() else ():
        if len(shard.name) == 2 and shard.is_dir() and set(shard.name) <= set("0123456789abcdef"):
            known = set(
                map(bytes.hex, messages.digests_from(session.db, session.account.id, bytes.fromhex(shard.name)))
            )
            found += [shard / name for name in os.listdir(shard) if name not in known and len(name) == 40]
    return found
