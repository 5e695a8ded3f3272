"""IMAP and SMTP trust the same certificates."""

import ssl
import subprocess
import sys

import pytest
import trustme

from store.accounts.settings import Secret, Server
from store.accounts.tls import client_context
from store.backends.imap.server import logged_in
from store.backends.smtp.client import Smtp
from store.errors import BadConfig
from tests.support.smtp_server import SmtpServer

securities = pytest.mark.parametrize("security", ["tls", "starttls"])


@securities
def test_mail_syncs_over_an_encrypted_login(dovecot_world, security):
    world, backend = dovecot_world, dovecot_world.mailbox.backend
    port = backend.tls_port if security == "tls" else backend.port
    changes = {"port": port, "security": security, "ca_file": str(backend.ca_file)}
    world.configure({f"accounts.work.imap.{key}": value for key, value in changes.items()})
    world.deliver("one")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert (world.on_server("archive"), world.relay.commands) == (["one"], [])


@pytest.fixture(params=["imap", "smtp"])
def service(request, imap_server, security):
    """A function that logs in with a given ca_file, and the file of the server's own authority."""
    if request.param == "smtp":
        with SmtpServer(security) as smtp:

            def log_in(ca_file):
                with Smtp(smtp.settings(ca_file=ca_file), Secret(smtp.password, False), 20):
                    pass

            yield log_in, smtp.ca_file
    else:
        with imap_server("dovecot").new_user() as mailbox:
            backend = mailbox.backend
            port = backend.tls_port if security == "tls" else backend.port

            def log_in(ca_file):
                server = Server(host=backend.host, port=port, login=backend.user, security=security, ca_file=ca_file)
                wire = logged_in(server, Secret(backend.password, False), 20)
                assert wire.socket.version().startswith("TLS")
                wire.close()

            yield log_in, str(backend.ca_file)


@securities
@pytest.mark.skipif(sys.platform == "darwin", reason="SSL_CERT_FILE stands in for the system's certificates")
def test_ca_file_adds_to_the_systems_certificates(service, tmp_path, monkeypatch):
    log_in, authority = service
    unrelated = str(tmp_path / "unrelated.pem")
    trustme.CA().cert_pem.write_to_path(unrelated)
    log_in(authority)
    for ca_file in (None, unrelated):
        with pytest.raises(BadConfig, match="not trusted"):
            log_in(ca_file)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    log_in(None)
    log_in(unrelated)


@pytest.mark.parametrize("protocol", ["imap", "smtp"])
@pytest.mark.parametrize(("security", "told"), [("tls", "does not speak TLS"), ("starttls", "does not offer STARTTLS")])
def test_a_port_without_tls_is_refused_in_the_same_words(world, protocol, security, told):
    with SmtpServer("none") as smtp:
        port = world.mailbox.backend.port if protocol == "imap" else smtp.settings().port
        server, secret = Server(host="127.0.0.1", port=port, security=security), Secret("secret", False)
        with pytest.raises(BadConfig, match=f"127.0.0.1:{port} {told}.* Check the {protocol} port"):
            logged_in(server, secret, 20) if protocol == "imap" else Smtp(server, secret, 20).__enter__()


def shake_hands(client, server, host):
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True)
    for end in ends:
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    ends[0].do_handshake()


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
@pytest.mark.parametrize("trusted", ["ca.pem", "cert.pem"])
def test_a_private_authority_without_key_usage_is_trusted_for_its_own_host_only(
    tmp_path, monkeypatch, trusted, platform
):
    new = "openssl req -x509 -newkey rsa:2048 -nodes -config /dev/null"
    for options in (
        "-subj /CN=home -keyout ca.key -out ca.pem -addext basicConstraints=critical,CA:TRUE",
        "-subj /CN=mail -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:mail.test",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", platform)
        client = client_context(str(tmp_path / trusted))

    shake_hands(client, server, "mail.test")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(client, server, "other.test")
    client.verify_flags |= ssl.VERIFY_X509_STRICT  # The default of newer Pythons.
    if trusted == "ca.pem":
        with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
            shake_hands(client, server, "mail.test")
