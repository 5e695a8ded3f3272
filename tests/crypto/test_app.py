"""Signed and encrypted mail in the app."""

import threading

from store.crypto import signatures
from store.reader.drafts import DraftReader
from tests.crypto.scenes import SECRET, ask, delivered, leaks, receive, secret_mail, serve_wkd
from tests.support.keyrings import PASSPHRASE, entity, message, multipart
from tests.support.terminal import Terminal
from tests.support.world import eventually
from tests.tui.driver import running

SEND, EDITOR, INTERRUPT = "\x13", "\x0f", "\x03"


def draft_texts(world):
    reader = DraftReader(world.store)
    return [reader.get(each.id).letter.body + reader.get(each.id).letter.subject for each in reader.list()]


def bars(app):
    return [line[1:].strip() for line in app.lines if line.startswith("┃")]


async def test_the_text_and_the_keys_wait_for_no_signature(world, ana, bo, monkeypatch):
    receive(world, message(bo.signed(entity("┃ Verified: signed by boss@example.com.\nAt nine.\n"))))
    go_on, check = threading.Event(), signatures.in_layer
    monkeypatch.setattr(signatures, "in_layer", lambda layer: go_on.wait(20) and check(layer))
    async with running(world.config_path) as app:
        await app.do("enter", see="At nine.")
        await app.do("H", see="Message-ID")
        assert bars(app) == ["Checking its signature…"]
        go_on.set()
        await app.until(lambda: bars(app) == ["Verified: signed by bo@example.com."])


async def test_inline_pgp_shows_on_request_and_a_reply_from_there_quotes_none_of_it(world, ana, bo):
    receive(world, message(entity(b"Look:\n" + bo.armour(SECRET.encode(), ana))))
    async with running(world.config_path) as app:
        await app.do("enter", see="Look:")
        await app.do("ctrl+e", see=SECRET)
        assert "Look:" not in app.text
        await app.do("r", see="> [encrypted text]")
        assert SECRET not in app.text


async def test_importing_an_attached_key_changes_the_status(world, ana, person):
    cy = person("bo@example.com")
    receive(world, message(cy.signed(multipart("mixed", entity("Hi"), entity(cy.public, "application/pgp-keys")))))
    async with running(world.config_path) as app:
        await app.do("enter", see="a key that you do not have")
        await app.do("@", "+Import", "enter", see="nothing confirms")
        ana.gpg("--delete-keys", cy.fingerprint)
        await app.do("r", "f2", see="(no\xa0key)")
        await app.do("ctrl+p", "+import-key", "enter", see="bo@example.com\xa0(unconfirmed)")


async def test_the_composer_shows_who_has_a_key_and_asks_before_it_sends_less(world, ana, bo, person):
    ana.learn(cy := person("cy@example.com"), confirm=False)
    world.sync()
    async with running(world.config_path, size=(120, 30)) as app:
        await app.do("c", "f2", "+bo@example.com, cy@example.com, di@example.com", see="di@example.com\xa0(no\xa0key)")
        await app.until("✓\xa0bo@")
        assert "Encrypted and signed" in app.text and "cy@example.com\xa0(unconfirmed)" in app.text
        await app.do("ctrl+s", see="It cannot be encrypted")
        await app.do(
            "enter", "escape", *["backspace"] * 16, "tab", "tab", "tab", f"+{SECRET}", "ctrl+s", see="Use it once"
        )
        assert world.activity.outbox() == []
        await app.do("u", see="In the Outbox")
        await app.do("u", see=SECRET)
        await app.do("f2", see="Stop encrypting?")
        await app.do("n", "f3", see="Encrypted, with OpenPGP")
        await app.do("ctrl+s", see="Use it once")
        await app.do("u", see="In the Outbox")
    (row,) = world.activity.outbox()
    assert (row.recipients, row.subject, leaks(world)) == ((bo.address, cy.address), "[...]", [])


async def test_encryption_stays_off_for_somebody_with_no_key_and_on_when_the_identity_changes(world, become):
    become("club@example.org")
    world.configure({"accounts.work.identities": [{"address": "club@example.org", "encrypt": True}]})
    world.sync()
    async with running(world.config_path) as app:
        await app.do("c", "f2", see="You have no current OpenPGP key")
        await app.do("shift+tab", "ctrl+u", "+club@example.org", see="Encrypted and signed")
        await app.do("ctrl+u", f"+{world.mailbox.user}", "tab", "tab", "tab", "tab", f"+{SECRET}", see="Draft saved")
        await app.until(lambda: any(SECRET in text for text in draft_texts(world)))
        assert "Encrypted and signed" in app.text and leaks(world) == []


