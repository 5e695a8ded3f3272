"""The test servers give isolated accounts and real refusals."""

import imaplib
import ssl

import pytest

from tests.support.dovecot import Dovecot
from tests.support.messages import make_message
from tests.support.providers import PROVIDERS, imitate


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.mark.parametrize("name", PROVIDERS)
def test_every_server_runs_the_same_scenario(name):
    with imitate(name) as server:
        mailbox, neighbour = server.new_user(), server.new_user()
        client = mailbox.client()
        assert client.snapshot() == {folder: [] for folder in mailbox.roles.values()}
        raw = make_message("Grüße")
        client.append("INBOX", raw, ["\\Seen"])
        client.create("Été & co")
        client.move("INBOX", client.messages("INBOX")[0].uid, "Été & co")
        client.rename("Été & co", "日本")
        (message,) = client.messages("日本")
        assert (message.raw, message.flags, message.subject) == (raw, {"\\Seen"}, "Grüße")
        client.expunge("日本", message.uid)
        assert client.subjects("日本") == client.subjects("INBOX") == []
        client.delete("日本")
        assert client.folders() == neighbour.client().folders()
        with imaplib.IMAP4(mailbox.host, mailbox.port) as imap:
            with pytest.raises(imap.error):
                imap.login(mailbox.user, neighbour.password)
            assert imap.login(mailbox.user, mailbox.password)[0] == "OK"


def test_pymap_tells_apart_messages_with_the_same_checksum():
    with imitate("pymap") as server:
        mailbox = server.new_user()
        for subject in ("121", "202"):
            mailbox.client().append("INBOX", make_message(subject, message_id="same@example.org"))
        with imaplib.IMAP4(mailbox.host, mailbox.port) as imap:
            imap.login(mailbox.user, mailbox.password)
            imap.select()
            assert len({row.split(b"EMAILID")[1] for row in imap.fetch("1:2", "(EMAILID)")[1]}) == 2


def test_dovecot_offers_tls_and_starttls(dovecot):
    mailbox = dovecot.new_user()
    context = ssl.create_default_context(cafile=mailbox.ca_file)
    with imaplib.IMAP4_SSL(mailbox.host, mailbox.tls_port, ssl_context=context) as imap:
        assert imap.login(mailbox.user, mailbox.password)[0] == "OK"
        assert any(b"\\Trash" in row for row in imap.list()[1])
    with imaplib.IMAP4(mailbox.host, mailbox.port) as imap:
        assert imap.starttls(context)[0] == "OK"


def test_filled_mail_keeps_its_order_through_a_uidvalidity_reset(dovecot):
    mailbox = dovecot.new_user()
    client = mailbox.client()
    mailbox.fill("INBOX", (make_message(str(number)) for number in range(12)))
    client.expunge("INBOX", 1)
    client.store("INBOX", 2, "+FLAGS", ["work"])
    before = client.uidvalidity("INBOX")
    mailbox.reset_uidvalidity("INBOX")
    assert client.uidvalidity("INBOX") != before
    assert [(message.uid, message.subject) for message in client.messages("INBOX")] == [
        (n, str(n)) for n in range(1, 12)
    ]
    assert client.messages("INBOX")[0].flags == {"work"}


@pytest.mark.parametrize("folder", ["INBOX", "Archive"])
def test_rights_and_quota_refuse_until_lifted(dovecot, folder):
    mailbox = dovecot.new_user()
    client = mailbox.client()
    client.append(folder, make_message("first"))
    mailbox.set_rights(folder, "lr")
    with pytest.raises(imaplib.IMAP4.error, match="NOPERM"):
        client.append(folder, make_message("forbidden"))
    mailbox.set_rights(folder, None)
    mailbox.set_quota(2000)
    client.append(folder, make_message("fits"))
    with pytest.raises(imaplib.IMAP4.error, match="OVERQUOTA"):
        client.append(folder, make_message("large", body="word\n" * 500))
    mailbox.set_quota(None)
    client.append(folder, make_message("large", body="word\n" * 500))
    assert client.subjects(folder) == ["first", "fits", "large"]
