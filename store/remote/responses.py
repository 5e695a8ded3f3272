"""Reads the parts of IMAP responses that Shep asks for."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from store.actions.flags import normalise
from store.remote.wire import Reply, Response

MAX_UID = 4_294_967_295
MAX_SET_CHARACTERS = 7000  # Keeps a command under the 8,192 bytes that every server takes (RFC 7162 §4).

_FETCH = re.compile(rb"\* \d+ FETCH \(", re.I)
_ITEM = re.compile(
    rb'([A-Z][A-Z0-9.-]*)(?:\[[^\]]*\])? (?:(\d+)|\(([^)]*)\)|"([^"\\]*(?:\\.[^"\\]*)*)"|(\{\d+\})|NIL)', re.I
)
_STRING = rb'(?:"((?:[^"\\]|\\.)*)"|(\{\d+\})|([^ \r\n]+))'
_LIST = re.compile(rb'\* LIST \(([^)]*)\) +(?:"\\?(.)"|NIL) +' + _STRING, re.I)
_STATUS = re.compile(rb"\* STATUS " + _STRING + rb" *\(([^)]*)\)", re.I)
_NAMESPACE = re.compile(rb'\* NAMESPACE \(\("((?:[^"\\]|\\.)*)"', re.I)
_MONTHS = {name: b"%02d" % n for n, name in enumerate(b"jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}


class Status(NamedTuple):
    uidvalidity: int
    uidnext: int
    modseq: int  # 0 where the folder keeps none.
    exists: int


class Listed(NamedTuple):
    wire: str
    delimiter: str | None
    attributes: frozenset[str]  # Lower case.


class Fetched(msgspec.Struct, gc=False):
    uid: int = 0
    flags: str | None = None
    size: int = 0
    internal_date: bytes = b""
    server_id: str | None = None
    body: bytes | None = None

    @property
    def arrived(self) -> int:
        try:
            day, month, rest = self.internal_date.strip().split(b"-", 2)
            iso = b"%s-%s-%sT%s%s" % (rest[:4], _MONTHS[month.lower()], day.zfill(2), rest[5:13], rest[14:])
            return max(0, int(datetime.fromisoformat(iso.decode()).timestamp()))
        except (ValueError, KeyError):
            return int(time.time())


@lru_cache(maxsize=4096)
def flag_set(listed: bytes) -> str:
    return normalise(listed.decode("latin-1").split())


def merge_fetch(response: Response, found: dict[int, Fetched]) -> None:
    """A server may split one message's items over several responses, and add ones that nobody asked for."""
    start = _FETCH.match(response.line)
    if not start:
        return
    items = _ITEM.findall(response.line, start.end())
    uid = next((int(item[1]) for item in items if item[0].upper() == b"UID" and item[1]), None)
    if uid is None:
        return
    fetched = found.get(uid) or found.setdefault(uid, Fetched(uid))
    literals = iter(response.literals)
    for name, number, listed, text, literal in items:
        value = next(literals, b"") if literal else text
        match name.upper():
            case b"FLAGS":
                fetched.flags = flag_set(listed)
            case b"RFC822.SIZE":
                fetched.size = int(number or 0)
            case b"INTERNALDATE":
                fetched.internal_date = value
            case b"X-GM-MSGID" | b"EMAILID":
                fetched.server_id = (number or listed).decode("latin-1") or None
            case b"BODY":
                fetched.body = value if literal else _unescaped(text) or None


def listed_folders(responses: Iterable[Response]) -> Iterator[Listed]:
    for response in responses:
        if found := _LIST.match(response.line):
            attributes = frozenset(found[1].decode("latin-1").lower().split())
            delimiter = found[2].decode("latin-1") if found[2] else None
            yield Listed(_folder_name(response, *found.groups()[2:]), delimiter, attributes)


def statuses(responses: Iterable[Response]) -> dict[str, Status]:
    found = {}
    for response in responses:
        if status := _STATUS.match(response.line):
            values = {name.upper(): int(value) for name, value in re.findall(rb"(\w+) (\d+)", status[4])}
            names = (b"UIDVALIDITY", b"UIDNEXT", b"HIGHESTMODSEQ", b"MESSAGES")
            found[_folder_name(response, *status.groups()[:3])] = Status(*(_stored(values.get(n, 0)) for n in names))
    return found


def selected_status(reply: Reply) -> Status:
    patterns = (rb"\[UIDVALIDITY (\d+)", rb"\[UIDNEXT (\d+)", rb"\[HIGHESTMODSEQ (\d+)", rb"^\* (\d+) EXISTS")
    return Status(*(_stored(int(found[1])) if (found := reply.search(pattern)) else 0 for pattern in patterns))


def personal_prefix(responses: Iterable[Response]) -> str:
    found = next((found for response in responses if (found := _NAMESPACE.match(response.line))), None)
    return _unescaped(found[1]).decode("latin-1") if found else ""


def copied_uids(reply: Reply, most: int) -> dict[int, int]:
    """Source UID to new UID, by position (RFC 4315 §3). A server may send several, tagged or not."""
    pairs: dict[int, int] = {}
    for line in (reply.text.encode(), *(response.line for response in reply.untagged)):
        if found := re.search(rb"\[COPYUID \d+ ([\d:,]+) ([\d:,]+)\]", line, re.I):
            sides = uid_ranges(found[1]), uid_ranges(found[2])
            if sum(map(len, sides[0])) == sum(map(len, sides[1])) <= most:
                pairs.update(zip(*([uid for span in side for uid in span] for side in sides), strict=True))
    return pairs


def uid_ranges(uid_set: bytes) -> list[range]:
    ends = ([int(end) for end in span.split(b":") if end] for span in uid_set.split(b","))
    return [range(min(span), max(span) + 1) for span in ends if span]


def uid_sets(uids: Iterable[int], most: int | None = None) -> Iterator[str]:
    """The UIDs as ranges, split so that each set fits in a command and names no more than `most`."""
    ordered = sorted(uids)
    while ordered:
        spans: list[list[int]] = []
        for uid in ordered[:most]:
            if spans and uid == spans[-1][1] + 1:
                spans[-1][1] = uid
            else:
                spans.append([uid, uid])
        text = ",".join(str(low) if low == high else f"{low}:{high}" for low, high in spans)
        if len(text) > MAX_SET_CHARACTERS:
            text = text[: text.rindex(",", 0, MAX_SET_CHARACTERS)]
        yield text
        ordered = ordered[bisect_right(ordered, spans[text.count(",")][1]) :]


def _stored(number: int) -> int:
    return number % (1 << 63)  # SQLite's integers are signed.


def _unescaped(text: bytes) -> bytes:
    return re.sub(rb"\\(.)", rb"\1", text)


def _folder_name(response: Response, text: bytes | None, literal: bytes | None, atom: bytes | None) -> str:
    name = (response.literals[0] if literal and response.literals else atom or _unescaped(text or b"")).decode(
        "latin-1"
    )
    return "INBOX" if name.upper() == "INBOX" else name  # RFC 3501 §5.1
