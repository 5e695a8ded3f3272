"""Signing and encrypting from the command line, and the drafts of such mail."""

import email
import email.policy
import re

import pytest

from store.accounts.settings import Account
from store.crypto.letters import reopened
from store.crypto.protection import author_of
from store.mail.compose.letter import Letter
from store.mail.compose.payload import unalterable
from tests.crypto.scenes import SECRET, ask, delivered, leaks, receive, secret_mail
from tests.support.keyrings import PASSPHRASE, entity, message
from tests.support.terminal import Terminal
from tests.support.tiers import slow

AWKWARD = "From here on, été \n.\ntabs\t\n-- \nAna\n"
SECRET_TEXT = "-s", f"About {SECRET}", "--body", f"The word is {SECRET}."


def parsed(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


def keys_in(status):
    return len(re.findall("ENC_TO", status))


def test_a_signed_message_is_in_a_form_that_servers_leave_alone_and_verifies(world, ana, bo, tmp_path):
    (tmp_path / "a.eml").write_bytes(message(entity("Déjà vu \n", headers="Content-Transfer-Encoding: 8bit\n")))
    (tmp_path / "b.eml").write_bytes(message(entity("Hi\n"), subject="Grüße"))
    files = "--attach", tmp_path / "a.eml", "--attach", tmp_path / "b.eml"
    world.shep("compose", bo.address, "--bcc", "di@example.com", "-s", "Grüße", "--sign", *files, input=AWKWARD)
    (sent,) = delivered(world)
    assert sent.content.isascii() and not re.search(rb"[ \t]\r\n|\nFrom |di@example", sent.content)
    outer = parsed(sent.content)
    _, content, signature, _ = re.split(
        rb"\r\n--%s(?:--)?\r\n" % re.escape(outer.get_boundary().encode()), sent.content
    )
    (tmp_path / "signature").write_bytes(signature.partition(b"\r\n\r\n")[2])
    status = bo.gpg("--status-fd", "1", "--verify", tmp_path / "signature", "-", given=content).decode()
    assert "TRUST_FULLY" in status
    number = re.search(r"VALIDSIG (?:\S+ ){7}(\d+)", status)[1]
    assert outer.get_param("micalg") == {"8": "pgp-sha256", "10": "pgp-sha512"}[number]
    text, first, _ = parsed(content).get_payload()
    assert text.get_content().replace("\r\n", "\n") == AWKWARD
    assert first.get_content().get_content() == "Déjà vu \r\n"
    assert (outer["Subject"], parsed(content)["Subject"]) == ("Grüße", "Grüße")
    world.sync()
    shown = ask(world, "show", world.entries("sent")[0].id)
    assert shown["crypto"] == {"encrypted": False, "decrypted": False, "signature": "verified", "signer": ana.address}


@pytest.mark.parametrize("text", ["a\rb \r\n", "no end ", "From \r\nFrom x\r\n", "x" * 75 + "From y é\r\n", "\0é\r\n"])
def test_making_a_part_unalterable_keeps_its_content(text):
    raw = b"Content-Type: text/plain; charset=utf-8\r\n\r\n" + text.encode()
    safe = unalterable(raw)
    assert safe.isascii() and not re.search(rb"[ \t]\r\n|\nFrom |\r(?!\n)|\0", safe)
    assert parsed(safe).get_payload(decode=True) == text.encode()


def test_each_blind_recipient_gets_a_copy_that_the_others_cannot_detect(world, ana, bo, person):
    cy, di = person("cy@example.com"), person("di@example.com")
    ana.learn(cy, di)
    blind = "--bcc", cy.address, "--bcc", di.address, "-H", f"Thread-Topic: {SECRET}"
    assert ask(world, "compose", bo.address, *blind, *SECRET_TEXT, "--encrypt")["sent"]
    world.sync()
    assert [each.recipients for each in delivered(world)] == [[bo.address], [cy.address], [di.address]]
    for reader, sent in zip((bo, cy, di), delivered(world), strict=True):
        text, status = reader.decrypt(sent.content)
        assert keys_in(status) == 2 and ("GOODSIG" in status or reader is not bo)
        assert (parsed(sent.content)["Subject"], parsed(text)["Subject"]) == ("[...]", f"About {SECRET}")
        assert "Subject: [...]" in [" ".join(each.split()) for each in parsed(text).get_all("HP-Outer")]
        assert not re.search(rb"(cy|di)@example", sent.content + text)
    assert len({parsed(each.content)["Message-ID"] for each in delivered(world)}) == 1
    (copy,) = world.entries("sent")
    assert f"Bcc: {cy.address}, {di.address}" in world.shep("show", copy.id).stdout
    assert leaks(world) == []


def test_a_blind_copy_leaves_although_the_provider_has_filed_the_first(world, ana, bo, person):
    ana.learn(cy := person("cy@example.com"))
    world.sync()
    world.shep("compose", bo.address, "--bcc", cy.address, *SECRET_TEXT, "--encrypt", "--queue")
    world.smtp.refuse = {cy.address: "450 later"}
    world.sync(expect=None)
    world.server.append(world.roles["sent"], delivered(world)[0].content)
    world.smtp.refuse = {}
    world.shep("sync")
    assert [each.recipients for each in delivered(world)] == [[bo.address], [cy.address]]


def test_a_refused_first_copy_holds_back_the_blind_ones_and_a_refused_blind_one_is_told(world, ana, bo, person):
    ana.learn(cy := person("cy@example.com"))
    command = "compose", bo.address, "--bcc", cy.address, *SECRET_TEXT, "--encrypt"
    world.smtp.refuse = {bo.address: "550 no such user"}
    assert "NOT sent" in world.shep(*command).stderr and delivered(world) == []
    world.smtp.refuse = {cy.address: "550 no such user"}
    assert f"The copy for {cy.address} was NOT sent" in world.shep("draft", "send", "d1").stderr
    assert [each.recipients for each in delivered(world)] == [[bo.address]]


def test_a_recipient_without_a_good_key_stops_the_send(world, ana, bo, person):
    doubted, revoked = person("cy@example.com"), person("di@example.com")
    expired = person("ed@example.com", expires="2020-02-01", made="20200101T000000")
    ana.learn(doubted, expired, confirm=False)
    ana.learn(revoked)
    ana.gpg("--import", given=revoked.revocation())
    everyone = bo.address, "o@example.com", doubted.address, revoked.address, "--bcc", expired.address
    said = world.shep("compose", *everyone, *SECRET_TEXT, "--encrypt", expect=1).stderr
    for words in ("o@example.com has no key", "nobody has confirmed", "was revoked", "has expired", "--no-encrypt"):
        assert words in said
    assert "bo@example.com has" not in said and delivered(world) == world.states() == []
    world.shep("key", "confirm", doubted.fingerprint, doubted.address, "--yes")
    assert ask(world, "compose", doubted.address, *SECRET_TEXT, "--encrypt")["sent"]


def test_an_unconfirmed_key_never_displaces_a_confirmed_one(world, ana, bo, person):
    ana.learn(forged := person(bo.address), confirm=False)
    world.shep("compose", bo.address, *SECRET_TEXT, "--encrypt")
    (sent,) = delivered(world)
    assert (SECRET.encode() in bo.decrypt(sent.content)[0], forged.decrypt(sent.content)[0]) == (True, b"")


def test_a_person_who_trusts_every_key_is_not_asked(world, ana, person):
    ana.learn(cy := person("cy@example.com"), confirm=False)
    (ana.home / "gpg.conf").write_text("trust-model always\n")
    assert ask(world, "compose", cy.address, *SECRET_TEXT, "--encrypt")["sent"]


def test_on_a_terminal_a_missing_key_asks(world, ana, person):
    ana.learn(cy := person("cy@example.com"), confirm=False)
    for to, answers, is_clear in ((cy.address, ["u"], False), ("di@example.com", ["c", "y"], True)):
        with Terminal(*world.command, "compose", to, *SECRET_TEXT, "--encrypt", env=world.environment) as terminal:
            terminal.wait_for("in [c]lear")
            terminal.send(*(f"{each}\r" for each in answers))
            assert terminal.wait_for_exit() == 0
        assert (SECRET.encode() in delivered(world)[-1].content) == is_clear


def test_each_identity_has_its_defaults_and_an_option_overrules_them(world, ana, bo):
    ana.gpg("--quick-add-uid", ana.fingerprint, "club@example.org")
    identities = [{"address": "club@example.org", "encrypt": True}, {"address": "open@example.org", "sign": False}]
    world.configure({"accounts.work.sign": True, "accounts.work.identities": identities})
    cases = [
        ((), "multipart/signed"),
        (("--no-sign",), "text/plain"),
        (("--from", "club@example.org"), "multipart/encrypted"),
        (("--from", "club@example.org", "--no-encrypt"), "multipart/signed"),
        (("--from", "open@example.org"), "text/plain"),
    ]
    for options, _ in cases:
        world.shep("compose", bo.address, "--body", "Hi", *options)
    assert [parsed(each.content).get_content_type() for each in delivered(world)] == [kind for _, kind in cases]
    said = world.shep("compose", bo.address, "--body", "Hi", "--from", "open@example.org", "--sign", expect=1).stderr
    assert "no current OpenPGP key for open@example.org" in said


def test_queued_mail_leaves_undoes_and_redoes_with_no_key_at_all(world, ana, bo, person):
    ana.learn(cy := person("cy@example.com"))
    command = "compose", bo.address, "--bcc", cy.address, *SECRET_TEXT, "--encrypt", "--queue", "--key", "k"
    group = ask(world, *command)["group"]
    keyless = {"GNUPGHOME": str(person("x@example.com", has_key=False).home)}
    assert ask(world, *command, env=keyless)["group"] == group
    world.shep("undo", env=keyless)
    world.shep("sync", env=keyless)
    assert (delivered(world), world.on_server("drafts")) == ([], ["[...]"])
    world.shep("redo", env=keyless)
    world.shep("sync", env=keyless)
    assert [each.recipients for each in delivered(world)] == [[bo.address], [cy.address]]
    assert (world.on_server("drafts"), world.on_server("sent"), leaks(world)) == ([], ["[...]"], [])


@pytest.mark.parametrize(
    "command", [["reply"], ["forward", "--to", "bo@example.com"], ["forward", "--attached", "--to", "bo@example.com"]]
)
def test_an_answer_to_encrypted_mail_is_encrypted_as_a_draft_on_both_devices_and_when_sent(world, ana, bo, command):
    world.shep(command[0], receive(world, secret_mail(bo, ana)), *command[1:], "--body", "Yes.", "--draft")
    world.sync()
    (draft,) = world.server.messages(world.roles["drafts"])
    text, status = ana.decrypt(draft.raw)
    assert (keys_in(status), "GOODSIG" in status, SECRET.encode() in text) == (1, False, True)
    assert SECRET in ask(world, "draft", "show", "d1")["subject"]
    other = world.second_install()
    other.sync()
    other.shep("draft", "send", other.entries("drafts")[0].id)
    text, status = bo.decrypt(delivered(world)[0].content)
    assert b"Yes." in text and b"Meet at the" in text and b"Shep-Draft" not in text and "GOODSIG" in status
    other.sync()
    world.sync()
    assert leaks(world, other.root) == []


def test_a_reply_goes_in_clear_only_if_the_person_says_so(world, ana, bo):
    world.shep("reply", receive(world, secret_mail(bo, ana)), "--body", "Yes.", "--no-encrypt")
    assert parsed(delivered(world)[0].content)["Subject"] == f"Re: Plan {SECRET}"


def test_a_reply_is_kept_for_the_key_that_opened_the_mail_although_that_names_another_address(world, become, person):
    ana, bo = become("ana@elsewhere.example"), person("bo@example.com")
    world.shep("reply", receive(world, secret_mail(bo, ana)), "--body", "Yes.", "--draft")
    assert ask(world, "draft", "show", "d1")["encrypt"] and leaks(world) == []


def test_a_draft_in_clear_that_is_then_encrypted_leaves_no_trace(world, ana, bo):
    world.shep("compose", bo.address, *SECRET_TEXT, "--draft")
    world.sync()
    assert leaks(world)
    world.shep("draft", "send", "d1", "--encrypt", "--at", "in 2h")
    world.shep("undo")
    world.sync()
    assert ask(world, "draft", "show", "d1")["encrypt"]
    assert leaks(world) == []


@slow
def test_a_locked_key_fails_at_once_in_a_script_and_asks_on_a_terminal(world, become, person):
    ana, bo = become(world.mailbox.user, PASSPHRASE), person("bo@example.com")
    ana.learn(bo)
    number = receive(world, secret_mail(bo, ana))
    ana.lock()
    world.shep("compose", bo.address, *SECRET_TEXT, "--encrypt", "--draft")
    commands = ("show", number), ("reply", number, "--body", "Yes."), ("draft", "send", "d1")
    for command in commands:
        assert "locked, and there is no terminal" in world.shep(*command, expect=1).stderr
    for command, expected in zip(commands, ("Meet at the", "Sent", "Sent"), strict=True):
        ana.lock()
        with Terminal(*world.command, *command, env=world.environment) as terminal:
            terminal.wait_for("Passphrase")
            world.shep("mark", "read", number)  # The store is not locked meanwhile.
            terminal.send(PASSPHRASE, "enter")
            terminal.wait_for(expected)
    ana.lock()
    world.shep("compose", bo.address, *SECRET_TEXT, "--encrypt", "--draft")
    world.shep("draft", "discard", ask(world, "draft", "list")["drafts"][0]["id"], "--yes")


def test_smime_is_chosen_by_the_key_and_reads_in_openssl(world, become, authority):
    ana = become(world.mailbox.user, has_key=False)
    authority.enrol(ana, "bo@example.com")
    world.shep("compose", "bo@example.com", "--sign", "-s", "Open", input=AWKWARD)
    world.shep("compose", "bo@example.com", "--encrypt", "--markdown", *SECRET_TEXT)
    signed, encrypted = (each.content for each in delivered(world))
    assert parsed(authority.verify(signed, ana.address)).get_content().replace("\r\n", "\n") == AWKWARD
    inner = parsed(authority.verify(authority.decrypt(encrypted, "bo@example.com"), ana.address))
    assert all(f"Subject: About {SECRET}" in part.get_content() for part in inner.get_payload())
    world.sync()
    for form in ((), ("--html",)):
        shown = ask(world, "show", world.entry("[...]").id, *form)
        assert (shown["subject"], shown["text"]) == (f"About {SECRET}", f"The word is {SECRET}.")
    assert (shown["crypto"]["signature"], leaks(world)) == ("verified", [])
    assert (
        "cy@example.com has no key"
        in world.shep("compose", "cy@example.com", "--encrypt", *SECRET_TEXT, expect=1).stderr
    )


def test_no_editor_opens_for_a_text_that_could_not_be_saved(world, become):
    become(world.mailbox.user, has_key=False)
    environment = world.environment | {"EDITOR": "echo Editing"}
    with Terminal(*world.command, "compose", "bo@example.com", "--encrypt", env=environment) as terminal:
        assert terminal.wait_for_exit() == 1
        assert "You have no current OpenPGP key" in terminal.text and "Editing" not in terminal.text


def test_signed_mail_is_forwarded_as_it_came(world, ana, bo):
    raw = message(bo.signed(entity("Hi\n", 'text/plain; hp="clear"', "From: bo@example.com\nSubject: Inside\n")))
    world.shep("forward", receive(world, raw), "--attached", "--to", bo.address, "--body", "See")
    assert raw in delivered(world)[0].content


def test_of_several_own_keys_the_default_comes_before_the_newest_and_one_kept_offline_comes_last(become, person):
    ana, newer = become("ana@example.org", made="20200101T000000"), person("ana@example.org")
    ana.run("gpg", "--batch", "--import", given=newer.gpg("--export-secret-subkeys"))

    def chosen(key=""):
        author = author_of(Account(address=ana.address, key=key), Letter(sender=ana.address))
        return {author.signing.fingerprint, author.encrypting.fingerprint}

    assert chosen() == {ana.fingerprint}
    ana.run("gpg", "--batch", "--import", given=newer.gpg("--export-secret-keys"))
    assert chosen() == {newer.fingerprint}
    (ana.home / "gpg.conf").write_text(f"default-key 0x{ana.fingerprint[-16:]}\n")
    assert chosen() == {ana.fingerprint}
    subkey = re.search("sub:.*?([0-9A-F]{16})", newer.gpg("--with-colons", "-k").decode())[1]
    assert chosen(f"0x{subkey}!") == {newer.fingerprint}


@pytest.mark.parametrize(
    ("flags", "options", "kind"),
    [
        ("ES", (), "multipart/encrypted"),
        ("S<0xE195900E>", (), "multipart/signed"),
        ("E", ("--no-encrypt",), "text/plain"),
    ],
)
def test_a_message_postponed_in_mutt_is_protected_as_it_was_to_be(world, ana, bo, flags, options, kind):
    draft = message(entity("Hi\n"), sender=ana.address, to=bo.address, headers=f"X-Mutt-PGP: {flags}\n")
    world.shep("draft", "send", receive(world, draft, "drafts"), *options)
    assert [parsed(each.content).get_content_type() for each in delivered(world)] == [kind]


@pytest.mark.parametrize(("mark", "blind"), [('protected-headers="v1"', "cy@example.com"), ('hp="cipher"', "")])
def test_a_draft_keeps_the_bcc_that_is_outside_unless_it_protects_all_its_headers(ana, mark, blind):
    content = entity("Hi\n", f"text/plain; {mark}", f"From: {ana.address}\nTo: bo@example.com\nSubject: Plan\n")
    letter = reopened(message(ana.encrypted(content, ana, sign=False), headers="Bcc: cy@example.com\n"))
    assert (letter.subject, letter.to, letter.bcc) == ("Plan", "bo@example.com", blind)
