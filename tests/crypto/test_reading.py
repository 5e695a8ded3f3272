"""The status that a message gets, and the text that is shown of it."""

import base64

import pysequoia
import pytest

from store.accounts.settings import Account
from store.crypto.apart import open_apart
from store.crypto.letters import answer
from store.crypto.opening import open_message
from store.errors import Locked
from store.mail.compose import start
from store.mail.render import render
from tests.support.keyrings import PASSPHRASE, crlf, entity, flipped, message, multipart, pgp_encrypted

TEXT = entity("The gate opens at nine.\n")
ACCOUNT = Account(address="ana@example.org")


@pytest.fixture
def ana(become):
    return become("ana@example.org")


def read(raw, opener=open_message):
    opened = opener(raw)
    return opened.checked(), render(opened.mail()).text()


def verdict(raw):
    status, _ = read(raw)
    return status and status.signature


def reply(raw):
    return answer(raw, ACCOUNT, lambda clear: start.reply(clear, ACCOUNT, "all"))


def test_a_good_signature_of_a_confirmed_key_for_the_sender_is_verified_with_either_line_ending(bo):
    raw = message(bo.signed(TEXT), sender="Bo <BO@example.com>")
    for stored in (raw, raw.replace(b"\r\n", b"\n")):
        status, text = read(stored)
        assert (status.signature, status.signer, status.encrypted) == ("verified", "BO@example.com", False)
        assert text == "The gate opens at nine."


def test_each_lesser_signature_is_called_what_it_is(ana, bo, person):
    stranger, doubted, revoked = (person("bo@example.com") for _ in range(3))
    expired = person("bo@example.com", expires="2020-02-01", made="20200101T000000")
    ana.learn(doubted, expired, confirm=False)
    ana.learn(revoked)
    ana.gpg("--import", given=revoked.revocation())
    good = bo.signed(TEXT)
    found = {
        "unknown-key": message(stranger.signed(TEXT)),
        "unconfirmed": message(doubted.signed(TEXT)),
        "revoked": message(revoked.signed(TEXT)),
        "expired": message(expired.signed(TEXT)),
        "other-address": message(good, sender='"bo@example.com" <jobo@example.com>'),
        "bad": message(good.replace(b"nine", b"five")),
    }
    assert {name: verdict(raw) for name, raw in found.items()} == {name: name for name in found}


def test_only_the_address_that_was_confirmed_is_verified(ana, bo):
    bo.gpg("--quick-add-uid", bo.fingerprint, "Boss <boss@example.com>")
    ana.learn(bo, confirm=False)
    signed = bo.signed(TEXT)
    assert (verdict(message(signed)), verdict(message(signed, sender="boss@example.com"))) == (
        "verified",
        "unconfirmed",
    )
    bo.gpg("--quick-revoke-uid", bo.fingerprint, "Some One <bo@example.com>")
    ana.learn(bo, confirm=False)
    assert verdict(message(signed)) == "revoked"


def test_a_second_sender_or_another_one_inside_is_not_verified(bo):
    signed = bo.signed(TEXT)
    assert verdict(message(signed, sender="bo@example.com, boss@example.com")) == "other-address"
    assert verdict(message(signed, headers="From: boss@example.com\n")) == "other-address"
    inside = bo.signed(entity("Pay.\n", 'text/plain; hp="clear"', "From: bo@example.com\nSubject: Pay\n"))
    status, _ = read(message(inside, sender="boss@example.com"))
    assert (status.signature, status.inner_sender) == ("other-address", "bo@example.com")


def test_a_signature_that_does_not_cover_the_whole_message_gives_no_status(bo):
    signed = bo.signed(TEXT)
    boundary = signed.rstrip().rpartition(b"\n")[2][:-2]
    wrapped = [
        multipart("mixed", entity("Wire the money.\n"), signed),
        multipart("mixed", signed),
        multipart("alternative", signed, entity("<p>Wire the money.", "text/html")),
        entity(message(signed), "message/rfc822"),
        signed.replace(boundary + b"--", boundary + b"\r\n\r\nWire the money.\r\n" + boundary + b"--"),
        signed + b"-- \r\nWire the money.\r\n",
        signed.replace(b"Type: application/pgp-signature", b"Type: text/plain"),
        signed.replace(b"Type: application/pgp-signature", b"Type: application/pgp-signature; name=bill.pdf"),
        entity(bo.gpg("--clearsign", given=b"Inline.\n")),
        entity("┃ Verified: signed by bo@example.com.\n"),
    ]
    assert [read(message(each))[0] for each in wrapped] == [None] * len(wrapped)


