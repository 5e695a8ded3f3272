"""HTTP for a DAV server, on connections that stay open."""

import base64
import http.client
import ssl
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from store.accounts.checks import is_loopback, is_safe_url, printable
from store.accounts.settings import CalDav, Secret
from store.backends.calendars.backend import NotSent
from store.errors import BadConfig, LoginRefused, TryLater

MAX_REPLY_BYTES = 200_000_000
CONNECT_SECONDS = 10
FIRST_REPLY_SECONDS = 20  # A `shep sync` that has done the mail should not wait long for a server that hangs.
_MAX_REDIRECTS = 5
_LONGEST_DELAY = 3600
_READS = ("GET", "OPTIONS", "PROPFIND", "REPORT")


class Reply(NamedTuple):
    url: str  # After any redirects.
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def resolve(base: str, href: str) -> str:
    """A URL that a server has named. The password goes there, so it must be as safe as the way to that server."""
    try:
        url = quote(urljoin(base, href.strip()), safe="%/:=&?~#+!$,;'@()*[]")
    except ValueError:
        url = ""
    if not is_safe_url(url) or (url.startswith("http:") and not is_loopback(urlsplit(base).hostname or "")):
        raise BadConfig(f"{urlsplit(base).hostname} points to {printable(href)}, which is not https.")
    return url


class Wire:
    """Several threads may use it at once. Each request then has a connection to itself."""

    def __init__(self, settings: CalDav, timeout: float) -> None:
        self._settings, self._timeout, self._has_answered = settings, timeout, False
        self._idle: dict[tuple[str, str], list[http.client.HTTPConnection]] = {}

    def request(self, secret: Secret, method: str, url: str, body: str, headers: Mapping[str, str]) -> Reply:
        """Raises NotSent or LoginRefused if the server has not acted on it, and TryLater if that is unknown."""
        login = base64.b64encode(f"{self._settings.login}:{secret.value}".encode()).decode()
        sent = {"Authorization": f"Bearer {secret.value}" if secret.bearer else f"Basic {login}", **headers}
        # Compression alters the ETag of a GET behind some proxies. The others have theirs in the body.
        sent |= {"User-Agent": "Shep", "Accept-Encoding": "gzip" if method in ("PROPFIND", "REPORT") else "identity"}
        for _ in range(_MAX_REDIRECTS):
            reply = self._exchange(method, url, body.encode(), sent)
            if reply.status not in (301, 302, 307, 308, *[303] * (method in _READS)) or "Location" not in reply.headers:
                return self._checked(reply)
            url = resolve(url, reply.headers["Location"])
        raise NotSent(f"{urlsplit(url).hostname} redirects in a circle.")

    def _checked(self, reply: Reply) -> Reply:
        host = urlsplit(reply.url).hostname
        if reply.status == 401:
            offered = " ".join(reply.headers.get_all("WWW-Authenticate", [])).lower()
            if "digest" in offered and "basic" not in offered:
                raise LoginRefused(f"{host} takes only Digest logins, which Shep lacks. Turn on Basic logins there.")
            raise LoginRefused(f"{host} refused the login {self._settings.login}. Check caldav's login and password.")
        if reply.status in (429, 503):
            named = reply.headers.get("Retry-After", "")
            delay = min(int(named[:9]), _LONGEST_DELAY) if named.isdecimal() else None
            raise NotSent(f"{host} is busy or down (HTTP {reply.status}).", delay)
        return reply

    def _exchange(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> Reply:
        parts = urlsplit(url)
        idle = self._idle.setdefault(parts[:2], [])
        try:
            connection, was_open = idle.pop(), True
        except IndexError:
            connection, was_open = self._connect(url), False
        seconds = self._timeout if self._has_answered else min(self._timeout, FIRST_REPLY_SECONDS)
        connection.sock.settimeout(seconds)
        try:
            connection.request(method, (parts.path or "/") + f"?{parts.query}" * bool(parts.query), body, dict(headers))
            response = connection.getresponse()
            content = response.read(MAX_REPLY_BYTES)
            if response.getheader("Content-Encoding", "").lower() == "gzip":
                content = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, MAX_REPLY_BYTES)
            if len(content) >= MAX_REPLY_BYTES:
                raise OSError(f"its reply is larger than {MAX_REPLY_BYTES // 10**6} MB")
            if response.length:  # `read` with a limit says nothing of a reply that is cut short.
                raise http.client.IncompleteRead(b"", response.length)
            response.close()
        except (OSError, http.client.HTTPException, zlib.error, ValueError) as error:
            connection.close()
            if was_open and method in _READS and not isinstance(error, TimeoutError):
                return self._exchange(method, url, body, headers)  # Servers close idle connections.
            # A ValueError is about a header, and quotes it.
            cause = "the request cannot be written" if isinstance(error, ValueError) else self._cause(error)
            raise TryLater(f"Lost the connection to {parts.netloc}: {cause}") from None
        self._has_answered = True
        idle += [connection] if connection.sock else []
        return Reply(url, response.status, response.headers, content)

    def _connect(self, url: str) -> http.client.HTTPConnection:
        parts = urlsplit(url)
        host, seconds = parts.hostname or "", min(self._timeout, CONNECT_SECONDS)
        connection = http.client.HTTPConnection(host, parts.port or 80, timeout=seconds)
        if parts.scheme == "https":
            from store.accounts.tls import client_context  # It reads the system's certificates.

            context = client_context(self._settings.ca_file, "caldav ca_file")
            connection = http.client.HTTPSConnection(host, parts.port or 443, timeout=seconds, context=context)
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            connection.close()
            advice = "If it is self-signed, name it in the account's caldav ca_file."
            raise BadConfig(f"The certificate of {host} is not trusted ({error.verify_message}). {advice}") from None
        except (OSError, UnicodeError) as error:
            connection.close()
            raise NotSent(f"Cannot reach {parts.netloc}: {self._cause(error)}") from None
        return connection

    @staticmethod
    def _cause(error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return "no answer in time"
        return printable(str(getattr(error, "strerror", None) or error))

    def close(self) -> None:
        idle, self._idle = self._idle, {}
        for connection in (each for connections in idle.values() for each in connections):
            connection.close()
