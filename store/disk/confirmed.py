"""Changes to the confirmed state. The files, the gone mail and the view all follow from the placements."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from store.disk import files, journal
from store.disk.accounts import Account
from store.disk.database import Database
from store.disk.projection import project
from store.disk.sql import EACH, PRECIOUS, each

if TYPE_CHECKING:
    from store.disk.content import Content

Files = dict[int, dict[int, tuple[str, str, str]]]
"""Message to folder to (file, original, flags). Gone mail has no file."""


class Change:
    """Names every message that it will touch, up front or with `created`."""

    def __init__(self, db: Database, account: Account, messages: Iterable[int]) -> None:
        self._db = db
        self._account = account
        self.messages = set(messages)
        self._purged: set[int] = set()
        self._superseded: set[int] = set()
        self._set_aside: set[int] = set()
        self._before = placed_files(db, account, self.messages)

    def created(self, messages: Iterable[int]) -> None:
        self.messages.update(messages)

    def place(self, placements: Collection[tuple[int, int | None, int, str]]) -> None:
        """(folder, UID, message, flags). With no UID, the next pull finds it."""
        for folder in {
            placement[0] for placement in placements
        }:  # A message that loses its UID has to be followed too.
            taken = each(uid for where, uid, _, _ in placements if uid and where == folder)
            sql = f"SELECT message FROM placement WHERE folder = ? AND uid IN {EACH} AND +message"
            displaced = set(self._db.column(sql, folder, taken)) - self.messages
            self._before |= placed_files(self._db, self._account, displaced) if displaced else {}
            self.messages |= displaced
        self._db.run_many(
            "DELETE FROM placement INDEXED BY placement_message WHERE folder = ? AND message = ?",
            [(folder, message) for folder, _, message, _ in placements if folder in self._before.get(message, ())],
        )
        self._db.insert(
            "INSERT OR REPLACE INTO placement (folder, uid, message, flags)",
            [(folder, uid or -message, message, flags) for folder, uid, message, flags in placements],
        )
        unbound = each({folder for folder, uid, _, _ in placements if not uid})
        self._db.run(f"UPDATE folder SET uidnext = 0, modseq = 0 WHERE id IN {EACH}", unbound)

    def set_flags(self, placements: Iterable[tuple[int, int, str]]) -> None:
        """(folder, UID, flags)"""
        self._db.run_many("UPDATE placement SET flags = ?3 WHERE folder = ?1 AND uid = ?2", placements)

    def retire(self, placements: Iterable[tuple[int, int, int]]) -> None:
        """(folder, UID, skip): the server may still list it, but it is no longer a message here."""
        self._db.run_many("UPDATE placement SET message = NULL, skip = ?3 WHERE folder = ?1 AND uid = ?2", placements)

    def drop(self, placements: Iterable[tuple[int, int]]) -> None:
        """(folder, UID)"""
        self._db.run_many("DELETE FROM placement WHERE folder = ? AND uid = ?", placements)

    def purge(self, messages: Iterable[int]) -> None:
        """Those that end up nowhere on the server are destroyed, instead of being kept as gone."""
        self._purged.update(messages)

    def supersede(self, messages: Collection[int]) -> None:
        """Like `purge`, for those whose content lives on in another message, so that no trace has to be erased."""
        self._purged.update(messages)
        self._superseded.update(messages)

    def set_aside(self, messages: Iterable[int]) -> None:
        """Those that end up nowhere on the server are gone by Shep's own doing, which is no news."""
        self._set_aside.update(messages)

    def keep(self, content: "Content", flags: str, folder: int | None) -> None:
        """Adds, as gone from that folder, a message that only this device has. Its original has to be on disk."""
        from store.disk.content import add_messages

        db, account = self._db, self._account
        if not db.value("SELECT 1 FROM message WHERE digest = ? AND +account = ?", content.digest, account.id):
            (message,) = add_messages(db, account.id, [(content, None, 0)])
            self.created([message])
            self.set_aside([message])
            self._mark_gone(message, folder, flags)

    def _mark_gone(self, message: int, folder: int | None, flags: str) -> None:
        db, gone = self._db, self._account.gone_folder
        db.run("INSERT INTO placement (folder, uid, message, flags) VALUES (?1, ?2, ?2, ?3)", gone, message, flags)
        db.run(
            "UPDATE message SET gone_at = ?, gone_from = ?, gone_also = NULL, gone_as = ?, "
            "gone_clock = (SELECT gone_clock FROM account WHERE id = message.account) WHERE id = ?",
            time.time(),
            folder,
            PRECIOUS if message in self._set_aside else None,
            message,
        )

    def finish(self) -> None:
        db, gone = self._db, self._account.gone_folder
        after = placed_files(db, self._account, self.messages)
        doomed = [message for message in self._purged if after.get(message, {}).keys() <= {gone}]
        lost = [message for message in self._before if message not in after and message not in self._purged]
        returned = [message for message, places in after.items() if gone in places and len(places) > 1]
        self._note_departures(after, lost)
        db.run_many("DELETE FROM placement WHERE folder = ? AND uid = ?", [(gone, message) for message in returned])
        db.run(f"UPDATE message SET gone_at = NULL WHERE id IN {EACH}", each(returned))
        if doomed:
            from store.disk.content import destroy

            destroy(db, self._account, doomed, erase=not self._superseded.issuperset(doomed))
        journal.add(db, self._account.id, self._jobs(after, set(doomed)))
        project(db, self.messages)

    def _note_departures(self, after: Files, lost: list[int]) -> None:
        """A pull sees a message leave its folders one by one. If it ends up gone, it is from all of them."""
        before = self._before
        thinned = [m for m in before.keys() & after.keys() if after[m].keys() < before[m].keys()]
        self._db.insert(
            "INSERT OR IGNORE INTO departure (account, message, folder)",
            [(self._account.id, m, f) for m in thinned + lost for f in before[m].keys() - after.get(m, {}).keys()],
        )
        for message in lost:
            folder, (_, _, flags) = min(before[message].items())
            self._mark_gone(message, folder, flags)

    def _jobs(self, after: Files, doomed: set[int]) -> Iterator[journal.Job]:
        dropped_originals = set()
        for message in self.messages:
            before, now = self._before.get(message, {}), after.get(message, {})
            if not before:
                yield from ((None, path, original) for path, original, _ in now.values() if path)
                continue
            was = next(iter(before.values()))[1]
            original = next(iter(now.values()))[1] if now else was
            if message in doomed or original != was:
                dropped_originals.add(was)
            old = {folder: file[0] for folder, file in before.items() if file[0]}
            new = {folder: file[0] for folder, file in now.items() if file[0]}
            if was not in dropped_originals:
                # Renames rather than new links, so that other programs see a flag change or a move.
                for folder in old.keys() & new.keys():
                    if (paths := (old.pop(folder), new.pop(folder)))[0] != paths[1]:
                        yield (*paths, original)
                while old and new:
                    yield old.popitem()[1], new.popitem()[1], original
            yield from ((path, None, None if was in dropped_originals else was) for path in old.values())
            yield from ((None, path, original) for path in new.values())
        for original in dropped_originals:
            digest = bytes.fromhex(original.rpartition("/")[2])
            if not self._db.value("SELECT 1 FROM message WHERE digest = ? AND +account = ?", digest, self._account.id):
                yield original, None, None