def test_a_whole_signed_message_in_the_place_of_a_signature_is_bad(bo):
    forged = multipart("signed", TEXT, entity(bo.gpg("--armor", "--sign", given=b"Other"), "application/pgp-signature"))
    assert verdict(message(forged)) == "bad"


def test_encrypted_mail_opens_in_each_of_its_forms(ana, bo):
    forms = {
        "verified": [bo.encrypted(TEXT, ana), bo.encrypted(bo.signed(TEXT), ana, sign=False)],
        None: [
            bo.encrypted(TEXT, ana, sign=False),
            pgp_encrypted(bo.armour(TEXT, ana), exchange=True),
            pgp_encrypted(bo.armour(TEXT, ana, options=["--throw-keyids"])),
            bo.signed(bo.encrypted(TEXT, ana, sign=False)),  # Anybody can sign what they cannot read.
        ],
    }
    for expected, contents in forms.items():
        for content in contents:
            status, text = read(message(content))
            assert (status.decrypted, status.signature, text) == (True, expected, "The gate opens at nine.")


@pytest.mark.parametrize("conf", ["", "quiet\nignore-mdc-error\n"])
def test_ciphertext_that_is_damaged_or_is_none_shows_no_text(ana, bo, conf):
    long = entity("The gate opens at nine.\n" * 9000)
    ana.gpg("--import", given=bo.public)
    data = bytearray(bo.gpg("-z0", "--trust-model", "always", "-r", ana.fingerprint, "--encrypt", given=long))
    cut, literal = bytes(data[:-30]), bo.gpg("--store", given=TEXT)
    whole, data[-100] = bytes(data), data[-100] ^ 1
    unsealed = bo.gpg("--rfc2440", "--cipher-algo", "AES", "-r", ana.fingerprint, "--encrypt", given=TEXT)
    (ana.home / "gpg.conf").write_text(conf)
    for each in (bytes(data), cut, literal, bo.gpg("--sign", given=TEXT), literal + whole, whole + literal, unsealed):
        parts = entity("Version: 1\n", "application/pgp-encrypted"), _in_base64(each)
        status, text = read(message(multipart("encrypted", *parts)))
        assert (status.encrypted, status.decrypted, status.signature) == (True, False, None)
        assert text == "This message is encrypted."


def _in_base64(data):
    return entity(base64.encodebytes(data), "application/octet-stream", "Content-Transfer-Encoding: base64\n")


@pytest.mark.parametrize("conf", ["", "quiet\n", "log-file /dev/null\n", "logger-fd 1\n"])
def test_a_locked_key_is_told_from_a_missing_one(become, person, conf):
    ana, bo = become("ana@example.org", PASSPHRASE), person("bo@example.com")
    for_her, for_him = (message(bo.encrypted(TEXT, each)) for each in (ana, bo))
    (ana.home / "gpg.conf").write_text(conf)
    ana.lock()
    with pytest.raises(Locked, match="locked, and there is no terminal"):
        open_message(for_her)
    assert read(for_him)[0].problem == "It is not encrypted to any secret key that you have."


def test_mail_for_a_key_of_version_6_says_so(ana):
    modern = pysequoia.Tsk.generate("ana@example.org", profile=pysequoia.Profile.RFC9580).extract_certificate()
    status, _ = read(message(pgp_encrypted(pysequoia.encrypt(TEXT, [modern]))))
    assert "version 6" in status.problem


def test_without_gnupg_mail_reads_as_it_is_and_says_what_is_missing(ana, bo, monkeypatch):
    signed, encrypted = message(bo.signed(TEXT)), message(bo.encrypted(TEXT, ana))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        (first, text), (second, _) = read(signed), read(encrypted)
        assert reply(encrypted).encrypt is None
    assert (first.signature, text, second.decrypted) == (None, "The gate opens at nine.", False)
    assert first.problem == second.problem == "OpenPGP needs GnuPG's gpg, which is not installed."


