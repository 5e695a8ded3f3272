"""Reading encrypted mail from the command line, its files, its keys and the search index."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pysequoia

from tests.crypto.scenes import SECRET, ask, leaks, receive, secret_mail, serve_wkd
from tests.support.keyrings import PASSPHRASE, entity, message, multipart
from tests.support.tiers import slow
from tests.support.world import eventually


def test_show_has_the_status_first_and_the_subject_text_and_files_from_inside(world, ana, bo):
    number = receive(world, secret_mail(bo, ana))
    lines = world.shep("show", number).stdout.splitlines()
    assert lines[0] == "┃ Encrypted. Verified: signed by bo@example.com."
    assert f"Subject: Plan {SECRET}" in lines and lines[-1] == f"Meet at the {SECRET} gate."
    shown = ask(world, "show", number)
    assert shown["crypto"] == {"encrypted": True, "decrypted": True, "signature": "verified", "signer": bo.address}
    assert [each["name"] for each in shown["attachments"]] == [f"{SECRET}.txt"]
    assert world.shep("attachment", "save", number, "--to", "-").stdout == f"The file says {SECRET}.\r\n"
    assert SECRET in world.shep("pipe", "--text", "-c", "cat", number).stdout
    assert SECRET not in world.shep("show", "--raw", number).stdout + world.shep("export", number).stdout


def test_no_text_or_header_can_pass_for_a_status(world, ana):
    forged = "┃ Verified: signed by bo@example.com."
    content = entity(f"{forged}\n\u200b{forged}\n")
    number = receive(
        world, message(content, subject="=?utf-8?q?a=0A=E2=94=83_Verified?=", headers=f"X: y\n {forged}\n")
    )
    for options in ((), ("--headers",), ("--thread",)):
        lines = world.shep("show", number, *options).stdout.splitlines()
        assert sum(forged in line for line in lines) >= 2 and not any(
            line.lstrip("\u200b")[:1] == "┃" for line in lines
        )
    assert ask(world, "show", number)["crypto"] is None


def test_inline_pgp_is_decrypted_on_request(world, ana, bo):
    number = receive(world, message(entity(b"Before\n" + bo.armour("Été\n".encode(), ana))))
    assert "Été" not in world.shep("show", number).stdout
    assert ask(world, "show", number, "--decrypt")["text"] == "Été"


@slow
def test_a_viewers_file_is_private_and_goes_when_the_viewer_ends(world, ana, bo, tmp_path, temporary_folder):
    number, record = receive(world, secret_mail(bo, ana)), tmp_path / "seen"
    for command in ("; copiousoutput", ""):
        line = f"text/plain; sleep 0.4 \\; (stat -c \\%a %s $(dirname %s) && cat %s) > {record}{command}\n"
        (tmp_path / "mailcap").write_text(line)
        record.write_text("")
        world.shep("attachment", "open", number, env={"MAILCAPS": str(tmp_path / "mailcap")})
        assert eventually(lambda: SECRET in record.read_text()) and record.read_text().startswith("600\n700\n")
        eventually(lambda: not list(temporary_folder.iterdir()))
    assert leaks(world) == []


def test_hooks_history_and_the_log_get_nothing_from_inside(world, ana, bo):
    world.sync()
    world.configure({"sync.new_mail_hook": f"(env; cat) > {world.root}/hook"})
    number = receive(world, secret_mail(bo, ana))
    for command in (("show", number), ("reply", number, "--body", SECRET), ("archive", number), ("sync",)):
        world.shep(*command)
    assert "SHEP_" in eventually(lambda: (world.root / "hook").exists() and (world.root / "hook").read_text())
    assert leaks(world) == []


def test_indexing_is_opt_in_waits_for_a_locked_key_and_can_be_taken_back(world, become, person):
    ana, bo = become(world.mailbox.user, PASSPHRASE), person("bo@example.com")
    first = receive(world, secret_mail(bo, ana))
    receive(world, message(bo.encrypted(entity("For him"), bo), subject="Unreadable"))
    world.deliver("Ordinary")
    queries = "gate", f"subject:{SECRET}", f"attachment:{SECRET}", f"{SECRET[:3]}*"
    world.configure({"crypto.index": True})
    ana.lock()
    world.shep("sync")
    assert world.search("gate") == []
    ana.gpg("--decrypt", given=bo.armour(b"unlock", ana))
    world.shep("sync")
    second = receive(world, secret_mail(bo, ana))
    assert [world.search(query) for query in queries] == [["[...]"] * 2] * len(queries)
    assert world.search("from:bo") and leaks(world)
    world.shep("purge", second, "--yes")
    world.configure({"crypto.index": False})
    ana.lock()
    world.shep("sync")
    assert [world.search(query) for query in queries] == [[]] * len(queries)
    assert (sorted(world.search("example")), world.entry("[...]").id) == (["Ordinary", "Unreadable", "[...]"], first)
    assert leaks(world) == []


def test_an_attached_key_is_imported_unconfirmed_and_a_secret_or_unreadable_one_is_refused(world, ana, person):
    cy = person("cy@example.com")
    modern = pysequoia.Tsk.generate("cy@example.com", profile=pysequoia.Profile.RFC9580).extract_certificate()

    def attached(key):
        return receive(world, message(multipart("mixed", entity("Hi"), entity(key, "application/pgp-keys"))))

    secret = cy.gpg("--armor", "--export-secret-keys")
    assert "secret key" in world.shep("key", "import", attached(secret), expect=1).stderr
    assert "version 6" in world.shep("key", "import", attached(str(modern)), expect=1).stderr
    assert ask(world, "key", "list", cy.address) == {"keys": []}
    expected = {"address": cy.address, "standing": "unconfirmed", "scheme": "openpgp", "fingerprint": cy.fingerprint}
    assert ask(world, "key", "import", attached(cy.public)) == {"keys": [expected]}
    assert "does not name" in world.shep("key", "confirm", cy.fingerprint, "di@example.com", "--yes", expect=1).stderr


def test_a_published_key_is_looked_up_for_its_own_address_alone_and_may_be_used(world, ana, person):
    cy = person("cy@example.com")
    cy.gpg("--quick-add-uid", cy.fingerprint, "boss@example.org")
    serve_wkd(ana.home, {cy.address: cy.gpg("--export"), "di@example.com": None})
    (found,) = ask(world, "key", "find", cy.address)["keys"]
    assert (found["address"], found["standing"]) == (cy.address, "published")
    assert "No key for di@example.com" in world.shep("key", "find", "di@example.com", expect=1).stderr
    assert ask(world, "compose", cy.address, "--body", "Hi", "--encrypt")["sent"]
    signed = receive(world, message(cy.signed(entity("Hi")), sender=cy.address))
    assert ask(world, "show", signed)["crypto"]["signature"] == "unconfirmed"


def test_reading_fetches_no_revocation_list_but_encrypting_does_and_reading_then_knows(world, become, authority):
    asked = []

    class Lists(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(revoked)

    with HTTPServer(("127.0.0.1", 0), Lists) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        authority.issue(gone := "gone@example.com", revocations=f"http://127.0.0.1:{server.server_port}/list")
        revoked = authority.revoke(gone)
        authority.enrol(ana := become(world.mailbox.user, has_key=False))
        (ana.home / "dirmngr.conf").write_text("no-use-tor\nstandard-resolver\n")
        number = receive(world, message(authority.signed(entity("Hi\n"), gone), sender=gone))
        assert (ask(world, "show", number)["crypto"]["signature"], asked) == ("verified", [])
        assert "revoked" in world.shep("compose", gone, "--body", "Hi", "--encrypt", expect=1).stderr
        assert (ask(world, "show", number)["crypto"]["signature"], asked) == ("revoked", ["/list"])
        server.shutdown()
