"""OAuth2 for a native app: browser and device sign-in, and renewal. Callers show the address or the code."""

import base64
import hashlib
import secrets
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from threading import Event, Thread
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from msgspec.structs import replace

from store.accounts import web
from store.accounts.checks import Mistake, check_oauth, is_safe_url, printable
from store.accounts.settings import OAuth
from store.accounts.vault import Tokens
from store.errors import BadConfig, LoginRefused, TryLater

REQUEST_SECONDS = 30
DEFAULT_LIFETIME_SECONDS = 3600  # RFC 6749 §5.1 lets a server leave expires_in out.
_CANCELLED = "The sign-in was cancelled."
_TOO_SLOW = "The sign-in was not finished in time. Start it again."


class _Answer(msgspec.Struct):
    """The fields of a token or device reply: RFC 6749 §5 and RFC 8628 §3.2."""

    error: str | None = None
    error_description: str | None = None
    access_token: str | None = None
    refresh_token: str | None = None
    expires_in: float | None = None
    device_code: str | None = None
    user_code: str | None = None
    verification_uri: str | None = None
    interval: float = 5


def endpoints(settings: OAuth) -> OAuth:
    """The settings, with the provider's addresses and scopes for those that they leave out."""
    try:
        check_oauth(settings, ("oauth",))
    except Mistake as mistake:
        raise BadConfig(str(mistake)) from None
    known: dict[str, object] = {}
    if settings.provider == "google":  # Its device flow does not grant the mail scope.
        known["auth_url"] = "https://accounts.google.com/o/oauth2/v2/auth"
        known["token_url"] = "https://oauth2.googleapis.com/token"
        known["scopes"] = ("https://mail.google.com/",)
    elif settings.provider == "microsoft":
        base, api = f"https://login.microsoftonline.com/{settings.tenant}/oauth2/v2.0", "https://outlook.office.com"
        known = {"auth_url": f"{base}/authorize", "token_url": f"{base}/token", "device_url": f"{base}/devicecode"}
        known["scopes"] = (f"{api}/IMAP.AccessAsUser.All", f"{api}/SMTP.Send", "offline_access")
    return replace(settings, **{key: value for key, value in known.items() if not getattr(settings, key)})


def authorize_in_browser(
    settings: OAuth,
    show_url: Callable[[str], object],
    *,
    login_hint: str = "",
    timeout: float = 300,
    cancel: Event | None = None,
) -> Tokens:
    """Signs in by loopback redirect (RFC 8252 §7.3) with PKCE (RFC 7636). Blocks until the browser comes back."""
    settings = endpoints(settings)
    if not settings.auth_url:
        raise BadConfig("oauth.auth_url is not set. Set it, or sign in with a device code.")
    verifier = secrets.token_urlsafe(64)
    with _Listener() as listener:
        # Microsoft ignores the port only for a redirect that was registered as http://localhost.
        host = "localhost" if settings.provider == "microsoft" else "127.0.0.1"
        redirect_uri = f"http://{host}:{listener.server_address[1]}/"
        query = {
            "response_type": "code",
            "client_id": settings.client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(settings.scopes),
            "state": listener.state,
            "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
            "login_hint": login_hint,
        }
        if settings.provider == "google":
            query |= {"access_type": "offline", "prompt": "consent"}  # Else a second sign-in gets no refresh token.
        url = settings.auth_url + ("&" if "?" in settings.auth_url else "?") + urlencode(_filled(query))
        redirect = listener.wait(lambda: show_url(url), timeout, cancel)
    if "code" not in redirect:
        raise _refusal(redirect.get("error"), redirect.get("error_description"))
    grant = {"grant_type": "authorization_code", "code": redirect["code"]}
    form = grant | {"redirect_uri": redirect_uri, "code_verifier": verifier}
    return _tokens(_ask(settings, form))