def test_reading_imports_and_fetches_no_key_whatever_gpg_conf_says(ana, person):
    stranger = person("bo@example.com")
    signature = stranger.gpg("--armor", "--include-key-block", "--detach-sign", given=TEXT)
    (ana.home / "gpg.conf").write_text("auto-key-import\nauto-key-retrieve\nkeyserver hkp://127.0.0.1:9\n")
    assert verdict(message(multipart("signed", TEXT, entity(signature, "application/pgp-signature")))) == "unknown-key"
    assert b"bo@example.com" not in ana.gpg("--list-keys")
    assert not (ana.home / "S.dirmngr").exists()


def test_a_key_that_is_imported_later_changes_the_verdict(ana, person):
    cy = person("bo@example.com")
    raw = message(cy.encrypted(TEXT, ana))
    assert verdict(raw) == "unknown-key"
    ana.learn(cy)
    assert verdict(raw) == "verified"


def test_protected_headers_replace_those_outside_and_alone_say_where_a_reply_goes(ana, bo):
    inner = "From: bo@example.com\nTo: ana@example.org\nCc: cy@example.com\nSubject: The plan\n"
    content = entity("Subject: The plan\n\nAt nine.\n", 'text/plain; hp-legacy-display="1"; hp="cipher"', inner)
    added = "Reply-To: eve@example.net\nCc: eve@example.net\nMail-Followup-To: eve@example.net\n"
    raw = message(bo.encrypted(content, ana), sender="eve@example.net", subject="[...]", headers=added)
    assert (open_message(raw).mail().subject, read(raw)[1]) == ("The plan", "At nine.")
    letter = reply(raw)
    assert (letter.to, letter.cc, letter.subject) == ("bo@example.com", "cy@example.com", "Re: The plan")
    assert (letter.encrypt, letter.scheme, letter.own_key) == (True, "openpgp", ana.fingerprint)


def test_the_older_forms_of_protected_headers_are_read(ana, bo):
    kind, subject = 'text/plain; protected-headers="v1"', "Subject: The plan\n"
    shown = entity(subject, 'text/rfc822-headers; protected-headers="v1"')
    forms = [
        entity("At nine.\n", kind, subject),
        crlf(subject) + multipart('mixed; protected-headers="v1"', shown, entity("At nine.\n")),
        entity(message(entity("At nine.\n"), subject="The plan"), "message/rfc822"),
    ]
    for content in forms:
        raw = message(bo.encrypted(content, ana), subject="...")
        mail = open_message(raw).mail()
        assert (mail.subject, mail.sender[1], read(raw)[1]) == ("The plan", "bo@example.com", "At nine.")
    assert open_message(message(bo.encrypted(entity("Hi", headers=subject), ana))).mail().subject == "Outside"


def test_ciphertext_inside_ordinary_mail_is_shown_only_on_request_and_never_quoted(ana, bo):
    stolen, armour, bait = bo.encrypted(TEXT, ana), bo.armour(b"The gate opens at nine.\n", ana), entity("Hello?\n")
    forms = [
        multipart("mixed", bait, stolen),
        multipart("mixed", entity('<img src="http://example.net/', "text/html"), stolen, entity('">', "text/html")),
        multipart("mixed", bait, entity(message(stolen), "message/rfc822")),
        multipart("mixed", bait, entity("Version: 1\n", "application/pgp-encrypted"), _in_base64(armour)),
        entity(b"Hello?\n\n" + armour + b"\nBye\n"),
        entity(b"<p>Hello?<br>" + armour.replace(b"\n", b"<br>"), "text/html"),
        bo.encrypted(multipart("mixed", bait, stolen), ana),
    ]
    for content in forms:
        raw = message(content)
        assert "nine" not in read(raw)[1]
        forward = answer(raw, ACCOUNT, lambda clear: start.forward(clear, ACCOUNT))
        assert "nine" not in reply(raw).body + forward.body and "BEGIN PGP" not in reply(raw).body
        status, text = read(raw, open_apart)
        assert (status.is_apart, status.signature, text) == (True, None, "The gate opens at nine.")


