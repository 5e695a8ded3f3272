"""One user of a calendar server, and another client of theirs, which shares no code with Shep."""

import base64
import hashlib
import re
from itertools import count
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from tests.support.dav.relay import Headers, HttpRelay, Reply, Request, exchange
from tests.support.imap_servers import HOST

NAMESPACES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav", "a": "urn:ietf:params:xml:ns:carddav"}
CALENDAR, CARD = "text/calendar; charset=utf-8", "text/vcard; charset=utf-8"


def _uid(text):
    return re.search(r"(?mi)^UID(?:;[^:]*)?:([^\r\n]*)", re.sub(r"\r?\n[ \t]", "", text))[1]


def _crlf(text):
    return re.sub(r"\r?\n", "\r\n", text.decode() if isinstance(text, bytes) else text)


def _file_name(uid):
    """Not the UID itself, so that Shep cannot get by with guessing."""
    return hashlib.sha256(uid.encode()).hexdigest()[:16]


class DavAccount:
    """A context manager. `url` leads through `relay`; the methods go straight to the server.

    A server that `schedules` mails people for this client's writes too.
    """

    def __init__(self, server, login, password, address, home, address_book):
        self._server = server
        self.login, self.password, self.address = login, password, address
        self.home, self.address_book = home, address_book
        self.schedules = server.schedules
        self._authorization = "Basic " + base64.b64encode(f"{login}:{password}".encode()).decode()
        self._identity = server.identity(login)
        self._earlier_mail = len(server.mailed)
        self._numbers = count(1)

    def __enter__(self):
        self.relay = HttpRelay(self._forward).__enter__()
        self.url = f"http://{HOST}:{self.relay.port}/"
        return self

    def __exit__(self, *error):
        self.relay.__exit__(*error)

    def _forward(self, request):
        if self._identity and request.headers.get("Authorization") != self._authorization:
            return Reply(401, Headers({"WWW-Authenticate": 'Basic realm="calendars"'}))
        return exchange(self._server.port, request._replace(headers=Headers(request.headers) | self._identity))

    @property
    def mailed(self):
        """(sender, recipients, bytes) of each message that the server has sent since this user was made."""
        return self._server.mailed[self._earlier_mail :]

    def request(self, method, path, body="", headers=(), check=True):
        headers = Headers({"Authorization": self._authorization}) | headers
        reply = self._forward(Request(method, path, headers, body.encode()))
        assert not check or reply.status < 300, (method, path, reply)
        return reply

    def xml(self, method, path, root, content, depth=None):
        """The reply's `response` elements by path. `root` and `content` use the prefixes of NAMESPACES."""
        prefixes = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
        headers = {"Content-Type": "application/xml; charset=utf-8"} | ({} if depth is None else {"Depth": str(depth)})
        reply = self.request(method, path, f"<{root} {prefixes}>{content}</{root}>", headers)
        found = ElementTree.fromstring(reply.body).findall("d:response", NAMESPACES) if reply.status == 207 else []
        return {urlsplit(each.findtext("d:href", "", NAMESPACES)).path: each for each in found}

    def set_properties(self, path, properties):
        self.xml("PROPPATCH", path, "d:propertyupdate", f"<d:set><d:prop>{properties}</d:prop></d:set>")

    def set_address(self, path, address):
        href = f"<d:href>mailto:{address}</d:href>"
        self.set_properties(path, f"<c:calendar-user-address-set>{href}</c:calendar-user-address-set>")

    def calendars(self):
        """Display names to paths."""
        listed = self.xml("PROPFIND", self.home, "d:propfind", "<d:prop><d:displayname/><d:resourcetype/></d:prop>", 1)
        return {
            each.findtext(".//d:displayname", "", NAMESPACES): path
            for path, each in listed.items()
            if each.find(".//d:resourcetype/c:calendar", NAMESPACES) is not None
        }

    def make_calendar(self, name):
        path = f"{self.home}calendar-{next(self._numbers)}/"
        named = f"<d:set><d:prop><d:displayname>{escape(name)}</d:displayname></d:prop></d:set>"
        self.xml("MKCALENDAR", path, "c:mkcalendar", named)
        return path

    def delete_calendar(self, name):
        self.request("DELETE", self.calendars()[name])

    def put(self, ics, calendar="Personal", name=None):
        """Stores it under the file name `name`, over whatever is there, and returns its path."""
        text = _crlf(ics)
        path = self.calendars()[calendar] + (name or f"{_file_name(_uid(text))}.ics")
        self.request("PUT", path, text, {"Content-Type": CALENDAR})
        return path

    def events(self, calendar="Personal"):
        """UIDs to texts."""
        return {uid: text for uid, (_, text) in self._contents(self.calendars()[calendar]).items()}

    def _contents(self, calendar_path):
        query = '<d:prop><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR"/></c:filter>'
        found = {}
        for path, each in self.xml("REPORT", calendar_path, "c:calendar-query", query, 1).items():
            if text := each.findtext(".//c:calendar-data", "", NAMESPACES):
                assert _uid(text) not in found, f"{_uid(text)} is there twice"
                found[_uid(text)] = path, _crlf(text)
        return found

    def path(self, uid):
        """Where the event is, in whichever calendar, or None."""
        paths = [found[uid][0] for found in map(self._contents, self.calendars().values()) if uid in found]
        assert len(paths) < 2, f"{uid} is in several calendars"
        return paths[0] if paths else None

    def _existing(self, uid):
        path = self.path(uid)
        assert path, f"{uid} is not on the server"
        return path

    def get(self, uid):
        path = self.path(uid)
        return path and self.request("GET", path).body.decode()

    def edit(self, uid, function):
        """`function` is given the event's text, with long lines unfolded, and returns the new one."""
        old = self.request("GET", path := self._existing(uid))
        text = _crlf(function(re.sub(rb"\r?\n[ \t]", b"", old.body).decode()))
        self.request("PUT", path, text, {"Content-Type": CALENDAR, "If-Match": old.headers["ETag"]})

    def delete(self, uid):
        self.request("DELETE", self._existing(uid))

    def put_card(self, vcard):
        text = _crlf(vcard)
        self.request("PUT", f"{self.address_book}{_file_name(_uid(text))}.vcf", text, {"Content-Type": CARD})

    def delete_card(self, uid):
        self.request("DELETE", f"{self.address_book}{_file_name(uid)}.vcf")

    def between(self, start, end, calendar="Personal"):
        """The occurrences that the `caldav` library finds, as icalendar's events, earliest first."""
        import caldav  # Slow to load, and few tests need it.

        url = f"http://{HOST}:{self._server.port}"
        with caldav.DAVClient(url, headers={"Authorization": self._authorization, **self._identity}) as client:
            found = client.calendar(url=url + self.calendars()[calendar]).search(
                start=start, end=end, event=True, expand=True, sort_keys=["dtstart"]
            )
            return [each.icalendar_component for each in found]
