"""Changes to the maildirs. They are committed with the index, and then carried out, again after a crash."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from store.disk import files, stamps
from store.disk.database import Database

Job = tuple[str | None, str | None, str | None]
"""(old, new, original), relative to the data folder: a rename, a new link (no old) or a removal (no new)."""


def add(db: Database, account: int, jobs: Iterable[Job]) -> None:
    db.run_many(f"INSERT INTO file_job (account, old, new, original) VALUES ({account:d}, ?, ?, ?)", jobs)


def flush(db: Database, account: int) -> None:
    """Needs the account's owner lock."""
    jobs = db.rows("SELECT old, new, original FROM file_job WHERE account = ? ORDER BY id", account)
    if not jobs:
        return
    root = f"{db.data_dir}/"
    listing = cache(_by_stem)
    untouched = stamps.untouched(db, account)
    for old, new, original in jobs:
        if new is None:
            _remove(root + old, original and root + original)
        elif old is None:
            link(root + original, root + new)
        elif original is None:
            _move_directory(Path(root + old), Path(root + new))
        elif not _rename(root + old, root + new):
            _follow_foreign_change(root + old, root + new, root + original, listing(os.path.dirname(root + old)))
    # A rename that a power cut took back would look like another program's change.
    touched = {root + path.rpartition("/")[0] for job in jobs for path in job[:2] if path}
    files.sync_each(filter(os.path.isdir, touched))
    with db.write(durable=False):
        db.run("DELETE FROM file_job WHERE account = ?", account)
        if not listing.cache_info().currsize:  # Every file was where it should be.
            stamps.carry(db, untouched)


def link(original: str, path: str) -> bool:
    """Returns False if the original is missing."""
    try:
        os.link(original, path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        if not os.path.exists(original):
            return False
        files.make_maildir(Path(path).parent.parent)
        os.link(original, path)
    return True


def keep_original(path: str, original: str) -> None:
    """If the original was deleted, this file becomes it."""
    if not os.path.exists(original):
        files.make_directory(Path(original).parent)
        os.link(path, original)


def _remove(path: str, original: str | None) -> None:
    with suppress(FileNotFoundError):
        if original:
            keep_original(path, original)
        if path.rpartition("/")[2] in files.MAILDIR_PARTS:
            _prune(Path(path))
        else:
            os.unlink(path)


def _rename(old: str, new: str) -> bool:
    try:
        os.rename(old, new)
    except FileNotFoundError:
        if not os.path.exists(old):
            return os.path.exists(new)
        files.make_maildir(Path(new).parent.parent)
        os.rename(old, new)
    return True


def _follow_foreign_change(old: str, new: str, original: str, present: dict[str, str]) -> None:
    """Another program has renamed or moved the file. Its change stays, for the next look at the maildir to find."""
    found = present.pop(os.path.basename(old).partition(":")[0], None)
    if found is None:
        if os.path.dirname(old) != os.path.dirname(new):
            link(original, new)
        return
    theirs, before, after = (set(files.letters_of(os.path.basename(path))) for path in (found, old, new))
    letters = (theirs | (after - before)) - (before - after)
    _rename(found, f"{new.rpartition(':2,')[0]}:2,{''.join(sorted(letters))}")


def _by_stem(cur: str) -> dict[str, str]:
    parts = (cur, cur.removesuffix("cur") + "new")
    return {
        name.partition(":")[0]: f"{part}/{name}" for part in filter(os.path.isdir, parts) for name in os.listdir(part)
    }


def _move_directory(old: Path, new: Path) -> None:
    """One of a maildir's three, so that subfolders are not carried along."""
    files.make_directory(new.parent)
    if not old.is_dir():
        return
    try:
        os.rename(old, new)
    except OSError:
        for name in os.listdir(old):
            os.rename(old / name, new / name)
    _prune(old)


def _prune(directory: Path) -> None:
    """Removes it and then its parents, as far as they are empty. The inbox keeps the account's own from going."""
    with suppress(OSError):
        directory.rmdir()
    with suppress(OSError):
        os.removedirs(directory.parent)