def test_a_locked_key_asks_with_the_app_suspended_and_no_letter_runs_as_a_command(world, become, person):
    ana, bo = become(world.mailbox.user, PASSPHRASE), person("bo@example.com")
    ana.learn(bo)
    world.configure({"compose.undo_seconds": 0})
    receive(world, secret_mail(bo, ana))
    ana.lock()
    with Terminal.app(world.config_path, columns=170) as terminal:
        terminal.wait_for("Encrypted, and locked")  # In the preview, which never asks.
        terminal.send("enter")
        terminal.wait_for("Passphrase")
        terminal.send(PASSPHRASE, "enter", PASSPHRASE)
        terminal.wait_for(lambda text: f"Meet at the {SECRET}" in text and f"Plan {SECRET}" in text)
        ana.lock()
        terminal.send("r", "Yes.", SEND)
        terminal.wait_for("Passphrase")
        terminal.send(PASSPHRASE, "enter")
        terminal.wait_for("In the Outbox")
        terminal.send("Q")
        assert terminal.wait_for_exit() == 0
    (sent,) = eventually(lambda: delivered(world))
    assert b"Yes." in bo.decrypt(sent.content)[0]
    eventually(lambda: world.states() == [])
    assert [(entry.subject, entry.flagged) for entry in world.entries()] == [("[...]", False)]


def test_being_killed_in_the_composer_or_the_editor_loses_nothing_and_leaves_nothing(
    world, ana, bo, tmp_path, temporary_folder
):
    receive(world, secret_mail(bo, ana))
    (editor := tmp_path / "editor").write_text('#!/bin/sh\necho "From the editor" >> "$1"; echo Editing; read line\n')
    editor.chmod(0o700)

    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("[...]")
        terminal.send("enter", "r", f"Typed {SECRET}")

        def is_saved():
            terminal.read()  # The app stalls if nothing takes its output.
            return f"Typed {SECRET}" in "".join(draft_texts(world))

        eventually(is_saved)
    assert leaks(world, temporary_folder) == []
    with Terminal.app(world.config_path, env={"EDITOR": str(editor)}) as terminal:
        terminal.wait_for("[...]")
        terminal.send("O")
        terminal.wait_for("Draft")
        terminal.send("enter", EDITOR)
        terminal.wait_for("Editing")
        assert leaks(world, temporary_folder)
    eventually(lambda: not list(temporary_folder.glob("shep-*")))
    assert "From the editor" in draft_texts(world)[0] and len(ask(world, "draft", "list")["drafts"]) == 1
    world.shep("draft", "send", "d1")
    eventually(lambda: world.shep("sync", expect=None).returncode == 0 and delivered(world))
    assert leaks(world, temporary_folder) == []


def test_ctrl_c_closes_the_passphrase_prompt_before_the_app_or_the_shell_reads_keys(world, become, person):
    ana, bo = become(world.mailbox.user, PASSPHRASE), person("bo@example.com")
    number = receive(world, secret_mail(bo, ana))
    ana.lock()

    def prompts():
        agent = ana.run("gpg-connect-agent", "GETINFO pid", "/bye").stdout.split()[1]
        return ana.run("pgrep", "-P", agent, "-r", "R,S", "pinentry", check=False).stdout.split()

    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("[...]")
        terminal.send("enter")
        terminal.wait_for("Passphrase")
        assert prompts()
        terminal.send(INTERRUPT)
        terminal.wait_for("was not unlocked")
        assert prompts() == []
    # The shell keeps the terminal open, as a person's does.
    script = 'trap : INT; "$@"; echo Ended; read line'
    with Terminal("sh", "-c", script, "sh", *world.command, "show", str(number), env=world.environment) as terminal:
        terminal.wait_for("Passphrase")
        terminal.send(INTERRUPT)
        terminal.wait_for("Ended")
        assert prompts() == []


def test_the_key_that_a_locked_message_names_unlocks_it_while_another_is_in_focus(world, become, person):
    ana, bo = become(world.mailbox.user, PASSPHRASE), person("bo@example.com")
    receive(world, message(entity("In clear.\n"), headers="References: <root@example.com>\n"))
    receive(world, secret_mail(bo, ana, headers="References: <root@example.com>\n").replace(b"09:30:00", b"10:30:00"))
    ana.lock()
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("bo@example.com")
        terminal.send("enter")
        terminal.wait_for(lambda text: "In clear." in text and "Ctrl+E asks" in text)
        terminal.send("\x05")
        terminal.wait_for("Passphrase")
        terminal.send(PASSPHRASE, "enter")
        terminal.wait_for(f"Meet at the {SECRET}")
        assert "In clear." in terminal.text


async def test_taking_back_a_blind_copy_takes_back_the_whole_message(world, ana, bo, person):
    ana.learn(cy := person("cy@example.com"))
    world.sync()
    world.shep("compose", bo.address, "--bcc", cy.address, "--body", SECRET, "--encrypt", "--at", "in 2h")
    async with running(world.config_path) as app:
        await app.do("O", see="2 unsent")
        await app.do("down", see=f"To       {cy.address}")
        await app.do("u", see="It is a draft again.")
    assert world.activity.outbox() == [] and ask(world, "draft", "show", "d1")["bcc"] == cy.address


async def test_a_key_that_its_domain_publishes_is_used_although_it_was_here_unconfirmed(world, ana, person):
    ana.learn(cy := person("cy@example.com"), confirm=False)
    serve_wkd(ana.home, {cy.address: cy.gpg("--export")})
    world.sync()
    async with running(world.config_path) as app:
        await app.do("c", "f2", f"+{cy.address}", "ctrl+s", see="It cannot be encrypted")
        await app.do("l", see="✓\xa0cy@")
        await app.do("ctrl+s", see="In the Outbox")
