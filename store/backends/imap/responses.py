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
from store.actions.layout import Layout, Namespaces
from store.backends.imap.wire import Reply, Response

MAX_SET_CHARACTERS = 7000  # Keeps a command under the 8,192 bytes that every server takes (RFC 7162 §4).

_FETCH = re.compile(rb"\* \d+ FETCH \(", re.I)
_QUOTED = rb'"([^"\\]*(?:\\.[^"\\]*)*)"'
# One item of a FETCH: its name, its section, and its value as a number, a list of atoms, a string or a literal.
_ITEM = re.compile(
    rb' *([^\s()\[]+)(\[[^\]]*\])?(?:<\d+>)? +(?:(\d+)\b|\(([^()"{]*)\)|' + _QUOTED + rb"|~?(\{\d+\})|[^\s()]*)"
)
_NESTED_TOKEN = re.compile(_QUOTED + rb"|\{\d+\}|[()]")
_STRING = rb'(?:"((?:[^"\\]|\\.)*)"|(\{\d+\})|([^ \r\n]+))'
_LIST = re.compile(rb'\* (?:LIST|LSUB) \(([^)]*)\) +(?:"\\?(.)"|""|NIL) +' + _STRING, re.I)
# Mailutils leaves the quotes off a name with spaces.
_STATUS = re.compile(rb"\* STATUS (?:" + _QUOTED + rb"|(\{\d+\})|(.+?)) *\(([^()]*)\)\s*\Z", re.I)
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
    items = _fetch_items(response, start.end())
    if not items.get(b"UID", b"").isdigit():
        return
    uid = int(items[b"UID"])
    fetched = found.get(uid) or found.setdefault(uid, Fetched(uid))
    for name, value in items.items():
        match name:
            case b"FLAGS":
                fetched.flags = flag_set(value)
            case b"RFC822.SIZE":
                fetched.size = int(value) if value.isdigit() else 0
            case b"INTERNALDATE":
                fetched.internal_date = value
            case b"X-GM-MSGID" | b"EMAILID":
                fetched.server_id = value.decode("latin-1") or None
            case _ if name == b"BODY[]" or (name.startswith(b"BODY[") and fetched.body is None):
                fetched.body = value


def _fetch_items(response: Response, position: int) -> dict[bytes, bytes]:
    """Name to value. NIL, an empty string and nested lists are left out.

    Not imapclient's parser, which is slow for a whole mailbox and gives up on a keyword with a bracket in it.
    """
    line, literals = response.line, iter(response.literals)
    items: dict[bytes, bytes] = {}
    while item := _ITEM.match(line, position):
        name, section, number, atoms, text, literal = item.groups()
        position = item.end()
        if section:
            name += section
            for _ in range(section.count(b"{")):
                next(literals, None)
        if literal:
            items[name.upper()] = next(literals, b"")
        elif text:
            items[name.upper()] = _unescaped(text)
        elif number or atoms is not None:
            items[name.upper()] = number or atoms
        elif line.startswith(b"(", position):
            opened, position = position, _skip_list(line, position, literals)
            if name.upper() == b"FLAGS":  # A keyword with a character that the grammar does not allow.
                items[b"FLAGS"] = line[opened + 1 : position - 1]
    return items


def _skip_list(line: bytes, position: int, literals: Iterator[bytes]) -> int:
    """Passes over a list such as an ENVELOPE, and over the literals in it. Returns where it ends."""
    depth = 0
    for token in _NESTED_TOKEN.finditer(line, position):
        if token[0].startswith(b"{"):
            next(literals, None)
        depth += (token[0] == b"(") - (token[0] == b")")
        if not depth:
            return token.end()
    return len(line)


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


def layout(responses: Iterable[Response]) -> Layout | None:
    """From the answer to NAMESPACE (RFC 2342), if there is one that can be read."""
    from imapclient.exceptions import ProtocolError
    from imapclient.response_parser import parse_response

    for response in responses:
        if response.line.upper().startswith(b"* NAMESPACE "):
            pieces = re.split(rb"(?<=\d\})", response.line[12:].rstrip(), maxsplit=len(response.literals) or -1)
            try:
                own, others, public = parse_response([*zip(pieces, response.literals, strict=False), pieces[-1]])
                prefixes = [tuple(each[0].decode("latin-1") for each in kind or ()) for kind in (own, others, public)]
                delimiter = own[0][1].decode("latin-1") if own and own[0][1] else None
            except (ProtocolError, ValueError, TypeError, IndexError, AttributeError):
                return None
            personal = prefixes[0] or ("",)
            return Layout(delimiter, personal[0], Namespaces(personal, prefixes[1] + prefixes[2]))
    return None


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
