"""Reaching a calendar server: its settings, its certificate and its password."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from store.accounts import discovery
from tests.support.dav.relay import FRAMING, Headers, Reply, Request, exchange
from tests.support.events import Person, day, ics

CALDAV = "accounts.work.caldav"


@pytest.fixture
def ana(make_calendar_world):
    made = Person(make_calendar_world("radicale"))
    made.dav.put(ics())
    return made


def test_the_server_is_found_from_the_address_and_takes_the_accounts_own_password(ana, monkeypatch):
    monkeypatch.setattr(discovery, "dav_urls", lambda address, service: [f"{ana.dav.url}.well-known/{service}"])
    own = {"accounts.work.password_command": f"echo {ana.dav.password}"}
    ana.world.configure(own | {f"{CALDAV}.url": None, f"{CALDAV}.password_command": None})
    assert "not known yet" in ana("event", "add", "Early", "--start", day(), code=1).err
    ana("sync")
    assert ana.agenda() == ["Planning"]


def test_https_needs_a_certificate_that_is_trusted(ana, tmp_path):
    class Front(BaseHTTPRequestHandler):
        def do_PROPFIND(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = exchange(ana.dav.relay.port, Request(self.command, self.path, Headers(self.headers), body))
            self.send_response(reply.status)
            for name in reply.headers.keys() - FRAMING:
                self.send_header(name, reply.headers[name])
            self.end_headers()
            self.wfile.write(reply.body)

        do_OPTIONS = do_GET = do_REPORT = do_PROPFIND

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.socket = context.wrap_socket(front.socket, server_side=True)
        threading.Thread(target=front.serve_forever, args=(0.01,), daemon=True).start()
        ana("config", "set", f"{CALDAV}.url", f"https://127.0.0.1:{front.server_port}/")
        assert "is not trusted" in ana("sync", code=78).err and ana.dav.relay.requests == []
        ana("config", "set", f"{CALDAV}.ca_file", tmp_path / "ca.pem")
        ana("sync")
        front.shutdown()
    assert ana.agenda() == ["Planning"]


def test_events_and_their_rows_follow_the_server_to_a_new_address(ana):
    ana("sync")
    ((event,),) = ana.agenda("id")
    ana("event", "edit", event, "--summary", "Review")
    ana.world.configure({f"{CALDAV}.url": ana.dav.url.replace("127.0.0.1", "localhost")})
    assert ana("sync").err == ""
    assert ana.agenda("id", "calendar") == [(event, "Personal")] and ana.on_server()["SUMMARY"] == "Review"


@pytest.mark.parametrize("url", ["http://dav.example.org/", "dav.example.org", "https://ana:secret@dav.example.org/"])
def test_an_address_that_would_leak_the_password_is_refused(alone, url):
    said = alone("config", "set", f"{CALDAV}.url", url, code=78).err
    assert "must be an https:// address" in said and "secret" not in said


def test_contacts_that_cannot_be_read_keep_no_calendar_from_syncing(make_calendar_world):
    ana = Person(make_calendar_world("xandikos"))
    ana.dav.put(ics())
    ana.dav.relay.intercept = lambda request, forward: Reply(403) if "contacts" in request.path else forward(request)
    assert "The contacts were not read" in ana("sync", code=1).err and ana.agenda() == ["Planning"]
    ana("config", "set", f"{CALDAV}.contacts", "false")
    ana("sync")


def test_a_purged_account_leaves_no_event_behind_and_the_local_calendar_stays(ana):
    ana.world.add_local_account("other")
    ana("sync")
    ana("event", "edit", ana.agenda("id")[0][0], "--summary", "Confidential")
    ana("event", "add", "Mine", "--start", day(), "--calendar", "Local")
    ana("sync")
    ana.world.reopen()
    ana("account", "remove", "work", "--purge", "--yes")
    ana("sync")
    assert ana.agenda() == ["Mine"]
    assert not any(b"Confidential" in path.read_bytes() for path in ana.world.data_dir.glob("index.sqlite*"))
