"""Works out what neomutt, notmuch or a script meant by a change to the files, and stages that."""

import re
from contextlib import suppress
from pathlib import Path

from store.actions import flags
from store.actions.kinds import SetFlags
from store.disk import files, journal
from store.disk.confirmed import placed_files
from store.disk.projection import viewed_places
from store.disk.threads import reference_hash
from store.errors import ShepError
from store.mail.limits import MAX_MESSAGE_BYTES
from store.mail.summary import summarize
from store.owner.maildirs import Differences, Expected
from store.owner.orphans import adopt
from store.owner.session import RemoteFolder, Session
from store.producer.decisions import Options
from store.producer.messages import Producer
from store.producer.targets import Target
from store.reader.reader import Reader

ORIGIN = "maildir"

# What maildir programs add, and may change, when they write a message out again.
_LOCAL_HEADERS = re.compile(rb"^(content-length|lines|status|x-status|x-tuid):.*\n", re.I | re.M)


class ForeignChanges:
    def __init__(self, session: Session, differences: Differences) -> None:
        self._session = session
        self._db = session.db
        self._differences = differences
        self._producer = Producer(session.store, ORIGIN)
        self._missing: dict[int, dict[int, tuple[int, str]]] = {}  # Message to folder to its key in `missing`.
        for key, expected in differences.missing.items():
            self._missing.setdefault(expected.message, {})[key[0]] = key
        self._flags: dict[SetFlags, list[int]] = {}
        self._moves: dict[int, list[Target]] = {}
        self._copies: dict[int, list[Target]] = {}
        self._explained: list[Expected] = []
        self._spent: list[tuple[Path, str]] = []  # Files to remove once their meaning is durable, with the original.

    def stage(self) -> None:
        """Takes out of `differences.missing` whatever it can explain."""
        for folder, path in self._differences.strays:
            with suppress(FileNotFoundError, IsADirectoryError):
                self._interpret(folder, path)
        self._finish_slow_moves()
        with self._db.write():
            self._submit()
        for path, original in self._spent:
            with suppress(FileNotFoundError):
                if files.MARKED_NAME.match(path.name):
                    journal.keep_original(str(path), original)
                if Path(original).exists():
                    path.unlink()
        for expected in self._explained:
            journal.link(expected.original, expected.path)

    def _interpret(self, folder: RemoteFolder, path: Path) -> None:
        marked = files.MARKED_NAME.match(path.name)
        message = self._by_name(marked) if marked else self._by_content(path)
        if message is None:
            if marked:
                adopt(self._session, [path], folder.id)
            else:
                self._hold(folder, path)
            return
        placed = placed_files(self._db, self._session.account, [message])[message]
        _, original, held = placed.get(folder.id) or next(iter(placed.values()))
        self._spent.append((path, f"{self._db.data_dir}/{original}"))
        missing = self._missing.get(message, {})
        if missing and (folder.id in missing or folder.id not in placed):
            source = folder.id if folder.id in missing else min(missing)
            self._explained.append(self._differences.missing.pop(missing.pop(source)))
            held = placed[source][2]
            if source != folder.id:
                self._moves.setdefault(folder.id, []).append(Target(message, source))
        elif not marked and folder.id not in placed and self._session.account.gone_folder not in placed:
            self._copies.setdefault(folder.id, []).append(Target(message, min(placed)))
        else:
            return  # A second file of a message that has its own: left by an earlier index, or by a copy of the store.
        had, has = flags.from_letters(flags.to_letters(held)), flags.from_letters(files.letters_of(path.name))
        change = SetFlags(tuple(f for f in has if f not in had), tuple(f for f in had if f not in has))
        if change.fields():
            self._flags.setdefault(change, []).append(message)

    def _by_name(self, marked: re.Match[str]) -> int | None:
        candidates = self._db.rows(
            "SELECT id, twin FROM message WHERE digest = ? AND +account = ?",
            bytes.fromhex(marked["digest"]),
            self._session.account.id,
        )
        twin = int(marked["twin"] or 0)
        return int(min(candidates, key=lambda each: each[1] != twin)[0]) if candidates else None

    def _by_content(self, path: Path) -> int | None:
        if path.stat().st_size > MAX_MESSAGE_BYTES:
            return None
        raw = path.read_bytes()
        message_id, account = summarize(raw, 0).message_id, self._session.account.id
        if message_id:
            candidates = self._db.column(
                "SELECT id FROM reference r CROSS JOIN message m ON m.thread = r.thread "
                "WHERE hash = ? AND message_id = ?",
                reference_hash(account, message_id),
                message_id,
            )
        else:
            candidates = [
                entry.id for entry in Reader(self._session.store).messages(list(self._missing)) if not entry.message_id
            ]
        for message in sorted(candidates, key=lambda message: not self._missing.get(message)):
            with suppress(ShepError):
                if _essence(Reader(self._session.store).raw(message)) == _essence(raw):
                    return int(message)
        return None

    def _hold(self, folder: RemoteFolder, path: Path) -> None:
        """The file stays. Once it is approved and uploaded it matches a message, and gives way to that one's file."""
        try:
            if path.stat().st_size > MAX_MESSAGE_BYTES:
                raise ShepError("it is too large to be a message")
            raw = path.read_bytes()
            key = f"{ORIGIN}:{folder.id}:{files.digest_of(raw).hex()}"
            held = flags.normalise(flags.from_letters(files.letters_of(path.name)))
            staged = self._producer.save(raw, folder.id, held, Options(key=key, hold=True))
        except ShepError as error:
            self._session.notice(f"{path} was left alone: {error}")
            return
        if not staged.repeated:
            self._session.notice(
                f"Another program put a new message in {folder.path}. `shep queue approve g{staged.group}` uploads it."
            )

    def _finish_slow_moves(self) -> None:
        """neomutt writes the new file at once, and deletes the old one only when it leaves the folder."""
        for message, missing in self._missing.items():
            for source in list(missing):
                target = self._db.value(
                    "SELECT target FROM queue q JOIN decision d ON d.id = q.decision WHERE origin = ?3 AND "
                    "kind = 'copy' AND folder = ?2 AND state NOT IN ('failed', 'cancelled') AND undone_by IS NULL AND "
                    "q.id = (SELECT max(id) FROM queue WHERE message = ?1 AND kind != 'set-flags')",
                    message,
                    source,
                    ORIGIN,
                )
                # If the copy's file is missing too, this is a maildir that was deleted.
                if target is not None and target not in missing:
                    self._explained.append(self._differences.missing.pop(missing.pop(source)))
                    self._moves.setdefault(target, []).append(Target(message, source))

    def _submit(self) -> None:
        """Where a decision made in Shep has already moved the message on, that one stands."""

        def current(targets: list[Target]) -> list[Target]:
            places = viewed_places(self._db, (target.message for target in targets))
            return [target for target in targets if target.folder in places.get(target.message, ())]

        for change, messages in self._flags.items():
            targets = [Target(message) for message in viewed_places(self._db, messages)]
            self._producer.set_flags(targets, change, "Change the flags of {} from the maildir")
        shown = Reader(self._session.store).folders().by_id
        for folder, targets in self._copies.items():
            if folder in shown:
                self._producer.copy(current(targets), folder)
        for folder, targets in self._moves.items():
            if folder in shown:
                self._producer.move(current(targets), folder)


def _essence(raw: bytes) -> tuple[bytes, bytes]:
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    return _LOCAL_HEADERS.sub(b"", head + b"\n"), body.rstrip(b"\n")
