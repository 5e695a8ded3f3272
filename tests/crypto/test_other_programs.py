"""Mail to and from neomutt, Sequoia and OpenSSL, after it has passed through Postfix and Dovecot."""

import email
import email.policy
import re
import smtplib
import ssl
from uuid import uuid4

import msgspec
import pysequoia
import pytest

from tests.crypto.scenes import ask, receive
from tests.support.keyrings import entity, message, pgp_encrypted, pgp_signed
from tests.support.real.postfix import Postfix
from tests.support.terminal import Terminal
from tests.support.world import eventually

pytestmark = pytest.mark.real_server
TEXT = "From the start, été\n.\nthe end\n-- \nAna\n"
BO = "bo@example.com"


@pytest.fixture(scope="module")
def postfix():
    with Postfix() as server:
        yield server


@pytest.fixture
def world(postfix, make_world):
    world = make_world("dovecot")
    world.submission = postfix.add_user(world.mailbox.user, world.mailbox.password, "tls")
    world.configure({"accounts.work.smtp": msgspec.to_builtins(world.submission)})
    world.sync()
    return world


def arrived(world, postfix, mailbox, send):
    """Runs `send`, and has Dovecot serve what Postfix delivers of it. Returns its id in Shep, and its bytes."""
    before = postfix.delivered(mailbox)
    send()
    (raw,) = eventually(lambda: [each for each in postfix.delivered(mailbox) if each not in before])
    return receive(world, raw.replace(b"\n", b"\r\n")), world.server.messages("INBOX")[-1].raw


def from_shep(world, postfix, option, subject="The plan"):
    return arrived(world, postfix, "bo", lambda: world.shep("compose", BO, "-s", subject, option, input=TEXT))[1]


def read_in_shep(world, postfix, raw):
    def submit():
        server = world.submission
        with smtplib.SMTP_SSL(
            server.host, server.port, context=ssl.create_default_context(cafile=server.ca_file)
        ) as smtp:
            smtp.login(world.mailbox.user, world.mailbox.password)
            smtp.sendmail(BO, ["cy@example.com"], raw)

    shown = ask(world, "show", arrived(world, postfix, "cy", submit)[0])
    return shown["text"], shown["crypto"]["signature"], shown["crypto"]["decrypted"]


def text_of(raw):
    return email.message_from_bytes(raw, policy=email.policy.default).get_content().replace("\r\n", "\n")


def neomutt(world, bo, tmp_path, settings, *arguments):
    mailbox, server = world.mailbox, world.submission
    (tmp_path / "rc").write_text(
        f"set crypt_use_gpgme from={BO} record='' editor=true edit_headers autoedit pager_stop confirmappend=no\n"
        f"set ssl_force_tls=no ssl_starttls=no ssl_ca_certificates_file={server.ca_file} ssl_verify_host=no\n"
        f"set imap_user='{mailbox.user}' imap_pass='{mailbox.password}' smtp_user='{mailbox.user}'\n"
        f"set smtp_pass='{mailbox.password}' smtp_url=smtps://{server.host}:{server.port} smtp_authenticators=plain\n"
        f"set folder={tmp_path} charset=utf-8 crypt_protected_headers_write {settings}\n"
    )
    environment = bo.environment | {"LC_ALL": "C.UTF-8"}
    return Terminal("neomutt", "-n", "-F", tmp_path / "rc", *arguments, columns=120, rows=70, env=environment)


