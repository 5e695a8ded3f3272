"""Messages and folders as a person sees them."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from store.actions import flags, states
from store.actions.kinds import Places
from store.disk import edits, files, moved
from store.disk.folders import DISCARDED, Folder, Folders
from store.disk.projection import viewed_places
from store.disk.sql import EACH, GONE, chunks, each, state_in
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.reader import listing
from store.reader.listing import Entry, Member
from store.reader.search import LAST_KEY, Scope, Search


class NoSuchMessage(ShepError):
    def __init__(self, message: int) -> None:
        super().__init__(f"There is no message {message}. `shep list` shows the ids.")


class Reader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def snapshot(self) -> AbstractContextManager[int]:
        """Reads inside it agree with each other. Yields the revision that they show."""
        return self._db.read()

    def revision(self) -> int:
        """Grows with every change, by any process. Cheap enough to poll."""
        return self._db.revision()

    def folders(self) -> Folders:
        with self._db.read():
            return Folders(self._store)

    def inboxes(self, account: str | None = None) -> tuple[int, ...]:
        """Folder ids for a Scope. Before the first sync it is one id that matches nothing."""
        return tuple(folder.id for folder in self.folders().shown(account) if folder.role == "inbox") or (0,)

    def scope(
        self, query: str = "", folder: str | None = None, account: str | None = None, threads: bool = False
    ) -> Scope:
        """With neither query nor folder, the inbox."""
        if folder is not None:
            return Scope(query, tuple(found.id for found in self.folders().find(folder, account)), account, threads)
        return Scope(query, () if query.strip() else self.inboxes(account), account, threads)

    def names_folders(self, query: str, account: str | None = None) -> bool:
        with self._db.read():
            return Search(self._store, Folders(self._store), Scope(query, account=account)).names_folders

    def covered(self, scope: Scope) -> frozenset[int]:
        """The folders that a scope looks in."""
        with self._db.read():
            return frozenset(Search(self._store, Folders(self._store), scope).folders)

    def places(self, ids: Iterable[int]) -> dict[int, Places]:
        """Where those of the messages that are in the view are, with their flags."""
        with self._db.read():
            return viewed_places(self._db, ids)

    def replaced_by(self, ids: Iterable[int]) -> dict[int, int]:
        """Old id to new one, for those of the messages that have come from another account."""
        with self._db.read():
            return moved.replaced_by(self._db, ids)

    def page(self, scope: Scope, limit: int | None, start: int | None = None, newest_first: bool = True) -> list[Entry]:
        """Up to `limit` rows from the key `start` (inclusive) towards older mail, or else towards newer mail."""
        with self._db.read():
            folders = Folders(self._store)
            search = Search(self._store, folders, scope)
            expected = (limit or 10_000) * (2 if scope.threads else 1)
            keys = search.keys(start, newest_first=newest_first, expected=expected)
            if scope.threads:
                return listing.threaded(self._db, folders, search, keys, limit)
            return listing.flat(self._db, folders, list(islice(keys, limit)), search.folders)

    def ids(self, scope: Scope, limit: int | None = None) -> list[int]:
        """The ids of the matching messages, newest first; in a threaded scope `limit` counts threads."""
        if limit is not None:
            return [member.message for entry in self.page(scope, limit) for member in entry.members]
        with self._db.read():
            return list({row[1]: None for row in Search(self._store, Folders(self._store), scope).placements()})

    def count(self, scope: Scope) -> int:
        """Messages, or threads in a threaded scope."""
        with self._db.read():
            return Search(self._store, Folders(self._store), scope).count(scope.threads)

    def select(self, scope: Scope, low: int = 0, high: int = LAST_KEY) -> list[Member]:
        """Every message that the rows with keys from `low` to `high` stand for, from one snapshot."""
        with self._db.read():
            folders = Folders(self._store)
            search = Search(self._store, folders, scope)
            keys = list({row[0]: None for row in search.placements(low, high)})
            if scope.threads and (low, high) != (0, LAST_KEY):
                families = listing.families(self._db, search, keys, set(keys))
                keys = [key for matching, _ in families if matching[0] <= high for key in matching]
            return [m for part in chunks(keys, 5000) for m in listing.members(self._db, folders, part, search.folders)]

    def messages(self, ids: list[int]) -> list[Entry]:
        """Those of the ids that are in the view, in the order given."""
        with self._db.read():
            keys = dict(self._db.rows(f"SELECT id, key FROM message WHERE id IN {EACH}", each(ids)))
            return listing.flat(self._db, Folders(self._store), [keys[each_] for each_ in ids if each_ in keys])

    def message(self, message: int) -> Entry:
        for entry in self.messages([message]):
            return entry
        raise NoSuchMessage(message)

    def thread(self, message: int) -> list[Entry]:
        """The message's conversation across folders, oldest first. Trash and junk show only from inside them."""
        with self._db.read():
            opened = self.message(message)
            keys = self._db.column("SELECT key FROM message WHERE thread = ? ORDER BY key", opened.thread)
            hidden = {*DISCARDED, GONE} - {opened.folder.role}
            found = listing.flat(self._db, Folders(self._store), keys)
            return [entry for entry in found if entry.folder.role not in hidden]

    def raw(self, message: int) -> bytes:
        """The bytes as the server sent them. Of gone mail whose file was edited, the edit is all that there is."""
        with self._db.read():
            found = self._db.rows(
                "SELECT a.directory, digest, gone_at FROM message m JOIN account a ON a.id = m.account WHERE m.id = ?",
                message,
            )
            if not found:
                raise NoSuchMessage(message)
            directory, digest, gone_at = found[0]
            original = self._db.data_dir / files.original_path(directory, digest)
            problem = "is missing. `shep sync` downloads it again"
            for path in (original, *self.paths([message])):
                try:
                    raw = path.read_bytes()
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    problem = f"cannot be read: {error.strerror} ({path})"
                else:
                    if files.digest_of(raw) == digest or gone_at is not None:
                        return raw
                    problem = "was edited or damaged. `shep sync` downloads it again, and keeps the edit"
                edits.suspect(original)
        raise ShepError(f"The file of message {message} {problem}.")

    def arrived(self, message: int) -> int:
        """When the server received it: the date of a message that has none."""
        return int(self._db.value("SELECT arrived FROM message WHERE id = ?", message) or 0)

    def paths(self, ids: list[int]) -> list[Path]:
        """A file for each message: in the maildir where the server last confirmed it, else its original."""
        with self._db.read():
            found = {}
            for message, account, folder, arrived, digest, twin, held in self._db.run(
                "SELECT m.id, a.directory, f.directory, arrived, digest, twin, flags FROM message m "
                "CROSS JOIN placement p ON p.message = m.id JOIN folder f ON f.id = p.folder "
                f"JOIN account a ON a.id = m.account WHERE m.id IN {EACH} ORDER BY f.virtual DESC, f.id DESC",
                each(ids),
            ):
                found[message] = (
                    files.original_path(account, digest)
                    if folder is None
                    else f"{files.maildir_path(account, folder)}/cur/{files.file_name(arrived, digest, twin, held)}"
                )
            return [self._db.data_dir / found[message] for message in ids if message in found]

    def resolve(self, text: str) -> int:
        """The message that a typed id names. The id of an applied upload names the message that it made."""
        found = re.fullmatch(r"(q?)([0-9]{1,18})", text.strip().lower())
        if not found:
            raise UsageError(f"{text!r} is not a message id. Ids are numbers, as `shep list` shows them.")
        if not found[1]:
            return int(found[2])
        for state, message in self._db.rows(
            "SELECT state, message FROM queue WHERE id = ? AND kind IN ('create', 'update')", int(found[2])
        ):
            if state == states.COMPLETE and message is not None:
                return int(message)
            if state in states.OPEN:
                raise ShepError(
                    f"{text} is a queued upload, not yet a message. `shep sync` applies it, "
                    f"and `shep queue cancel {text}` retracts it."
                )
        raise ShepError(f"{text} names no message. `shep queue list` shows the queue; `shep queue cancel` retracts.")

    def queued(self, scope: Scope) -> int:
        """How many messages wait to be uploaded into the scope's folders, and are not listed there yet."""
        with self._db.read():
            search = Search(self._store, Folders(self._store), scope)
            waiting = self._db.column(
                f"SELECT target FROM queue INDEXED BY queue_other WHERE message IS NULL AND {state_in(states.ACTIVE)} "
                "AND kind = 'create' AND NOT EXISTS "
                "(SELECT 1 FROM queue shown WHERE after = queue.id AND kind = 'remove' AND target NOTNULL)"
            )
            return sum(target in search.folders for target in waiting)

    def contents(self, folder: Folder) -> list[int]:
        """What deleting the folder would destroy."""
        return self.ids(Scope(folders=(folder.id,)))

    def tags(self) -> list[str]:
        with self._db.read():
            in_use = self._db.column("SELECT DISTINCT flags FROM visible")
        return sorted({tag.lower(): tag for held in in_use for tag in flags.tags(held)}.values(), key=str.lower)

    def contacts(self, typed: str, limit: int = 8) -> list[tuple[str, str]]:
        """(name, address) of people in the user's mail; those the user writes to come first."""
        from store.query.folding import fold

        with self._db.read():
            return self._db.rows(
                "SELECT name, address FROM contact WHERE instr(folded, ?) ORDER BY weight DESC LIMIT ?",
                fold(typed.strip()),
                limit,
            )
