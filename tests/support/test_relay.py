"""The relay breaks the exchange that it is told to, and no other."""

import base64
import imaplib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.messages import make_message
from tests.support.providers import imitate


@pytest.fixture(scope="module", params=["pymap", "dovecot"])
def server(request):
    with imitate(request.param) as server:
        yield server


@pytest.fixture
def mailbox(server):
    with server.new_user() as mailbox:
        yield mailbox


@pytest.fixture
def imap(mailbox):
    imap = imaplib.IMAP4(mailbox.host, mailbox.port, timeout=60)
    imap.login(mailbox.user, mailbox.password)
    imap.select()
    with imap.sock, imap.file:
        yield imap


@pytest.mark.parametrize(("rule", "stored"), [("drop_reply", ["lost"]), ("drop_request", [])])
def test_a_drop_cuts_the_client_off_before_or_after_the_server_acts(mailbox, imap, rule, stored):
    getattr(mailbox.relay, rule)("^APPEND")
    with pytest.raises(imap.abort):
        imap.append("INBOX", None, None, make_message("lost"))
    assert mailbox.client().subjects("INBOX") == stored


def test_a_held_reply_follows_the_change(mailbox, imap):
    hold = mailbox.relay.hold_reply("CREATE")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(imap.create, "Held")
        assert hold.reached.wait(60)
        seen = ("Held" in mailbox.client().folders(), reply.done())
        hold.release()
        assert seen == (True, False)
        assert reply.result()[0] == "OK"


def test_an_answer_stands_in_for_the_server_as_often_as_asked(mailbox, imap):
    mailbox.relay.answer("CREATE", b"NO [LIMIT] Later", times=2)
    assert [imap.create("New")[0] for _ in range(3)] == ["NO", "NO", "OK"]


def test_a_refused_move_does_the_other_messages(mailbox, imap):
    client = mailbox.client()
    for subject in "abc":
        client.append("INBOX", make_message(subject))
    imap.noop()
    mailbox.relay.refuse_uids([client.messages("INBOX")[1].uid])
    assert imap.uid("MOVE", "1:*", "Trash")[0] == "NO"
    assert (client.subjects("INBOX"), client.subjects("Trash")) == (["b"], ["a", "c"])


def test_mail_that_looks_like_protocol_passes_untouched_and_unlogged(mailbox, imap):
    raw = make_message("tricky", body="relay OK\n* CAPABILITY STARTTLS\n+ {5}\n")
    imap.append("INBOX", None, None, raw)
    assert [row[1] for row in imap.fetch("1", "BODY.PEEK[]")[1] if isinstance(row, tuple)] == [raw]
    assert mailbox.relay.commands[-2:] == [f"APPEND INBOX {{{len(raw)}}}", "FETCH 1 BODY.PEEK[]"]


def test_pipelined_commands_are_one_round_trip(mailbox, imap):
    mailbox.relay.delay, mailbox.relay.round_trips = 0.01, 0
    imap.send(b"a NOOP\r\nb NOOP\r\nc NOOP\r\n")
    assert [imap.readline()[:4] for _ in range(3)] == [b"a OK", b"b OK", b"c OK"]
    imap.noop()
    assert mailbox.relay.round_trips == 2


def test_idle_hears_of_new_mail(mailbox, imap):
    imap.send(b"a IDLE\r\n")
    assert imap.readline().startswith(b"+")
    mailbox.client().append("INBOX", make_message("new"))
    assert imap.readline() == b"* 1 EXISTS\r\n"
    imap.send(b"DONE\r\n")
    assert next(line for line in iter(imap.readline, b"") if line.startswith(b"a ")).startswith(b"a OK")


def test_a_relay_that_is_down_comes_back_on_the_same_port(mailbox, imap):
    mailbox.relay.down = True
    with pytest.raises((imap.abort, ConnectionError)):
        imap.noop()
    with pytest.raises(OSError):
        socket.create_connection((mailbox.host, mailbox.port), timeout=5)
    mailbox.relay.down = False
    with imaplib.IMAP4(mailbox.host, mailbox.port) as again:
        assert again.noop()[0] == "OK"


def test_frozen_and_silent_connections_pass_nothing(mailbox, imap):
    mailbox.relay.freeze_open()
    imap.sock.settimeout(0.1)
    with pytest.raises(TimeoutError):
        imap.create("Never")
    with imaplib.IMAP4(mailbox.host, mailbox.port) as fresh:
        assert fresh.noop()[0] == "OK"
    mailbox.relay.silent = True
    with socket.create_connection((mailbox.host, mailbox.port), timeout=0.1) as quiet, pytest.raises(TimeoutError):
        quiet.recv(1)
    assert "Never" not in mailbox.client().folders()


def test_xoauth2_logs_in_with_a_good_token_only(mailbox):
    mailbox.relay.xoauth2 = lambda user, token: mailbox.password if token == "good" else None
    template = f"user={mailbox.user}\x01auth=Bearer %s\x01\x01".encode()
    with imaplib.IMAP4(mailbox.host, mailbox.port) as imap:
        assert "AUTH=XOAUTH2" in imap.capabilities
        imap.send(b"a AUTHENTICATE XOAUTH2 " + base64.b64encode(template % b"bad") + b"\r\n")
        assert b'"status":"400"' in base64.b64decode(imap.readline()[2:])
        imap.send(b"\r\n")
        assert imap.readline().startswith(b"a NO [AUTHENTICATIONFAILED]")
        imap.authenticate("XOAUTH2", lambda challenge: template % b"good")
        assert imap.select()[0] == "OK"
