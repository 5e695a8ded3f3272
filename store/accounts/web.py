"""One bounded HTTPS request, for discovery and OAuth2."""

import http.client
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from store.accounts.checks import is_loopback, is_safe_url, printable
from store.accounts.tls import client_context
from store.errors import BadConfig, TryLater

MAX_BODY_BYTES = 256 * 1024
MAX_REDIRECTS = 3


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class _EveryStatus(urllib.request.HTTPErrorProcessor):
    """Hands back errors and redirects as replies: urllib itself would follow one from https to http."""

    def http_response(self, request: urllib.request.Request, response: Any) -> Any:
        return response

    https_response = http_response


def get(url: str, *, timeout: float, ca_file: str | None = None) -> Reply:
    """Fetches a page, following redirects but only to https."""
    reply = _request(url, None, timeout, ca_file)
    for _ in range(MAX_REDIRECTS):
        if reply.status not in (301, 302, 303, 307, 308):
            break
        try:
            url = urljoin(url, reply.headers.get("Location", ""))
        except ValueError:
            break
        if not url.startswith("https://"):
            break
        reply = _request(url, None, timeout, ca_file)
    return reply


def post(url: str, form: Mapping[str, str], *, timeout: float) -> Reply:
    """Sends a form. It follows no redirect, since the form holds secrets."""
    return _request(url, urlencode(form).encode(), timeout, None)


def _request(url: str, body: bytes | None, timeout: float, ca_file: str | None) -> Reply:
    if not is_safe_url(url):
        raise BadConfig(f"{url!r} must be an https:// address (http:// only on loopback).")
    host = urlsplit(url).hostname or ""
    handlers = [_EveryStatus(), urllib.request.HTTPSHandler(context=client_context(ca_file, "file"))]
    if is_loopback(host):
        handlers.append(urllib.request.ProxyHandler({}))  # A proxy would take plain http off this machine.

    request = urllib.request.Request(url, body, {"User-Agent": "Shep", "Accept": "application/json, */*"})
    deadline = time.monotonic() + timeout
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=timeout) as response:
            content = bytearray()
            while chunk := response.read1(65536):
                content += chunk
                if len(content) > MAX_BODY_BYTES:
                    raise TryLater(f"{host} sent a reply of more than {MAX_BODY_BYTES // 1024} KB.")
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            return Reply(response.status, response.headers, bytes(content))
    except (OSError, http.client.HTTPException, UnicodeError) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise BadConfig(f"The certificate of {host} is not trusted ({cause.verify_message}).") from None
        raise TryLater(f"Cannot reach {host}: {printable(str(cause))}.") from None
