import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import dns.message
import dns.rrset
import pytest
import trustme

from store.accounts.discovery import dav_urls, discover
from store.accounts.settings import Server
from store.errors import UsageError
from tests.support.oauth_server import OAuthServer

ADDRESS = "ana@example.test"


def entry(tag, kind, host, port, socket, login="%EMAILADDRESS%"):
    fields = f"<hostname>{host}</hostname><port>{port}</port><socketType>{socket}</socketType>"
    return f'<{tag}Server type="{kind}">{fields}<username>{login}</username></{tag}Server>'


def document(*entries):
    return f"<clientConfig><emailProvider>{''.join(entries)}</emailProvider></clientConfig>"


GOOD = document(entry("incoming", "imap", "good.test", 993, "SSL"))


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def site(home, monkeypatch):
    """An https server that stands for the domain (/own) and then the public database (/database)."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path, "")
            self.send_response(404 if not page else 302 if page.startswith("http") else 200)
            if page.startswith("http"):
                self.send_header("Location", page)
            self.send_header("Content-Length", str(len(page.encode())))
            self.end_headers()
            self.wfile.write(page.encode())

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(home / "ca.pem")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with serving(server) as port:
        url = f"https://127.0.0.1:{port}"
        monkeypatch.setenv("SHEP_AUTOCONFIG_URLS", f"{url}/own {url}/database/{{domain}}")
        monkeypatch.setenv("SHEP_AUTOCONFIG_CA_FILE", str(home / "ca.pem"))
        yield SimpleNamespace(pages=pages, url=url)


@pytest.fixture
def records(monkeypatch):
    zone = {}

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query = dns.message.from_wire(self.request[0])
            reply, question = dns.message.make_response(query), query.question[0]
            found = zone.get(str(question.name).removesuffix("example.test.").rstrip("."))
            if found and question.rdtype != dns.rdatatype.TXT:
                reply.answer.append(dns.rrset.from_text(question.name, 60, "IN", question.rdtype, *found))
            self.request[1].sendto(reply.to_wire(), self.client_address)

    with serving(socketserver.UDPServer(("127.0.0.1", 0), Handler)) as port:
        monkeypatch.setenv("SHEP_DNS_SERVER", f"127.0.0.1:{port}")
        yield zone


def test_big_providers_need_no_network():
    gmail, icloud = discover("Ana@GMail.com"), discover("ana@icloud.com")
    assert (gmail.imap.host, gmail.oauth) == ("imap.gmail.com", "google") and "app password" in gmail.hint
    assert (icloud.imap.login, icloud.smtp.login) == ("ana", "ana@icloud.com")
    assert discover(ADDRESS) is None


def test_the_domains_own_autoconfig_comes_first_and_tls_is_preferred(site, records):
    records["_imaps._tcp"] = ["0 1 993 srv.example.test."]
    site.pages["/database/example.test"] = GOOD
    site.pages["/own"] = document(
        entry("incoming", "pop3", "pop.test", 995, "SSL"),
        entry("incoming", "imap", "a.test", 143, "STARTTLS"),
        entry("incoming", "imap", "imap.%EMAILDOMAIN%", 993, "SSL", "%EMAILLOCALPART%"),
        entry("outgoing", "smtp", "a.test", 25, "plain"),
        entry("outgoing", "smtp", "smtp.test", 587, "STARTTLS"),
    )
    found = discover(ADDRESS)
    assert found.imap == Server(host="imap.example.test", port=993, login="ana")
    assert found.smtp == Server(host="smtp.test", port=587, login=ADDRESS, security="starttls")


@pytest.mark.parametrize(
    "page",
    [
        document(entry("incoming", "imap", "bad.test", 143, "plain")),
        document(entry("incoming", "imap", "bad.test", 99999, "SSL")),
        document(entry("incoming", "imap", "bad.test/x", 993, "SSL")),
        document(entry("incoming", "imap", "bad.test", 993, "SSL", "a&#10;b")),
        '<!DOCTYPE x [<!ENTITY e "bad">]>' + GOOD.replace("good", "&e;"),
        GOOD.replace("good", "bad") + " " * 300_000,
        "<html><p>Welcome",
    ],
    ids=["plain", "port", "host", "login", "doctype", "huge", "html"],
)
def test_an_unsafe_or_broken_answer_is_passed_over(site, page):
    site.pages.update({"/own": page, "/database/example.test": GOOD})
    assert discover(ADDRESS).imap.host == "good.test"


def test_autoconfig_is_read_only_over_verified_https(site, monkeypatch):
    site.pages.update({"/own": f"{site.url}/moved", "/moved": GOOD})
    assert discover(ADDRESS).imap.host == "good.test"
    with OAuthServer() as plain:
        with monkeypatch.context() as patched, pytest.raises(UsageError, match="https"):
            patched.setenv("SHEP_AUTOCONFIG_URLS", plain.url)
            discover(ADDRESS)
        site.pages["/own"] = plain.url
        assert discover(ADDRESS) is None and plain.requests == []
    site.pages["/own"] = GOOD
    monkeypatch.delenv("SHEP_AUTOCONFIG_CA_FILE")
    assert discover(ADDRESS) is None


def test_srv_records_are_taken_by_priority_and_a_foreign_target_is_pointed_out(records):
    records["_imaps._tcp"] = ["20 1 993 spare.example.test.", "10 1 1993 main.example.test."]
    records["_imap._tcp"] = ["10 1 143 main.example.test."]
    records["_submissions._tcp"] = ["0 0 0 ."]
    records["_submission._tcp"] = ["0 1 587 notexample.test."]
    found = discover(ADDRESS)
    assert found.imap == Server(host="main.example.test", port=1993, login=ADDRESS)
    assert found.smtp == Server(host="notexample.test", port=587, login=ADDRESS, security="starttls")
    assert "only if notexample.test is" in found.hint


def test_a_calendar_server_is_looked_for_only_within_the_domain_or_at_its_provider(records):
    records["_caldavs._tcp"] = ["0 1 8443 dav.example.test.", "1 1 443 dav.stranger.test."]
    assert dav_urls(ADDRESS, "caldav") == [
        "https://dav.example.test:8443/.well-known/caldav",
        "https://example.test/.well-known/caldav",
    ]
    assert dav_urls("ana@icloud.com", "carddav") == ["https://contacts.icloud.com/"]
    assert dav_urls("ana@outlook.com", "caldav") == []


def test_a_domain_hosted_by_a_big_provider_is_known_by_its_mx(records):
    records[""] = ["10 example-test.mail.protection.outlook.com."]
    assert (discover(ADDRESS).oauth, discover(ADDRESS).smtp.host) == ("microsoft", "smtp.office365.com")
    records[""] = ["10 notgoogle.com."]
    assert discover(ADDRESS) is None


@pytest.mark.parametrize("address", ["ana", "ana@", "ana@a.test/x", "ana@a.test:1", "ana@a..test", "a\n@a.test"])
def test_only_an_address_is_looked_up(address):
    with pytest.raises(UsageError, match="not a mail address"):
        discover(address)
