"""Signed and encrypted mail, beside ordinary mail."""

import os
from contextlib import ExitStack
from statistics import median
from unittest import mock

from tests.bench import mailboxes
from tests.bench.clients import Shep
from tests.bench.report import expect, within
from tests.support.keyrings import Person, entity, message
from tests.support.smtp_server import SmtpServer
from tests.support.terminal import Terminal

REPEATS = 9
EACH = 20  # Messages of each kind, for the app.
LARGE = 20_000_000


def everything(rig, table):
    with ExitStack() as stack:
        mailbox = mailboxes.build(rig.server, {"INBOX": 200}, rig.seed)
        shep = Shep(rig.directory(), mailbox, stack.enter_context(SmtpServer(user=mailbox.user)))
        ana, bo = stack.enter_context(Person(mailbox.user)), stack.enter_context(Person("bo@example.com"))
        ana.learn(bo)
        stack.enter_context(mock.patch.dict(os.environ, ana.environment))
        kinds = {"plain": lambda text: text, "signed": bo.signed, "encrypted": lambda text: bo.encrypted(text, ana)}
        for kind, seal in kinds.items():
            shep.server.create(kind)
            for number in range(EACH):
                text = entity(f"Text of {kind} {number}.\n" + "A line of the letter.\n" * 100)
                shep.server.append(kind, message(seal(text), subject=f"Letter {number}"), ["\\Seen"])
        shep.run("sync")
        _opening(shep, table)
        _commands(shep, table)
    table.note(f"OpenPGP, Curve25519, an unlocked key. Medians of {EACH - 1} messages in the app, else {REPEATS} runs.")


def _opening(shep, table):
    texts, statuses = {}, {}
    for kind in ("plain", "signed", "encrypted"):
        with Terminal.app(shep.config_path) as terminal:
            terminal.wait_for("Inbox")
            terminal.send("g", kind, "enter")
            terminal.wait_for(f"Letter {EACH - 1}")
            terminal.send("enter")
            for number in reversed(range(EACH - 1)):
                while terminal.read(0.2):
                    pass
                sent = terminal.send("J")
                texts.setdefault(kind, []).append(terminal.wait_for(f"Text of {kind} {number}.") - sent)
                if kind == "signed":
                    statuses.setdefault(kind, []).append(terminal.wait_for("Verified") - sent)
    usual = median(texts["plain"])
    table.add("In the app, to a signed message's text", median(texts["signed"]), "ordinary", usual, within(1.5))
    table.add("To its status", median(statuses["signed"]))
    table.add("To an encrypted message's text and status", median(texts["encrypted"]), "ordinary", usual)


def _commands(shep, table):
    def timed(*arguments):
        return median(shep.run(*arguments).seconds for _ in range(REPEATS))

    ids = {kind: shep.entries(kind)[0].id for kind in ("plain", "signed", "encrypted")}
    for kind in ("signed", "encrypted"):
        expect(shep.ask("show", ids[kind])["crypto"]["signature"], "verified", "The status")
        table.add(f"`shep show`, {kind}", timed("show", ids[kind]), "ordinary", timed("show", ids["plain"]))
    compose = "compose", "bo@example.com", "--body", "Hi", "--queue"
    table.add("`shep compose --encrypt --queue`", timed(*compose, "--encrypt"), "ordinary", timed(*compose))
    (file := shep.root / "large").write_bytes(os.urandom(LARGE))
    large = [shep.run(*compose, "--attach", file, *option).seconds for option in (["--encrypt"], [])]
    table.add("The same with a file of 20 MB, once", large[0], "ordinary", large[1])
