"""An OAuth2 authorisation server on loopback, strict about PKCE and about rotated refresh tokens.

with OAuthServer() as server:
    tokens = authorize_in_browser(server.settings(), server.visit)
    assert tokens.access_token in server.valid_access_tokens
"""

import base64
import hashlib
import json
import secrets
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from store.accounts.settings import OAuth
from store.accounts.vault import Tokens


class OAuthServer:
    client_id = "shep-test-client"
    user_code = "WXYZ-1234"

    def __init__(self, *, lifetime=3600, rotate=True):
        self.lifetime = lifetime  # Seconds that new access tokens last.
        self.rotate = rotate  # Whether a refresh replaces the refresh token.
        self.consent = True  # Whether the person agrees in the browser.
        self.outage = None  # (status, headers, body) to give to every POST instead of an answer.
        self.before_refresh = lambda: None  # Lets a test hold a refresh in flight.
        self.refreshes = 0
        self.requests = []  # (path, parameters)
        self._access_tokens = {}
        self._refresh_tokens = set()
        self._codes = {}
        self._devices = {}
        self._lock = threading.RLock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.auth_url, self.token_url, self.device_url = (f"{self.url}/{p}" for p in ("authorize", "token", "device"))
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def settings(self, provider="custom"):
        urls = {"auth_url": self.auth_url, "token_url": self.token_url, "device_url": self.device_url}
        return OAuth(provider=provider, client_id=self.client_id, **urls)

    @property
    def valid_access_tokens(self):
        with self._lock:
            return {token for token, expiry in self._access_tokens.items() if expiry > time.time()}

    def issue(self, lifetime=None):
        """Tokens as from a finished sign-in. With `lifetime=0` the access token has already expired."""
        with self._lock:
            expiry = time.time() + (self.lifetime if lifetime is None else lifetime)
            tokens = Tokens(f"access-{secrets.token_hex(8)}", f"refresh-{secrets.token_hex(8)}", expiry)
            self._access_tokens[tokens.access_token] = expiry
            self._refresh_tokens.add(tokens.refresh_token)
            return tokens

    def expire(self):
        """Ends every access token early. Refresh tokens keep working."""
        with self._lock:
            self._access_tokens.clear()

    def revoke(self):
        with self._lock:
            self._access_tokens.clear()
            self._refresh_tokens.clear()

    def answer_device(self, approve=True):
        """What the person does on the other device."""
        with self._lock:
            self._devices = dict.fromkeys(self._devices, "approved" if approve else "access_denied")

    @staticmethod
    def visit(url):
        """What a browser does with a loopback address: follows its redirects. Returns the last status."""
        assert urlsplit(url).hostname in ("127.0.0.1", "localhost")
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def _authorize(self, query):
        redirect = query.get("redirect_uri", "")
        if (
            query.get("client_id") != self.client_id
            or query.get("response_type") != "code"
            or query.get("code_challenge_method") != "S256"
            or urlsplit(redirect).hostname not in ("127.0.0.1", "localhost")
        ):
            return 400, {}, b"invalid_request"
        result = {"error": "access_denied"}
        if self.consent:
            result = {"code": secrets.token_hex(8)}
            self._codes[result["code"]] = (query["code_challenge"], redirect)
        return 302, {"Location": f"{redirect}?{urlencode({**result, 'state': query.get('state', '')})}"}, b""

    def _post(self, path, form):
        if form.get("client_id") != self.client_id:
            return {"error": "invalid_client"}
        if path == "/device":
            code = secrets.token_hex(8)
            self._devices[code] = "authorization_pending"
            offer = {"device_code": code, "user_code": self.user_code, "verification_uri": f"{self.url}/verify"}
            return {**offer, "expires_in": 60, "interval": 0.05}

        grant = form.get("grant_type")
        if grant == "authorization_code":
            digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
            proof = (base64.urlsafe_b64encode(digest).rstrip(b"=").decode(), form.get("redirect_uri"))
            if self._codes.pop(form.get("code"), None) != proof:
                return {"error": "invalid_grant"}
        elif grant == "refresh_token":
            if form.get("refresh_token") not in self._refresh_tokens:
                return {"error": "invalid_grant", "error_description": "The token has expired or been revoked."}
            self.refreshes += 1
            if self.rotate:
                self._refresh_tokens.remove(form["refresh_token"])
        elif grant == "urn:ietf:params:oauth:grant-type:device_code":
            state = self._devices.get(form.get("device_code"), "expired_token")
            if state != "approved":
                return {"error": state}
            del self._devices[form["device_code"]]
        else:
            return {"error": "unsupported_grant_type"}

        tokens = self.issue()
        reply = {"access_token": tokens.access_token, "token_type": "Bearer", "expires_in": self.lifetime}
        if self.rotate or grant != "refresh_token":
            reply["refresh_token"] = tokens.refresh_token
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner, url = self.server.owner, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        owner.requests.append((url.path, query))
        if url.path == "/verify":
            owner.answer_device(owner.consent)
            self._reply(200, {}, b"Done.")
        else:
            self._reply(*owner._authorize(query))

    def do_POST(self):
        owner = self.server.owner
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        owner.requests.append((self.path, form))
        if owner.outage:
            self._reply(*owner.outage)
            return
        if form.get("grant_type") == "refresh_token":
            owner.before_refresh()
        with owner._lock:
            reply = owner._post(self.path, form)
        self._reply(400 if "error" in reply else 200, {"Content-Type": "application/json"}, json.dumps(reply).encode())

    def _reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
