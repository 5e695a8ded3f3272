"""The demo's servers hold well-formed mail, deliver it, take an answer to the invitation, and leave nothing behind."""

import email
import email.policy
import re
import smtplib
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from shep_cli.demo.session import running_demo
from store.accounts.config import load
from tests.cli.driver import Cli
from tests.support.dav.relay import Request, exchange
from tests.support.messages import make_message
from tests.support.other_client import OtherClient


@pytest.fixture(scope="module")
def config():
    with running_demo() as path:
        yield path
    assert not path.parent.exists()


@pytest.fixture(scope="module")
def demo(config):
    account = load(config).accounts["demo"]
    password = subprocess.check_output(account.password_command, shell=True, text=True)
    with OtherClient(account.imap.host, account.imap.port, account.imap.login, password) as client:
        yield account, password, client


def test_the_sample_mail_is_well_formed_and_its_threads_are_whole(demo):
    _, _, client = demo
    folders = client.snapshot()
    raws = [message.raw for messages in folders.values() for message in messages]
    parsed = [email.message_from_bytes(raw, policy=email.policy.default) for raw in raws]
    parts = [part for message in parsed for part in message.walk()]
    assert len(raws) > 250
    assert all(raw.isascii() and raw.count(b"\n") == raw.count(b"\r\n") for raw in raws)
    assert not any(part.defects for part in parts)
    assert {"text/html", "text/calendar", "application/pdf", "image/png"} <= {part.get_content_type() for part in parts}
    assert "Lunch? 🍜" in client.subjects("INBOX")
    assert any("ロビンさん" in part.get_content() for part in parts if part.get_content_type() == "text/plain")
    parents = {message["In-Reply-To"] for message in parsed} - {None}
    assert parents and parents <= {message["Message-ID"] for message in parsed}


def test_mail_to_oneself_arrives_and_special_recipients_are_refused(demo):
    account, password, client = demo
    with smtplib.SMTP(account.smtp.host, account.smtp.port, local_hostname="localhost") as smtp:
        with pytest.raises(smtplib.SMTPAuthenticationError):
            smtp.login(account.address, "wrong")
        smtp.login(account.address, password)
        recipients = [account.address, "refuse@example.org", "later@example.org"]
        refused = smtp.sendmail(account.address, recipients, make_message("Note to self"))
    assert {address: code for address, (code, _) in refused.items()} == {recipients[1]: 550, recipients[2]: 451}
    assert "Note to self" in client.subjects("INBOX")


def test_the_invitation_clashes_with_one_event_and_can_be_answered(config, demo):
    (account, password, client), shep = demo, Cli(config)
    shep("sync")
    invitation = shep.listed("subject:Invitation")["Invitation: Field season planning"]["id"]
    assert re.findall(r"Clashes with: (.*) \(e", shep("show", invitation).out) == ["Call about the radar sensors"]
    assert "Callum Reid" in shep("contacts", "skipper").out
    shep("rsvp", invitation, "yes", "--yes")
    shep("sync")
    assert shep.json("queue", "list")["rows"] == []
    assert client.subjects("Sent").count("Accepted: Field season planning") == 1
    (event,) = shep.json("agenda", "season")["events"]
    assert (event["answer"], event["account"], event["pending"]) == ("yes", "demo", False)

    def status(password, **headers):
        headers["Authorization"] = "Basic " + b64encode(f"{account.address}:{password}".encode()).decode()
        return exchange(urlsplit(account.caldav.url).port, Request("PUT", "/work/standup.ics", headers)).status

    assert status("wrong") == 401
    assert status(password, **{"If-Match": '"old"'}) == status(password, **{"If-None-Match": "*"}) == 412


def test_a_killed_demo_takes_its_servers_and_files_with_it():
    # The servers are made to inherit the output pipe, so reading it to the end waits for their exit.
    script = """if True:
        import functools, os, subprocess
        from shep_cli.demo.session import running_demo
        subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[os.dup(1)])
        with running_demo() as path:
            print(path, flush=True)
            os.kill(os.getpid(), 9)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    config = Path(result.stdout.strip())
    assert (config.name, result.stderr) == ("config.toml", "")
    assert not config.parent.exists()