def authorize_on_device(
    settings: OAuth, show_code: Callable[[str, str], object], *, cancel: Event | None = None
) -> Tokens:
    """Signs in from another device (RFC 8628). `show_code` gets the address to visit and the code to type there."""
    settings = endpoints(settings)
    if not settings.device_url:
        raise BadConfig("This provider has no sign-in by device code. Sign in with a browser.")
    offer = _ask(settings, {"scope": " ".join(settings.scopes)}, settings.device_url)
    if not (offer.device_code and offer.user_code and offer.verification_uri and is_safe_url(offer.verification_uri)):
        raise _refusal(offer.error, offer.error_description)
    show_code(offer.verification_uri, printable(offer.user_code))

    form = {"grant_type": "urn:ietf:params:oauth:grant-type:device_code", "device_code": offer.device_code}
    interval = max(offer.interval, 0.05)
    deadline = time.time() + (offer.expires_in or 900)
    while time.time() < deadline:
        if (cancel or Event()).wait(min(interval, 60)):
            raise LoginRefused(_CANCELLED)
        try:
            answer = _ask(settings, form)
        except TryLater:
            interval *= 2  # RFC 8628 §3.5, as is the step for slow_down.
            continue
        if answer.error == "slow_down":
            interval += 5
        elif answer.error != "authorization_pending":
            return _tokens(answer)
    raise LoginRefused(_TOO_SLOW)


def refresh_tokens(settings: OAuth, tokens: Tokens, *, timeout: float = REQUEST_SECONDS) -> Tokens:
    """New tokens for old. The old refresh token may stop working, so `secrets.get_secret` calls this under a lock."""
    if not tokens.refresh_token:
        raise LoginRefused("The provider gave no refresh token; oauth.scopes may lack offline_access.")
    form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh_token}
    return _tokens(_ask(endpoints(settings), form, timeout=timeout), tokens.refresh_token)


def _filled(form: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in form.items() if value}


def _ask(settings: OAuth, form: dict[str, str], url: str = "", timeout: float = REQUEST_SECONDS) -> _Answer:
    url = url or str(settings.token_url)
    form = {**form, "client_id": settings.client_id, "client_secret": settings.client_secret or ""}
    reply = web.post(url, _filled(form), timeout=timeout)
    try:
        answer = msgspec.json.decode(reply.body, type=_Answer, strict=False)
    except (ValueError, RecursionError):
        answer = _Answer()
    # Only an OAuth2 error is a verdict on the login. An outage or a captive portal must not sign anyone out.
    understood = answer.error or (reply.status == 200 and (answer.access_token or answer.device_code))
    busy = reply.status >= 500 or reply.status == 429 or answer.error in ("temporarily_unavailable", "server_error")
    if busy or not understood:
        delay = reply.headers.get("Retry-After", "")
        raise TryLater(
            f"The sign-in service at {urlsplit(url).hostname} gave no usable answer (HTTP {reply.status}).",
            min(float(delay), 86400) if delay.isdecimal() else None,
        )
    for name in ("refresh_token", "client_secret", "code"):
        if answer.error_description and form.get(name):
            answer.error_description = answer.error_description.replace(form[name], "...")
    return answer


def _tokens(answer: _Answer, refresh_token: str | None = None) -> Tokens:
    if answer.error or not answer.access_token or not answer.access_token.isprintable():
        raise _refusal(answer.error, answer.error_description)
    lifetime = DEFAULT_LIFETIME_SECONDS if answer.expires_in is None else answer.expires_in
    return Tokens(answer.access_token, answer.refresh_token or refresh_token, time.time() + lifetime)


def _refusal(error: str | None, description: str | None) -> LoginRefused:
    reason = ": ".join(" ".join(part.split()) for part in (error, description) if part) or "an unusable answer"
    return LoginRefused(f"The provider refused ({printable(reason)}).")


class _Listener(ThreadingHTTPServer):
    """Waits on loopback for the one redirect that carries its state."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RedirectHandler)
        self.state = secrets.token_urlsafe(24)
        self.redirect: dict[str, str] | None = None

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own looks this machine's name up in DNS, which can hang.

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Browsers open and drop spare connections; that is nothing to print over the app."""

    def wait(self, start: Callable[[], object], timeout: float, cancel: Event | None) -> dict[str, str]:
        # Served from a thread, since `start` may run a text browser and return only when that has ended.
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            start()
            deadline = time.monotonic() + timeout
            while self.redirect is None:
                if (cancel or Event()).wait(0.05):
                    raise LoginRefused(_CANCELLED)
                if time.monotonic() > deadline:
                    raise LoginRefused(_TOO_SLOW)
            return self.redirect
        finally:
            self.shutdown()


class _RedirectHandler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        ours = secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode())
        text = b"You can close this page and return to Shep." if ours else b"This is not the sign-in that Shep began."
        try:
            self.send_response(200 if ours else 400)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)
        finally:
            if ours and self.server.redirect is None:
                self.server.redirect = query

    def log_message(self, format: str, *args: Any) -> None:
        """The request line holds the authorisation code."""
