"""WebDAV's requests and replies (RFC 4918, RFC 4791, RFC 6352, RFC 6578). A name such as "c:x" has a prefix below."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, ParseError

from store.accounts import xml
from store.accounts.checks import printable
from store.backends.calendars.wire import Reply, resolve
from store.errors import Refusal

NAMESPACES = {
    "d": "DAV:",
    "c": "urn:ietf:params:xml:ns:caldav",
    "a": "urn:ietf:params:xml:ns:carddav",
    "s": "http://calendarserver.org/ns/",
}
_DECLARED = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
_PREFIXES = {f"{{{name}": prefix for prefix, name in NAMESPACES.items()}
_IN_WORDS = ("}responsedescription", "}message")

Request = Callable[[str, str, str, Mapping[str, str]], Reply]
"""(method, URL, body, headers)."""


class Entry(NamedTuple):
    """What a reply says of one URL."""

    base: str
    href: str
    status: int
    found: dict[str, Element]  # The properties that it has.

    @property
    def url(self) -> str:
        """Of a collection."""
        return resolve(self.base, self.href).rstrip("/") + "/"

    @property
    def name(self) -> str:
        return name_in(self.href)

    def text(self, name: str) -> str:
        return (self.found[name].text or "").strip() if name in self.found else ""

    def inside(self, name: str) -> set[str]:
        """The names of the elements in a property."""
        return {_short(each.tag) for each in self.found[name].iter()} if name in self.found else set()

    def hrefs(self, name: str) -> list[str]:
        found = self.found[name].iterfind(".//{DAV:}href") if name in self.found else ()
        return [each.text.strip() for each in found if each.text and each.text.strip()]

    def urls(self, name: str) -> list[str]:
        return [resolve(self.base, href).rstrip("/") + "/" for href in self.hrefs(name)]


def name_in(href: str) -> str:
    return unquote(href.strip().rstrip("/").rpartition("/")[2])


def is_same_place(one: str, other: str) -> bool:
    return unquote(urlsplit(one).path).rstrip("/") == unquote(urlsplit(other).path).rstrip("/")


def _short(tag: str) -> str:
    namespace, _, name = tag.rpartition("}")
    return f"{_PREFIXES.get(namespace, '')}:{name}"


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def properties(names: Iterable[str]) -> str:
    return f"<d:prop>{''.join(f'<{name}/>' for name in names)}</d:prop>"


def propfind(request: Request, url: str, names: Iterable[str], depth: int) -> tuple[list[Entry], Reply]:
    entries, _, reply = ask(request, "PROPFIND", url, "d:propfind", properties(names), depth)
    return entries, reply


def ask(request: Request, method: str, url: str, root: str, content: str, depth: int) -> tuple[list[Entry], str, Reply]:
    """The entries of a multistatus reply, with its sync token. Raises Refusal for any other reply."""
    body = f'<?xml version="1.0" encoding="utf-8"?><{root} {_DECLARED}>{content}</{root}>'
    reply = request(method, url, body, {"Depth": str(depth), "Content-Type": "application/xml; charset=utf-8"})
    if reply.status != 207:
        raise Refusal(reason_of(reply), passing=reply.status >= 500, fault=reply.status >= 500)
    try:
        tree = xml.parse(reply.body)
        if tree.tag != "{DAV:}multistatus":
            raise ValueError("it is no multistatus")
    except (ParseError, ValueError, LookupError) as error:
        raise Refusal(f"its reply cannot be read ({printable(str(error))})", passing=True, fault=True) from None
    entries = [_entry(reply.url, each) for each in tree.iterfind("{DAV:}response")]
    return entries, (tree.findtext("{DAV:}sync-token") or "").strip(), reply


def _status(element: Element) -> int:
    words = (element.findtext("{DAV:}status") or "").split()
    return int(words[1][:3]) if len(words) > 1 and words[1][:3].isdecimal() else 200


def _entry(base: str, response: Element) -> Entry:
    groups = [(_status(each), each) for each in response.iterfind("{DAV:}propstat")]
    found = {_short(it.tag): it for status, each in groups if status == 200 for it in each.iterfind("{DAV:}prop/*")}
    worst = max((status for status, _ in groups if status >= 500 and not found), default=_status(response))
    return Entry(base, response.findtext("{DAV:}href") or "", worst, found)


def _errors(reply: Reply) -> list[Element]:
    try:
        return [each for error in xml.parse(reply.body).iter("{DAV:}error") for each in error]
    except (ParseError, ValueError, LookupError):
        return []


def conditions_of(reply: Reply) -> list[str]:
    """The preconditions that an error names, such as "no-uid-conflict"."""
    return [each.tag.rpartition("}")[2] for each in _errors(reply) if not each.tag.endswith(_IN_WORDS)]


def reason_of(reply: Reply) -> str:
    said = " ".join(each.text or "" for each in _errors(reply) if each.tag.endswith(_IN_WORDS)).strip()
    said = said or " ".join(f"({each})" for each in conditions_of(reply))
    if not said and reply.headers.get_content_type() == "text/plain":
        said = " ".join(reply.body[:200].decode(errors="replace").split())
    return printable(f"HTTP {reply.status}" + f", {said}" * bool(said))
