import socket
import threading

import pytest

from store.accounts.settings import Secret, Server
from store.backends.smtp import client as smtp_module
from store.backends.smtp.client import Deferred, Rejected, Smtp, UnknownResult
from store.errors import BadConfig, LoginRefused, TryLater
from tests.support.smtp_server import SmtpServer

ANA, BOB, CAT = "ana@example.org", "bob@example.net", "cat@example.net"
WIRE = b"Subject: hello\r\n\r\n.\r\n..dots\r\nend\r\n"
PASSWORD = Secret("secret", False)


@pytest.fixture
def server():
    with SmtpServer() as running:
        yield running


def session(server, secret=PASSWORD, **changes):
    return Smtp(server.settings(**changes), secret, 10)


def send(smtp, recipients=(BOB,), wire=WIRE):
    smtp.envelope(ANA, recipients, wire)
    smtp.data(wire)


@pytest.mark.parametrize("security", ["tls", "starttls", "none"])
def test_a_message_arrives_byte_for_byte(security):
    with SmtpServer(security, password="pässwörd") as server, session(server, Secret("pässwörd", False)) as smtp:
        send(smtp, [BOB, CAT])
    assert server.delivered == [(ANA, [BOB, CAT], WIRE)]
    assert server.logins == [ANA]


async def test_it_works_in_a_thread_that_runs_an_event_loop(server):
    with session(server) as smtp:
        send(smtp)
    assert len(server.delivered) == 1


def test_a_local_relay_needs_no_login():
    with SmtpServer("none", user=None) as server, session(server) as smtp:
        send(smtp)
    assert (len(server.delivered), server.attempts) == (1, 0)


def test_a_server_without_starttls_never_sees_the_password():
    with SmtpServer("none") as server, pytest.raises(BadConfig, match="STARTTLS"), session(server, security="starttls"):
        pass
    assert server.attempts == 0


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_an_untrusted_certificate_never_sees_the_password(security):
    with SmtpServer(security) as server, pytest.raises(BadConfig, match="ca_file"), session(server, ca_file=None):
        pass
    assert server.attempts == 0


def test_tls_to_a_plain_port_suggests_starttls():
    with SmtpServer("starttls") as server, pytest.raises(BadConfig, match="starttls"), session(server, security="tls"):
        pass


def test_a_missing_ca_file_is_bad_config(server, tmp_path):
    with pytest.raises(BadConfig, match=r"none\.pem"), session(server, ca_file=str(tmp_path / "none.pem")):
        pass


def test_a_wrong_password_is_tried_once(server):
    with pytest.raises(LoginRefused, match="535"), session(server, Secret("wrong", False)):
        pass
    assert server.attempts == 1


def test_a_login_that_is_put_off_is_no_wrong_password(server):
    server.login_reply = "454 4.7.0 too many logins"
    with pytest.raises(TryLater, match="454"), session(server):
        pass


def test_a_bearer_token_logs_in_only_while_valid(server):
    server.valid_tokens.add("fresh")
    with session(server, Secret("fresh", True)):
        assert server.logins == [ANA]
    with pytest.raises(LoginRefused), session(server, Secret("stale", True)):
        pass


@pytest.mark.parametrize("silent", [False, True])
def test_a_closed_or_silent_port_means_try_later(silent):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if silent:
            held.listen()
        settings = Server(host="127.0.0.1", port=held.getsockname()[1], security="none")
        with pytest.raises(TryLater, match="Cannot reach"), Smtp(settings, PASSWORD, 0.1):
            pass
    assert "smtp" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(("reply", "error"), [("550 no such \x1b[31muser", Rejected), ("450 no such user", Deferred)])
def test_one_refused_recipient_stops_the_message_and_the_session_goes_on(server, reply, error):
    server.refuse[CAT] = reply
    with session(server) as smtp:
        with pytest.raises(error, match=f"{CAT}: .50 no such user"):
            send(smtp, [BOB, CAT])
        send(smtp, [ANA])
    assert server.delivered == [(ANA, [ANA], WIRE)]


def test_a_refused_sender_is_named(server):
    server.refuse[ANA] = "553 not yours"
    with session(server) as smtp, pytest.raises(Rejected, match=f"from {ANA}"):
        send(smtp)


@pytest.mark.parametrize(("reply", "error"), [("554 spam", Rejected), ("451 busy", Deferred), ("??", UnknownResult)])
def test_the_reply_to_the_message_decides(server, reply, error):
    server.data_reply = reply
    with session(server) as smtp, pytest.raises(error):
        send(smtp)


@pytest.mark.parametrize(
    ("step", "error", "delivered"),
    [("mail", TryLater, 0), ("rcpt", TryLater, 0), ("data", UnknownResult, 0), ("after-data", UnknownResult, 1)],
)
def test_a_lost_connection_is_unknown_only_inside_data(server, step, error, delivered):
    server.drop_at = step
    with session(server) as smtp, pytest.raises(error):
        send(smtp)
    assert len(server.delivered) == delivered


def test_silence_after_the_message_is_unknown(server, monkeypatch):
    monkeypatch.setattr(smtp_module, "DATA_TIMEOUT", 0.1)
    given_up = threading.Event()
    server.on_data = lambda: given_up.wait(10)
    with session(server) as smtp:
        with pytest.raises(UnknownResult):
            send(smtp)
        given_up.set()


def test_a_message_over_the_size_limit_is_refused_before_it_is_sent():
    with SmtpServer(size_limit=20) as server, session(server) as smtp, pytest.raises(Rejected, match="at most 20"):
        smtp.envelope(ANA, [BOB], WIRE)


def test_extensions_are_asked_for_only_when_needed(server):
    eight_bit = WIRE + "é\r\n".encode()
    with session(server) as smtp:
        send(smtp, ["bob@straße.example"])
        send(smtp, ["zoë@example.net"], eight_bit)
    assert [recipients for _, recipients, _ in server.delivered] == [["bob@xn--strae-oqa.example"], ["zoë@example.net"]]
    assert server.mail_options == [[f"SIZE={len(WIRE)}"], [f"SIZE={len(eight_bit)}", "BODY=8BITMIME", "SMTPUTF8"]]


@pytest.mark.parametrize("address", ["zoë@example.net", f"{BOB}>\r\nRCPT TO:<{CAT}", f"{BOB} {CAT}", ""])
def test_an_address_that_the_session_cannot_carry_is_refused(address):
    with SmtpServer(smtputf8=False) as server, session(server) as smtp, pytest.raises(Rejected):
        send(smtp, [address])
    assert server.delivered == []
