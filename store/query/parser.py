"""Turns the text of a query into a tree. docs/search.md describes the language."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import cast, get_args
from unicodedata import combining, east_asian_width

from store.errors import UsageError
from store.query.dates import UnclearDate, parse_age, parse_day
from store.query.syntax import FEATURES, STATES, And, Field, FieldName, Node, Not, Or, Range, Words

MAX_LENGTH = 10_000
MAX_TERMS = 250
MAX_DEPTH = 16

_RANGES = ("before", "after", "older", "newer", "larger", "smaller")
_NAMES = (*get_args(FieldName), *_RANGES, "search")
_OTHER_PROGRAMS = {"since": "after", "date": "after", "until": "before", "older_than": "older", "newer_than": "newer"}
_OTHER_PROGRAMS |= {"label": "tag", "in": "folder", "subj": "subject", "size": "larger", "sender": "from"}
_DOUBLE_QUOTES = {'"': '"”', "“": '”“"', "”": '”"', "„": '“”"', "«": "»", "「": "」"}
_SINGLE_QUOTES = {"'": "'", "‘": "’"}
_LONGEST_DATE = 6  # Words, as in "Tue, 5 March 2024 at 14:00".


class QueryError(UsageError):
    """A mistake at `position`, an index into `query`."""

    def __init__(self, reason: str, query: str, position: int) -> None:
        start = max(0, position - 50)
        shown = "".join(char if char.isprintable() else " " for char in query[start : position + 25])
        before = shown[: position - start]
        column = sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in before)
        super().__init__(f"{reason}\n  {shown}\n  {' ' * column}^")
        self.reason, self.query, self.position = reason, query, position


def parse(text: str, saved: Mapping[str, str] = {}, now: float | None = None) -> Node | None:
    """The tree of a query, or None if it is blank. `saved` holds the queries that `search:NAME` stands for."""
    return _Parser(text, saved, now).query(0)


def quote(value: str) -> str:
    """`value` written so that it parses back as it is after a field's colon, as in `f"folder:{quote(name)}"`."""
    return value if re.fullmatch(r"\w[\w./@+-]*", value) else '"' + re.sub('(["”])', r"\1\1", value) + '"'


