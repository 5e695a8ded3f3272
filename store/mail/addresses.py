"""Address lists (RFC 5322 3.4), with the obsolete and broken forms that `email.utils.getaddresses` gives up on."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from store.mail.headers import COMMENT, ENCODED_WORD, decode_bytes, decode_header
from store.mail.text import clean_line

Address = tuple[str, str]  # The display name and the address. Either may be empty.

_SHORT = 200  # Characters.
_PLAIN = re.compile(
    r'\s*+(?:(?:"([^"\\]*+)"\s*+|([^"\\(),:;<>@]*+))<([\w.+=@-]++)>|([\w.+=@-]++))\s*+(?:,|\Z)', re.ASCII
)
_TOKEN = re.compile(
    rf"""(?P<encoded>{ENCODED_WORD.pattern})
    | "(?P<quoted>(?:[^"\\]|\\.)*+)"
    | \((?P<comment>(?:[^()\\]|\\.|\((?:[^()\\]|\\.)*+\)){{0,500}}+)\)
    | <(?P<angle>[^<>]*+)>?
    | (?P<separator>[,;:])
    | (?P<word>\[IPv6:[0-9a-fA-F:.]++\]|(?:[^"(<,;:\[\\]++|\\["(]?)++|.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_QUOTED_PAIR = re.compile(r"\\(.)", re.DOTALL)
_SPACED_PUNCTUATION = re.compile(r" ?([.@]) ?")
_ENCODED_MAILBOX = re.compile(r"([^<>]*)<([^<>\s]+@[^<>\s]+)>")


def parse_addresses(value: str, charset: str = "") -> tuple[Address, ...]:
    return _remembered(value, charset) if len(value) < _SHORT else _parse(value, charset)


def _parse(value: str, charset: str) -> tuple[Address, ...]:
    found: list[Address] = []
    position = 0
    while position < len(value):
        plain = _PLAIN.match(value, position)
        if not plain or (plain[4] and "@" not in plain[4]):
            return tuple(_parse_any(value, charset))
        name = plain[1] or plain[2]
        found.append((decode_header(name, charset) if name else "", plain[3] or plain[4]))
        position = plain.end()
    return tuple(found)


_remembered = lru_cache(maxsize=8192)(_parse)  # The same few people write most of the mail.


def people(addresses: Iterable[Address]) -> str:
    """A list of addresses for a reader. Names get no quotes, so it cannot be parsed back."""
    return ", ".join(f"{name} <{address}>" if name and address else name or address for name, address in addresses)


def _parse_any(value: str, charset: str) -> Iterator[Address]:
    loose: list[str] = []  # Names with no address: in `Roux, Ana <ana@x>` the comma should have been quoted.
    for phrase, literal, comment, angle in _entries(value):
        if angle is not None:
            address = _address(angle)
            if address.startswith("@"):
                address = address.partition(":")[2] or address  # A source route: RFC 5322 4.4.
            written = ", ".join([*loose, phrase.strip(" \t\r\n")])
            name = decode_header(written, charset) or decode_header(comment, charset)
            loose = []
            if name or address:
                yield name, address
        elif "@" in ENCODED_WORD.sub("", literal):
            yield from (_bare_name(name, charset) for name in loose)
            loose = []
            address = _address(literal)
            words = [address] if '"' in address else address.split()
            name = " ".join(word for word in words if "@" not in word)
            for word in words:
                if "@" in word:
                    yield decode_header(comment, charset) or decode_header(name.encode().decode("latin-1")), word
        elif comment and literal.strip():
            yield decode_header(comment, charset), _address(literal)  # "root (Cron Daemon)"
        elif literal.strip():
            loose.append(phrase.strip(" \t\r\n"))
    yield from (_bare_name(name, charset) for name in loose)


def _entries(value: str) -> Iterator[tuple[str, str, str, str | None]]:
    """For each entry: its words unquoted, its words as written, its last comment, and what is in angle brackets."""
    phrase: list[str] = []
    literal: list[str] = []
    comment = ""
    groups_end = max(value.rfind(";"), 0)
    value = value.rstrip(" \t\r\n")
    for token in _TOKEN.finditer(value):
        kind = token.lastgroup
        if token[0] == ":" and groups_end < token.end() < len(value):
            kind = "word"  # No semicolon closes a group, so the colon is part of a name.
        if kind == "comment":
            comment = _QUOTED_PAIR.sub(r"\1", token[kind])
            phrase.append(f"({comment})" if "".join(phrase[-1:]).endswith(" ") else " ")
        elif kind in ("angle", "separator"):
            if token[0] != ":":  # Before a colon stands the name of a group.
                yield "".join(phrase), "".join(literal), comment, token["angle"]
            phrase, literal, comment = [], [], ""
        else:
            phrase.append(_QUOTED_PAIR.sub(r"\1", token[kind]) if kind == "quoted" else token[0].strip('"'))
            literal.append(token[0])
    yield "".join(phrase), "".join(literal), comment, None


def _address(value: str) -> str:
    address = clean_line(decode_bytes(value))
    if not address.startswith('"'):
        address = _SPACED_PUNCTUATION.sub(r"\1", COMMENT.sub("", address))
    return address.strip()


def _bare_name(value: str, charset: str) -> Address:
    text = decode_header(value, charset)
    if mailbox := _ENCODED_MAILBOX.fullmatch(text):  # The sender encoded the name and the address as one.
        return mailbox[1].strip(' "'), mailbox[2]
    return (text, "") if " " in text or "=?" in value else ("", text)
