"""The demo's CalDAV and CardDAV server: as much of each as Shep uses, in memory.

It has no sync tokens, so Shep lists ETags, and it mails nobody, so Shep's outbox does.
"""

import asyncio
import secrets
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from hashlib import sha256
from html import escape
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from shep_cli.demo import ADDRESS, HOST

_NAMESPACES = (
    'xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav" xmlns:a="urn:ietf:params:xml:ns:carddav" '
    'xmlns:s="http://calendarserver.org/ns/"'
)
# The root is the person, and the home of both their calendars and their address book.
_ROOT = "<resourcetype><collection/><principal/></resourcetype>" + "".join(
    f"<{name}><href>/</href></{name}>"
    for name in ("current-user-principal", "c:calendar-home-set", "a:addressbook-home-set")
)


class Collection(NamedTuple):
    name: str
    files: dict[str, str]
    contacts: bool = False


class _Reply(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: str = ""


class DavServer:
    def __init__(self, password: str, collections: Iterable[Collection]) -> None:
        self._login = b"Basic " + b64encode(f"{ADDRESS}:{password}".encode())
        self._collections = {f"/{each.name.lower()}/": each for each in collections}

    async def listen(self) -> asyncio.Server:
        """Start serving on a free loopback port."""
        return await asyncio.start_server(self._serve, HOST, 0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(EOFError, OSError, ValueError, asyncio.LimitOverrunError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                method, target, _ = first.split()
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                writer.write(_written(self._answer(method, _path(target), headers, body.decode())))
                await writer.drain()

    def _answer(self, method: str, path: str, headers: Mapping[str, str], body: str) -> _Reply:
        if not secrets.compare_digest(headers.get("authorization", "").encode(), self._login):
            return _Reply(401, {"WWW-Authenticate": 'Basic realm="Shep demo"'})
        match method:
            case "OPTIONS":
                return _Reply(200, {"DAV": "1, 3, calendar-access, addressbook"})
            case "PROPFIND" if self._properties(path):
                return self._multistatus([path, *(self._members(path) if headers.get("depth") != "0" else ())])
            case "PROPFIND":
                return _Reply(404)
            case "REPORT":
                return self._multiget(body)
            case "GET" | "PUT" | "DELETE":
                return self._on_file(method, path, headers, body)
        return _Reply(501)

    def _find(self, path: str) -> tuple[Collection | None, str]:
        folder, _, name = path.rpartition("/")
        return self._collections.get(f"{folder}/"), name

    def _members(self, path: str) -> list[str]:
        if path in self._collections:
            return [path + name for name in self._collections[path].files]
        return list(self._collections) if path == "/" else []

    def _properties(self, path: str, with_text: bool = False) -> str:
        """All that it has, whichever were asked for. Empty if nothing is there."""
        collection, name = self._find(path)
        if collection is None:
            return _ROOT if path == "/" else ""
        kind, data = ("a:addressbook", "a:address-data") if collection.contacts else ("c:calendar", "c:calendar-data")
        if not name:
            about = f"<resourcetype><collection/><{kind}/></resourcetype><displayname>{collection.name}</displayname>"
            return f"{about}<s:getctag>{_etag(repr(collection.files))}</s:getctag>"
        if (text := collection.files.get(name)) is None:
            return ""
        return f"<resourcetype/><getetag>{_etag(text)}</getetag>" + f"<{data}>{escape(text)}</{data}>" * with_text

    def _multistatus(self, paths: Iterable[str], with_text: bool = False) -> _Reply:
        responses = ""
        for path in paths:
            said = "<status>HTTP/1.1 404 Not Found</status>"
            if found := self._properties(path, with_text):
                said = f"<propstat><prop>{found}</prop><status>HTTP/1.1 200 OK</status></propstat>"
            responses += f"<response><href>{quote(path)}</href>{said}</response>"
        body = f"<multistatus {_NAMESPACES}>{responses}</multistatus>"
        return _Reply(207, {"Content-Type": "application/xml; charset=utf-8"}, body)

    def _multiget(self, body: str) -> _Reply:
        try:
            asked = ElementTree.fromstring(body)
        except ElementTree.ParseError:
            return _Reply(400)
        if not asked.tag.endswith("-multiget"):
            return _Reply(403)
        return self._multistatus((_path(each.text or "") for each in asked.iterfind("{DAV:}href")), with_text=True)

    def _on_file(self, method: str, path: str, headers: Mapping[str, str], body: str) -> _Reply:
        collection, name = self._find(path)
        if collection is None or not name or (method != "PUT" and name not in collection.files):
            return _Reply(404)
        etag = _etag(collection.files[name]) if name in collection.files else None
        if method == "GET":
            kind = "text/vcard" if collection.contacts else "text/calendar"
            return _Reply(200, {"ETag": str(etag), "Content-Type": f"{kind}; charset=utf-8"}, collection.files[name])
        if headers.get("if-match", etag) != etag or (etag and headers.get("if-none-match") == "*"):
            return _Reply(412)
        if method == "DELETE":
            del collection.files[name]
            return _Reply(200)
        collection.files[name] = body
        return _Reply(200 if etag else 201, {"ETag": _etag(body)})


def _path(url: str) -> str:
    return unquote(urlsplit(url).path)


def _etag(text: str) -> str:
    return f'"{sha256(text.encode()).hexdigest()[:16]}"'


def _written(reply: _Reply) -> bytes:
    body = reply.body.encode()
    fields = "".join(f"{name}: {value}\r\n" for name, value in {**reply.headers, "Content-Length": len(body)}.items())
    return f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n{fields}\r\n".encode() + body
