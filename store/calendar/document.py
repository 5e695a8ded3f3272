"""iCalendar and vCard text as a tree of lines (RFC 5545 §3.1).

icalendar reads and writes single lines here. Its own tree would not do, since writing that out reorders and rewrites
every property, and a line that Shep does not change has to stay as it was.
"""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from icalendar import vText
from icalendar.parser import Contentline, Parameters

from store.calendar.records import Unreadable
from store.mail.charsets import decode_text

MAX_DEPTH = 20
_LINE_END = re.compile(r"\r*\n|\r")
_FOLD_IN_CHARACTER = re.compile(rb"\r?\n[ \t](?=[\x80-\xbf])")
_NAME = re.compile(r"(?:[\w-]+\.)?([\w-]+)[;:]", re.ASCII)  # A vCard's property may have a group before it.
_HEAD = re.compile(r'(?:[^":]++|"[^"]*+")*+(?=:)')


@lru_cache(maxsize=4096)
def _read_params(head: str) -> Mapping[str, Any]:
    """The same few come again and again, and icalendar takes long over each."""
    try:
        return Contentline(f"{head}:").raw_parts()[1] if ";" in head else {}
    except ValueError:  # Such as a parameter with no value, which vCard 2.1 has.
        return {}


class Property:
    """One line, with its folds."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.unfolded = text.replace("\r\n ", "").replace("\r\n\t", "")
        self.name = found[1].upper() if (found := _NAME.match(self.unfolded)) else ""

    @classmethod
    def made(cls, name: str, value: str, params: Mapping[str, Any] | None = None) -> "Property":
        """`value` is written as it is."""
        written = f";{Parameters(params).to_ical(sorted=False).decode()}" if params else ""
        return cls(Contentline(f"{name}{written}:{value}").to_ical().decode())

    @classmethod
    def of_text(cls, name: str, text: str) -> "Property":
        return cls.made(name, vText(text).to_ical().decode())

    @property
    def params(self) -> Mapping[str, Any]:
        return _read_params(self._head)

    @property
    def value(self) -> str:
        """As written, escapes included."""
        return self.unfolded[len(self._head) + 1 :].strip()

    @property
    def _head(self) -> str:
        """The name with the parameters."""
        return found[0] if (found := _HEAD.match(self.unfolded)) else self.unfolded.partition(":")[0]

    @property
    def as_text(self) -> str:
        return Contentline(f"X:{self.value}").parts()[2] if "\\" in self.value else self.value

    def param(self, name: str, default: str = "") -> str:
        value = self.params.get(name, default)
        return ",".join(value) if isinstance(value, list) else str(value)

    def with_params(self, changes: Mapping[str, str | None]) -> "Property":
        """None removes one."""
        params = {name: value for name, value in {**self.params, **changes}.items() if value is not None}
        return self if params == dict(self.params) else Property.made(self.name, self.value, params)

    def renamed(self, name: str) -> "Property":
        return Property(Contentline(name + self.unfolded[len(self.name) :]).to_ical().decode())


class Component:
    def __init__(self, name: str, items: Iterable["Property | Component"] = ()) -> None:
        self.name = name
        self.items = list(items)

    @property
    def text(self) -> str:
        """With no line end after it."""
        return "\r\n".join([f"BEGIN:{self.name}", *(item.text for item in self.items), f"END:{self.name}"])

    def all(self, *names: str) -> list[Property]:
        return [item for item in self.items if item.name in names and isinstance(item, Property)]

    def first(self, *names: str) -> Property | None:
        return next(iter(self.all(*names)), None)

    def text_of(self, name: str) -> str:
        return found.as_text if (found := self.first(name)) else ""

    def children(self, name: str) -> list["Component"]:
        return [item for item in self.items if item.name == name and isinstance(item, Component)]

    def replace(self, old: Iterable["Property | Component"], new: Iterable["Property | Component"]) -> None:
        """Puts `new` where the first of `old` was, or else at the end. Properties stay ahead of components."""
        leaving = list(old)
        place = self.items.index(leaving[0]) if leaving else len(self.items)
        rest = [item for item in self.items[place:] if item not in leaving]
        items = [*(item for item in self.items[:place] if item not in leaving), *new, *rest]
        self.items = items if leaving else sorted(items, key=lambda item: isinstance(item, Component))

    def put(self, new: Property) -> None:
        self.replace(self.all(new.name), [new])

    def drop(self, *names: str) -> None:
        self.items = [item for item in self.items if item.name not in names]

    def copy(self) -> "Component":
        return Component(self.name, (item.copy() if isinstance(item, Component) else item for item in self.items))


def text_of(data: bytes, charset: str = "") -> str:
    """A file's text. Some programs fold a line in the middle of a character."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return decode_text(data, "utf-16")
    return decode_text(_FOLD_IN_CHARACTER.sub(b"", data), charset)


def _lines(text: str) -> Iterator[str]:
    pieces: list[str] = []
    for piece in _LINE_END.split(text.lstrip("\ufeff \t\r\n")):
        if piece[:1] in (" ", "\t"):
            pieces.append(piece)
        elif piece:
            yield from ["\r\n".join(pieces)] if pieces else ()
            pieces = [piece.lstrip("\ufeff")]
    yield from ["\r\n".join(pieces)] if pieces else ()


def parse(text: str) -> list["Property | Component"]:
    """What stands at the top of the text."""
    open_ones = [Component("")]
    for line in map(Property, _lines(text)):
        if line.name == "BEGIN":
            if len(open_ones) > MAX_DEPTH:
                raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
            open_ones.append(Component(line.value.upper()))
            open_ones[-2].items.append(open_ones[-1])
        elif line.name != "END":
            open_ones[-1].items.append(line)
        elif len(open_ones) > 1 and line.value.upper() not in (each.name for each in open_ones[:-1]):
            open_ones.pop()  # Even if its name is misspelt.
        else:
            raise Unreadable(f"END:{line.value[:40]} does not match the BEGIN before it")
    if len(open_ones) > 1:
        raise Unreadable(f"it is cut short: END:{open_ones[-1].name[:40]} is missing")
    return open_ones[0].items


def calendars(text: str) -> list[Component]:
    if found := Component("", parse(text)).children("VCALENDAR"):
        return found
    raise Unreadable("it has no BEGIN:VCALENDAR, so it is not iCalendar")


def new_calendar(*items: "Property | Component") -> Component:
    return Component("VCALENDAR", [Property("VERSION:2.0"), Property("PRODID:-//Shep//Shep//EN"), *items])