@pytest.mark.parametrize("scheme", ["openpgp", "smime"])
def test_neomutt_reads_sheps_mail_and_shep_reads_neomutts(world, postfix, become, person, authority, tmp_path, scheme):
    ana, bo = become(world.mailbox.user, has_key=scheme == "openpgp"), person(BO, has_key=scheme == "openpgp")
    if scheme == "openpgp":
        ana.gpg("--quick-add-uid", ana.fingerprint, "cy@example.com")
        ana.learn(bo)
        bo.learn(ana)
    else:
        authority.enrol(ana, BO)
        authority.enrol(bo, "cy@example.com")
        ana.address = "cy@example.com"
        authority.enrol(ana)
    inbox = f"imap://{world.mailbox.host}:{world.mailbox.port}/INBOX"
    for option in ("--sign", "--encrypt"):
        from_shep(world, postfix, option, subject := uuid4().hex)
        with neomutt(
            world, bo, tmp_path, "", "-R", "-f", inbox, "-e", "push <last-entry><display-message>"
        ) as terminal:
            wanted = "Good signature from", "From the start, été", f"Subject: {subject}"
            terminal.wait_for(lambda text, wanted=wanted: all(each in text for each in wanted))
    world.relay.malformed.clear()  # The grammar covers only what Shep sends.

    (tmp_path / "text").write_text(f"To: cy@example.com\nSubject: Grüße\n\n{TEXT}")
    for encrypts in (False, True):
        settings = "crypt_autosign" + " crypt_autoencrypt" * encrypts + " smime_is_default" * (scheme == "smime")

        def send(settings=settings):
            with neomutt(world, bo, tmp_path, settings, "-H", tmp_path / "text") as tty:
                tty.wait_for("Attachments")
                tty.send("y")
                assert tty.wait_for_exit() == 0

        shown = ask(world, "show", arrived(world, postfix, "cy", send)[0])
        assert (shown["subject"], shown["text"]) == ("Grüße", TEXT.rstrip())
        assert shown["crypto"] == {"encrypted": encrypts, "decrypted": encrypts, "signature": "verified", "signer": BO}


def test_sequoia_reads_sheps_mail_and_shep_reads_sequoias(world, postfix, ana):
    bo, hers = pysequoia.Tsk.generate(f"Bo <{BO}>"), pysequoia.Cert.from_bytes(ana.public)
    ana.gpg("--import", given=str(bo.extract_certificate()).encode())
    ana.gpg("--quick-lsign-key", bo.extract_certificate().fingerprint)

    signed = from_shep(world, postfix, "--sign")
    _, content, signature, _ = re.split(rb"\r\n--=_\w+(?:--)?\r\n", signed)
    signature = pysequoia.Sig.from_bytes(signature.partition(b"\r\n\r\n")[2])
    assert pysequoia.verify(content, lambda _: [hers], signature=signature).valid_sigs and text_of(content) == TEXT
    armour = re.search(rb"(?s)-----BEGIN.*END PGP MESSAGE-----", from_shep(world, postfix, "--encrypt"))[0]
    opened = pysequoia.decrypt(armour, bo.decryptor(), lambda _: [hers])
    assert opened.valid_sigs and text_of(opened.bytes) == TEXT

    content = entity("At nine.\n")
    theirs = pgp_signed(content, pysequoia.sign(bo.signer(), content, mode=pysequoia.SignatureMode.DETACHED))
    assert read_in_shep(world, postfix, message(theirs)) == ("At nine.", "verified", False)
    theirs = pgp_encrypted(pysequoia.encrypt(content, [hers], bo.signer()))
    assert read_in_shep(world, postfix, message(theirs)) == ("At nine.", "verified", True)


def test_openssl_reads_sheps_mail_and_shep_reads_openssls(world, postfix, become, authority):
    authority.enrol(ana := become(world.mailbox.user, has_key=False), BO)
    assert text_of(authority.verify(from_shep(world, postfix, "--sign"), ana.address)) == TEXT
    inner = authority.verify(authority.decrypt(from_shep(world, postfix, "--encrypt"), BO), ana.address)
    assert text_of(inner) == f"Subject: The plan\n\n{TEXT}"
    signed = authority.signed(entity("At nine.\n"), BO)
    assert read_in_shep(world, postfix, message(signed)) == ("At nine.", "verified", False)
    encrypted = authority.encrypted(signed, ana.address)
    assert read_in_shep(world, postfix, message(encrypted)) == ("At nine.", "verified", True)
