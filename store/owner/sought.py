"""Messages to look for, and telling which of them some other message is a copy of. It asks no server."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from store.disk import files, threads
from store.disk.sql import EACH, each
from store.disk.store import Store
from store.errors import ShepError
from store.mail.sameness import Outline, outline, reads_the_same
from store.mail.summary import summarize
from store.reader.reader import Reader

_MOST_OUTLINES = 50_000
_MOST_REWRITTEN = 20  # Of mail that shares a Message-ID. Comparing as a reader would is too slow for more.
_outlines: dict[bytes, Outline] = {}  # By digest. Some senders give thousands of messages one Message-ID.


class Sought(NamedTuple):
    message_id: str
    subject: str = ""
    digest: bytes = b""
    read: Callable[[], bytes] | None = None  # Gives its bytes. With None, any mail with its Message-ID is a copy.
    server_id: str | None = None

    @property
    def hint(self) -> str:
        """What two copies of a message have in common, and few other messages do."""
        return self.message_id or f" {self.subject}"

    def outline(self) -> Outline | None:
        """None if its file is missing or damaged."""
        if (known := _outlines.get(self.digest)) is None and self.read:
            if len(_outlines) > _MOST_OUTLINES:
                _outlines.clear()
            with suppress(ShepError):
                known = _outlines[self.digest] = outline(self.read())
        return known


def stored(store: Store, messages: Mapping[int, int | None]) -> dict[int, Sought]:
    """Takes the caller's keys to message ids. It leaves out the messages that are no longer here."""
    sql = f"SELECT id, message_id, subject, digest, server_id FROM message WHERE id IN {EACH}"
    found = {
        number: Sought(message_id, subject, digest, partial(Reader(store).raw, number), server_id)
        for number, message_id, subject, digest, server_id in store.db.run(sql, each(filter(None, messages.values())))
    }
    return {key: found[message] for key, message in messages.items() if message in found}


def of_bytes(read: Callable[[], bytes]) -> Sought:
    raw = read()
    summary = summarize(raw, 0)
    return Sought(summary.message_id, summary.subject, files.digest_of(raw), read)


def in_hand(raw: bytes) -> Sought:
    return of_bytes(lambda: raw)


class Matcher:
    def __init__(self, sought: Mapping[int, Sought], rewritten: bool = False) -> None:
        """`rewritten` is for a server that encodes all mail anew."""
        self._sought, self._rewritten = sought, rewritten
        self._keys: dict[str, list[int]] = {}
        for key, each_ in sorted(sought.items()):
            self._keys.setdefault(each_.hint, []).append(key)

    def alike(self, other: Sought) -> list[int]:
        """The keys that it may be a copy of, going by its headers. A server may add a missing Message-ID."""
        nameless = self._keys.get(other._replace(message_id="").hint, []) if other.message_id else []
        return self._keys.get(other.hint, []) + nameless

    def copied_by(self, other: Sought) -> list[int]:
        """The keys that it is a copy of."""
        alike = self.alike(other)
        rewritten = self._rewritten and len(alike) <= _MOST_REWRITTEN
        return [key for key in alike if _is_copy(self._sought[key], other, rewritten)]


def _is_copy(own: Sought, other: Sought, rewritten: bool) -> bool:
    if own.read is None or own.digest == other.digest:
        return True
    if other.read is None or (ours := own.outline()) is None or (theirs := other.outline()) is None:
        return False
    with suppress(ShepError):
        return ours.is_within(theirs) or (rewritten and reads_the_same(own.read(), other.read()))
    return False


def listed(store: Store, account: int, sought: Mapping[int, Sought], rewritten: bool = False) -> dict[int, list[int]]:
    """The copies among an account's stored messages, gone ones too."""
    db, ids = store.db, {each_.message_id for each_ in sought.values()}
    alike = threads.with_message_ids(db, account, ids - {""})
    if "" in ids:
        sql = f"SELECT id FROM message WHERE account = ? AND message_id = '' AND subject IN {EACH}"
        alike += db.column(sql, account, each(each_.subject for each_ in sought.values() if not each_.message_id))
    matcher, found = Matcher(sought, rewritten), dict[int, list[int]]()
    for message, other in stored(store, {message: message for message in alike}).items():
        for key in matcher.copied_by(other):
            found.setdefault(key, []).append(message)
    return found


def living_on(store: Store, account: int, messages: Iterable[int]) -> set[int]:
    """Those of the messages that this other account lists a copy of."""
    found = listed(store, account, stored(store, {message: message for message in messages}))
    on_server = _not_gone(store, (copy for copies in found.values() for copy in copies))
    return {message for message, copies in found.items() if not on_server.isdisjoint(copies)}


def copied_from_living(store: Store, originals: Mapping[int, int]) -> set[int]:
    """From message to the one that it was copied from. Returns those that say the same as an original still listed."""
    own, theirs = stored(store, {message: message for message in originals}), stored(store, originals)
    on_server = _not_gone(store, originals.values())
    return {m for m in own.keys() & theirs.keys() if originals[m] in on_server and _is_copy(theirs[m], own[m], False)}


def _not_gone(store: Store, messages: Iterable[int]) -> set[int]:
    return set(store.db.column(f"SELECT id FROM message WHERE id IN {EACH} AND gone_at IS NULL", each(messages)))


def account_of(store: Store, message: int | None) -> int:
    """0 for a message that is no longer here."""
    return int(store.db.value("SELECT account FROM message WHERE id = ?", message) or 0)
