import subprocess
import sys
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
from msgspec.structs import replace

from store.accounts.editing import patch
from store.accounts.oauth import authorize_in_browser, authorize_on_device, endpoints, refresh_tokens
from store.accounts.secrets import get_secret, store_secret
from store.accounts.settings import OAuth
from store.errors import BadConfig, LoginRefused, ShepError, TryLater
from tests.support.oauth_server import OAuthServer


@pytest.fixture
def server():
    with OAuthServer() as running:
        yield running


@pytest.fixture
def config(configure, server):
    """An account that is signed in, with an expired access token."""
    config = patch(configure('secret_store = "file"').path, {"accounts.work.oauth": server.settings()})
    store_secret(config, "work", server.issue(lifetime=0))
    return config


@pytest.mark.parametrize(
    ("provider", "scope"), [("google", "https://mail.google.com/"), ("microsoft", "offline_access")]
)
def test_a_browser_sign_in_gives_working_tokens(server, provider, scope):
    tokens = authorize_in_browser(server.settings(provider), server.visit, login_hint="ana@example.org")
    assert tokens.access_token in server.valid_access_tokens and tokens.access_token not in repr(tokens)
    assert scope in server.requests[0][1]["scope"].split()


def test_a_redirect_with_another_state_is_ignored(server):
    def browse(url):
        redirect = dict(parse_qsl(urlsplit(url).query))["redirect_uri"]
        assert server.visit(f"{redirect}?code=stale&state=%C3%A9") == server.visit(f"{redirect}favicon.ico") == 400
        server.visit(url)

    assert authorize_in_browser(server.settings(), browse).access_token in server.valid_access_tokens


def test_a_declined_abandoned_or_cancelled_sign_in_is_refused(server):
    server.consent = False
    with pytest.raises(LoginRefused, match="access_denied"):
        authorize_in_browser(server.settings(), server.visit)
    with pytest.raises(LoginRefused, match="access_denied"):
        authorize_on_device(server.settings(), lambda url, code: server.visit(url))
    with pytest.raises(LoginRefused, match="in time"):
        authorize_in_browser(server.settings(), lambda url: None, timeout=0)
    cancel = threading.Event()
    with pytest.raises(LoginRefused, match="cancelled"):
        authorize_in_browser(server.settings(), lambda url: cancel.set(), cancel=cancel)
    with pytest.raises(LoginRefused, match="cancelled"):
        authorize_on_device(server.settings(), lambda url, code: None, cancel=cancel)


def test_a_device_sign_in_polls_until_the_person_agrees(server):
    shown = []

    class SlowPerson(threading.Event):
        def wait(self, timeout=None):
            if len(server.requests) == 3:
                server.answer_device()
            return False

    tokens = authorize_on_device(server.settings("microsoft"), lambda *both: shown.append(both), cancel=SlowPerson())
    assert shown == [(f"{server.url}/verify", server.user_code)]
    assert [path for path, _ in server.requests] == ["/device", "/token", "/token", "/token"]
    assert tokens.access_token in server.valid_access_tokens


def test_the_tenant_picks_the_microsoft_endpoint():
    where = endpoints(OAuth(provider="microsoft", client_id="x", tenant="example.org"))
    assert where.token_url == "https://login.microsoftonline.com/example.org/oauth2/v2.0/token"


def test_an_unencrypted_endpoint_is_refused(server):
    with pytest.raises(BadConfig, match="https"):
        endpoints(replace(server.settings(), token_url="http://example.test/token"))


@pytest.mark.parametrize("rotate", [True, False])
def test_a_token_is_renewed_when_expired_or_refused_and_not_otherwise(config, server, rotate):
    server.rotate = rotate
    first = get_secret(config, "work")
    assert first.bearer and first.value in server.valid_access_tokens
    assert get_secret(config, "work") == first and server.refreshes == 1
    server.expire()
    assert get_secret(config, "work", refresh=True).value in server.valid_access_tokens


def test_racing_processes_survive_a_rotated_refresh_token(config, server):
    # Each says when it has seen the expired token; the server answers only after both have.
    code = (
        "import sys, pathlib; from store.accounts import config, secrets\n"
        "lock = secrets.secret_lock\n"
        "secrets.secret_lock = lambda *arguments: print(flush=True) or lock(*arguments)\n"
        "print(secrets.get_secret(config.load(pathlib.Path(sys.argv[1])), 'work').value)"
    )
    both_waiting = threading.Event()
    server.before_refresh = lambda: both_waiting.wait(30)
    racers = [subprocess.Popen([sys.executable, "-c", code, config.path], stdout=subprocess.PIPE) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    both_waiting.set()
    assert {racer.communicate()[0].decode().strip() for racer in racers} == server.valid_access_tokens
    assert server.refreshes == 1
    assert get_secret(config, "work", refresh=True).value in server.valid_access_tokens


def test_revocation_is_a_refused_login(config, server):
    server.revoke()
    with pytest.raises(LoginRefused, match=r"invalid_grant.*shep account login work"):
        get_secret(config, "work")


@pytest.mark.parametrize(
    ("outage", "delay"),
    [
        ((503, {"Retry-After": "120"}, b'{"error": "x"}'), 120),
        ((200, {}, b"<html>Hotel wifi</html>"), None),
        ((400, {}, b'{"error": "temporarily_unavailable"}'), None),
        ((200, {}, b" " * 300_000), None),
    ],
    ids=["busy", "portal", "unavailable", "huge"],
)
def test_an_outage_signs_nobody_out(config, server, outage, delay):
    server.outage = outage
    with pytest.raises(TryLater) as caught:
        get_secret(config, "work")
    assert caught.value.delay == delay
    server.outage = None
    assert get_secret(config, "work").value in server.valid_access_tokens


def test_an_unreachable_token_endpoint_means_try_later(config, server):
    server.stop()
    with pytest.raises(TryLater, match="Cannot reach"):
        get_secret(config, "work")


def test_a_refresh_token_does_not_follow_a_redirect(server):
    with OAuthServer() as other:
        server.outage = (307, {"Location": other.token_url}, b"")
        with pytest.raises(TryLater):
            refresh_tokens(server.settings(), server.issue())
        assert other.requests == []


def test_tokens_are_never_handed_out_as_a_password(config):
    with pytest.raises(LoginRefused, match="No password is stored"):
        get_secret(patch(config.path, {"accounts.work.oauth": None}), "work")


def test_no_refresh_token_is_spent_without_the_lock(config, server, home):
    (home / ".local").touch()
    with pytest.raises(ShepError, match="Cannot lock"):
        get_secret(config, "work")
    assert server.refreshes == 0