@contextmanager
def changing(db: Database, account: Account, messages: Iterable[int | None]) -> Iterator[Change]:
    """A write transaction. Afterwards the caller flushes the journal."""
    with db.write():
        change = Change(db, account, (message for message in messages if message is not None))
        yield change
        change.finish()


def placed_files(db: Database, account: Account, messages: Iterable[int]) -> Files:
    found: Files = {}
    for message, folder, directory, arrived, digest, twin, flags in db.run(
        "SELECT m.id, p.folder, f.directory, arrived, digest, twin, flags FROM message m CROSS JOIN placement p "
        f"ON p.message = m.id CROSS JOIN folder f ON f.id = p.folder WHERE m.id IN {EACH}",
        each(messages),
    ):
        name = files.file_name(arrived, digest, twin, flags)
        path = f"{files.maildir_path(account.directory, directory)}/cur/{name}" if directory else ""
        found.setdefault(message, {})[folder] = (path, files.original_path(account.directory, digest), flags)
    return found


def unbind(db: Database, folder: int, uids: Iterable[int]) -> None:
    """Has these placements downloaded again. Meanwhile their messages stay where they are."""
    listed = each(uids)
    these = f"folder = ? AND uid IN {EACH} AND message"
    held = db.rows(f"SELECT uid, flags FROM placement WHERE {these}", folder, listed)
    # The server's id would let the download pass them over.
    db.run(
        f"UPDATE message SET server_id = NULL WHERE id IN (SELECT message FROM placement WHERE {these})", folder, listed
    )
    db.run(f"UPDATE placement SET uid = -message WHERE {these}", folder, listed)
    db.run_many(f"INSERT INTO placement (folder, uid, flags) VALUES ({folder:d}, ?, ?)", held)