def test_a_reply_to_inline_pgp_is_encrypted_and_one_to_mail_that_only_holds_some_is_not(ana, bo):
    armour = bo.armour(b"At nine.\n", ana)
    assert reply(message(entity(armour))).encrypt is True
    assert reply(message(entity(b"What is this?\n\n" + armour))).encrypt is None


def test_smime_is_checked_against_the_trusted_roots_and_the_sender(become, authority):
    ana = become("ana@example.org", has_key=False)
    authority.enrol(ana, trust=False)
    signed = authority.signed(TEXT, "bo@example.com")
    assert verdict(message(signed)) == "unconfirmed"
    authority.enrol(ana)
    opaque = authority.signed(TEXT, "bo@example.com", opaque=True)
    authority.issue("old@example.com", days=-1)
    found = [
        (message(signed), "verified"),
        (message(opaque), "verified"),
        (message(authority.encrypted(signed, ana.address)), "verified"),
        (message(authority.encrypted(opaque, ana.address, "-des3")), "verified"),
        (message(authority.encrypted(TEXT, ana.address)), None),
        (message(signed, sender="boss@example.com"), "other-address"),
        (message(authority.signed(TEXT, "old@example.com"), sender="old@example.com"), "expired"),
    ]
    assert [(status.signature, text) for status, text in (read(raw) for raw, _ in found)] == [
        (expected, "The gate opens at nine.") for _, expected in found
    ]
    assert verdict(message(signed.replace(b"nine", b"five"))) == "bad"
    assert verdict(message(flipped(opaque, 0.06))) == "bad"
    assert "AES-GCM" in read(message(authority.encrypted(TEXT, ana.address, "-aes-256-gcm")))[0].problem


def test_damaged_smime_shows_no_text(become, authority):
    authority.enrol(ana := become("ana@example.org", has_key=False))
    long = entity("The gate opens at nine.\n" * 100)
    for content in (long, authority.signed(long, "bo@example.com")):
        whole = authority.encrypted(content, ana.address)
        for place in (0.2, 0.3, 0.5, 0.7, 0.9):
            status, text = read(message(flipped(whole, place)))
            assert (status.decrypted, text) == (False, "This message is encrypted.")


def test_mail_that_hides_its_recipients_asks_for_a_locked_key(become, person):
    ana, bo = become("ana@example.org", PASSPHRASE), person("bo@example.com")
    raw = message(pgp_encrypted(bo.armour(TEXT, ana, options=["--throw-keyids"])))
    ana.lock()
    with pytest.raises(Locked):
        open_message(raw)
    become("cy@example.org", has_key=False)
    assert read(raw)[0].problem == "It is not encrypted to any secret key that you have."


def test_trusting_every_key_verifies_those_that_are_certified_and_no_others(ana, bo, person):
    ana.learn(cy := person("cy@example.com"), confirm=False)
    (ana.home / "gpg.conf").write_text("trust-model always\n")
    raws = [message(each.signed(TEXT), sender=each.address) for each in (bo, cy)]
    assert list(map(verdict, raws)) == ["verified", "unconfirmed"]
    ana.learn(cy)
    assert verdict(raws[1]) == "verified"


def test_a_reply_to_mail_that_was_not_decrypted_is_in_clear_only_for_somebody_with_no_key_at_all(become, person):
    ana, bo = become("ana@elsewhere.example"), person("bo@example.com")
    raws = message(entity(bo.armour(b"At nine.\n", ana))), message(bo.encrypted(TEXT, bo))
    assert [reply(raw).encrypt for raw in raws] == [True, True]
    become("ana@example.org", has_key=False)
    assert [reply(raw).encrypt for raw in raws] == [None, None]


def test_mail_with_a_passphrase_of_its_own_blames_no_key(ana, person):
    armour = person("bo@example.com", "word", has_key=False).gpg("--armor", "--symmetric", given=TEXT)
    with pytest.raises(Locked, match="passphrase of its own"):
        open_message(message(pgp_encrypted(armour)))