class _Parser:
    """Recursive descent over characters: what is punctuation depends on where it stands."""

    def __init__(self, text: str, saved: Mapping[str, str], now: float | None, within: tuple[str, ...] = ()) -> None:
        self.text, self.saved, self.now = text, saved, now
        self.within = within  # The saved searches being expanded.
        self.at = 0
        self.terms = 0

    def error(self, reason: str, position: int) -> QueryError:
        return QueryError(reason, self.text, position)

    def query(self, depth: int) -> Node | None:
        if len(self.text) > MAX_LENGTH:
            raise self.error(f"a query has at most {MAX_LENGTH:,} characters", MAX_LENGTH)
        if stray := re.search("[\0\ud800-\udfff]", self.text):
            raise self.error("this byte is not text; check the terminal's encoding", stray.start())
        if not self.peek():
            return None
        node = self.alternatives(depth, None)
        if self.peek():
            raise self.error("this bracket closes nothing; put it in quotes to search for it", self.at)
        return node

    def peek(self) -> str:
        """Skips spaces and gives the next character, or "" at the end."""
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1
        return self.text[self.at : self.at + 1]

    def sees(self, operator: str) -> bool:
        self.peek()
        following = self.text[self.at + len(operator) :][:1]
        return self.text.startswith(operator, self.at) and following.strip() in ("", "(", ")")

    def takes(self, operator: str) -> bool:
        if not self.sees(operator):
            return False
        start = self.at
        self.at += len(operator)
        if self.peek() in ("", ")"):
            raise self.error(f"{operator} needs something after it", start)
        return True

    def alternatives(self, depth: int, field: str | None) -> Node:
        parts = [self.sequence(depth, field)]
        while self.takes("OR"):
            parts.append(self.sequence(depth, field))
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def sequence(self, depth: int, field: str | None) -> Node:
        parts = [self.term(depth, field)]
        while self.peek() not in ("", ")") and not self.sees("OR"):
            self.takes("AND")
            parts.append(self.term(depth, field))
        return parts[0] if len(parts) == 1 else And(tuple(parts))

    def term(self, depth: int, field: str | None) -> Node:
        """One condition. Inside `from:(…)`, `field` is what a bare word belongs to."""
        char, start = self.peek(), self.at
        if depth > MAX_DEPTH:
            raise self.error(f"a query nests at most {MAX_DEPTH} levels deep", start)
        for operator in ("OR", "AND"):
            if self.sees(operator):
                raise self.error(f"{operator} needs something before it", start)
        if char == ")":
            raise self.error("expected something to search for before this bracket", start)
        if self.takes("NOT"):
            return Not(self.term(depth + 1, field))
        # A dash between words, and an option such as --force, are text.
        if char == "-" and self.text[start + 1 : start + 2].strip() not in ("", "-", ")"):
            self.at += 1
            return Not(self.term(depth + 1, field))
        if char == "(":
            self.at += 1
            node = self.alternatives(depth + 1, field) if self.peek() else None
            if node is None or self.peek() != ")":
                raise self.error("this bracket is never closed", start)
            self.at += 1
            return node
        if name := self.field_name():
            if self.text[self.at : self.at + 1].strip() in ("", ")"):
                raise self.error(f"{name}: needs a value straight after the colon", self.at)
            return self.term(depth, name) if self.text[self.at] == "(" else self.condition(name, depth)
        return self.condition(field, depth)

    def field_name(self) -> str | None:
        found = re.compile(r"([A-Za-z_]+):(?!:|//)").match(self.text, self.at)
        if found is None:
            return None
        name = found[1].lower()
        if name in _NAMES:
            self.at = found.end()
            return name
        if self.text[found.end() : found.end() + 1].strip():
            meant = _OTHER_PROGRAMS.get(name) or _closest(name, _NAMES)
            if meant:
                raise self.error(f"{name}: is not a field; did you mean {meant}:? Quote it to find the text", self.at)
        return None

    def condition(self, name: str | None, depth: int) -> Node:
        start = self.at
        self.count(1, start)
        quoted = self.quoted()
        value = self.bare() if quoted is None else quoted
        if not value.strip():
            raise self.error("there is nothing between these quotes", start)
        if name is None:
            if quoted is None:
                stem = value.rstrip("*") or value
                return Words(stem, prefix=stem != value, phrase=False)
            prefix = self.text.startswith("*", self.at)
            self.at += prefix
            return Words(value, prefix=prefix, phrase=True)
        if name == "search":
            return self.expand(value, depth, start)
        try:
            if name not in _RANGES:
                return _field(name, value, literal=quoted is not None)
            return (self.spaced_range(name, start) if quoted is None else None) or _range(name, value, self.now)
        except UsageError as problem:
            raise self.error(str(problem), start) from None

    def count(self, terms: int, position: int) -> None:
        self.terms += terms
        if self.terms > MAX_TERMS:
            raise self.error(f"a query has at most {MAX_TERMS} terms", position)

    def quoted(self) -> str | None:
        """The text inside quotes, if they start here. A doubled closing quote stands for itself."""
        opener = self.text[self.at]
        if closers := _DOUBLE_QUOTES.get(opener):
            found = re.compile(rf"((?:[^{closers}]|([{closers}])\2)*+)[{closers}]").match(self.text, self.at + 1)
            if found is None:
                raise self.error("this quote is never closed", self.at)
            self.at = found.end()
            return re.sub(rf"([{closers}])\1", r"\1", found[1])
        # An apostrophe is a quote only if another ends a later word: 'tis is a word.
        closer = _SINGLE_QUOTES.get(opener)
        if closer and (found := re.compile(rf"(.+?){closer}(?=[\s)*]|$)").match(self.text, self.at + 1)):
            self.at = found.end()
            return found[1]
        return None

    def bare(self) -> str:
        """A run without spaces. Brackets that open inside it belong to it, as in `main()` and many URLs."""
        start, opened = self.at, 0
        while (char := self.text[self.at : self.at + 1]).strip() and (char != ")" or opened):
            opened += (char == "(") - (char == ")")
            self.at += 1
        return self.text[start : self.at]

    def spaced_range(self, name: str, start: int) -> Range | None:
        """Reads on as far as the words still make one value: `after:March 5` is not March and the word 5."""
        ends = [word.end() for word in re.finditer(r"\S+", re.split(r'[()"]', self.text[start : start + 80])[0])]
        for end in reversed(ends[1:_LONGEST_DATE]):
            try:
                node = _range(name, self.text[start : start + end], self.now)
            except UnclearDate:
                raise
            except UsageError:
                continue
            self.at = start + end
            return node
        return None

    def expand(self, name: str, depth: int, start: int) -> Node:
        if name not in self.saved:
            known = f"the config has {', '.join(map(repr, self.saved))}" if self.saved else "add it under [searches]"
            raise self.error(f"there is no saved search {name!r}; {known}", start)
        if name in self.within:
            raise self.error(f"the saved search {name!r} refers to itself", start)
        inner = _Parser(self.saved[name], self.saved, self.now, (*self.within, name))
        inner.terms = self.terms - 1
        try:
            node = inner.query(depth + 1)
        except QueryError as problem:
            raise self.error(f"in the saved search {name!r}: {problem.reason}", start) from None
        if node is None:
            raise self.error(f"the saved search {name!r} is empty", start)
        self.terms = inner.terms
        return node


def _closest(word: str, choices: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(word, choices, n=1, cutoff=0.75)), None)


def _field(name: str, value: str, literal: bool) -> Field:
    if name in ("is", "has"):
        value, choices = value.lower(), STATES if name == "is" else FEATURES
        if value not in choices:
            meant = _closest(value, choices)
            advice = f"did you mean {name}:{meant}?" if meant else f"it takes {', '.join(choices)}"
            raise UsageError(f"{name}: does not know {value!r}; {advice}")
    elif name == "thread":
        if not re.fullmatch(r"[0-9]{1,18}", value):
            raise UsageError("thread: takes a thread's number, as `shep list --json` shows it")
        value = str(int(value))
    elif name == "mid":
        value = value.strip().removeprefix("<").removesuffix(">")
    elif name in ("from", "to", "cc", "subject", "list") and not literal:
        value = value.strip("*")  # These match any part already.
    if not value:
        raise UsageError(f"{name}: needs a value")
    return Field(cast(FieldName, name), value)


def _range(name: str, value: str, now: float | None) -> Range:
    if name in ("larger", "smaller"):
        found = re.fullmatch(r"([0-9]{1,10}(?:\.[0-9]{1,9})?) ?(?:([kmg])(?:i?b)?|b|bytes)?", value.lower())
        if found is None:
            raise UsageError(f"{value!r} is not a size; try 500k or 2.5M")
        size = min(int(float(found[1]) * 1024 ** " kmg".index(found[2] or " ")), 2**62)
        return Range("size", size + 1, None) if name == "larger" else Range("size", None, size)
    moment = int(parse_age(value, now) if name in ("older", "newer") else parse_day(value, now))
    return Range("date", moment, None) if name in ("after", "newer") else Range("date", None, moment)
