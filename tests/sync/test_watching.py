import os
import subprocess
import threading
import time
from contextlib import contextmanager

import msgspec
import pytest

from store.accounts.config import load
from store.accounts.secrets import store_secret
from store.actions.flags import SEEN
from store.disk.store import Store
from store.mail.compose.letter import Letter
from store.owner import watch as watching
from store.owner.background import Background
from store.owner.cancel import cancel
from store.producer.staging import Options
from tests.support.oauth_server import OAuthServer
from tests.support.tiers import slow
from tests.support.world import eventually


@contextmanager
def watched(world):
    stop, reports = threading.Event(), []
    thread = threading.Thread(
        target=watching.Watcher(Store(load(world.config_path)), None, reports.append).run, args=(stop,)
    )
    thread.start()
    try:
        eventually(lambda: reports)
        yield reports
    finally:
        stop.set()
        thread.join()


def idling(world, times=1):
    return eventually(lambda: world.relay.commands.count("IDLE") >= times)


@pytest.mark.parametrize("server", ["pymap", "dovecot"])
def test_new_mail_and_staged_rows_need_no_poll_and_cancel_works_meanwhile(make_world, server):
    world = make_world(server)
    world.configure({"sync.poll_seconds": 3600})
    with watched(world) as reports:
        idling(world)
        world.deliver("one")
        eventually(world.subjects)
        world.producer.file_as(world.targets("one"), "archive")
        eventually(lambda: world.on_server("archive"))
        held = world.producer.purge(world.targets("one"), Options(hold=True))

        def quiet():
            before = len(reports)
            time.sleep(0.7)
            return len(reports) == before

        eventually(quiet)
        assert len(cancel(world.store, [f"g{held.group}"])) == 1


def test_the_watcher_starts_afresh_for_an_account_but_not_for_a_theme(world, monkeypatch):
    monkeypatch.setattr(watching, "TICK_SECONDS", 0.02)
    compared, compare = [], watching._syncs_differently
    monkeypatch.setattr(watching, "_syncs_differently", lambda *both: compared.append(compare(*both)) or compared[-1])
    with watched(world) as reports:
        world.configure({"app.theme": "light", "keys.y": "archive"})
        assert eventually(lambda: compared) == [False]
        world.add_account("home", world.new_mailbox())
        eventually(lambda: [report for report in reports if report.account == "home" and not report.error])


def test_a_server_without_idle_is_polled(make_world):
    world = make_world("netease")
    world.configure({"sync.poll_seconds": 1})
    with watched(world):
        world.deliver("one")
        eventually(world.subjects)
    assert "IDLE" not in world.relay.commands


@slow
def test_the_watcher_recovers_from_a_silently_dead_connection_and_from_being_offline(world):
    world.configure({"sync.poll_seconds": 1, "sync.timeout_seconds": 1})
    with watched(world):
        idling(world)
        world.relay.freeze_open()
        world.deliver("one")
        eventually(world.subjects)
        idling(world, world.relay.commands.count("IDLE") + 1)

        world.relay.down = True
        world.producer.mark(world.targets("one"), "read")
        eventually(lambda: world.states() == ["waiting"])
        world.relay.down = False
        eventually(lambda: SEEN in world.server_message("one").flags)


def test_waking_from_suspend_reconnects_without_waiting_for_a_timeout(world, monkeypatch):
    world.configure({"sync.poll_seconds": 3600, "sync.timeout_seconds": 3600})
    monkeypatch.setattr("store.backends.imap.backend.PING_SECONDS", 3600)
    with watched(world) as reports:
        idling(world)
        eventually(lambda: len(reports) > 1)
        world.relay.freeze_open()
        world.deliver("one")
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 600)
        eventually(world.subjects)
        idling(world, 2)


def test_the_apps_child_sends_after_the_app_has_quit_and_then_exits(make_world):
    world = make_world(smtp=True)
    background = Background(world.store.config)
    background.start()
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org"), at=time.time() + 1.5)
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="cy@example.org"), at=time.time() + 3600)
    background.close()
    background.wait(30)
    assert [recipients for _, recipients, _ in world.smtp.delivered] == [["bo@example.org"]]


def test_the_hook_runs_once_a_batch_and_before_the_notification(world, tmp_path):
    calls, notes = tmp_path / "calls", tmp_path / "notes"
    notifier = tmp_path / "notify-send"
    notifier.write_text(f'#!/bin/sh\necho "$@" >> {notes}\n')
    notifier.chmod(0o700)
    shep = " ".join(world.command)
    hook = f'echo "$SHEP_FIRST_DOWNLOAD" $(cat) >> {calls}; {shep} junk --query subject:prize'
    world.configure({"sync.new_mail_hook": hook, "sync.notify": True})
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    world.deliver("old")
    world.shep("sync", env=path)
    assert not notes.exists()

    world.deliver("a prize", "lunch")
    world.shep("sync", env=path)
    world.shep("sync", env=path)
    assert calls.read_text().splitlines() == ["1 1", "0 2 3"]
    assert world.on_server("junk") == ["a prize"]
    assert notes.read_text().splitlines() == ["--app-name=Shep -- Ada Lovelace lunch"]


class TestOAuth:
    @pytest.fixture(autouse=True)
    def signed_in(self, make_world):
        world = self.world = make_world("microsoft", smtp=True)
        with OAuthServer() as self.issuer:
            world.relay.xoauth2 = lambda user, token: (
                (token in self.issuer.valid_access_tokens and world.mailbox.password) or None
            )
            oauth = {key: value for key, value in msgspec.to_builtins(self.issuer.settings()).items() if value}
            account = {"password_command": None, "oauth": oauth, "secret_store": "file"}
            world.configure({f"accounts.work.{key}": value for key, value in account.items()})
            world.deliver("one")
            yield

    def sign_in(self, lifetime=None):
        store_secret(self.world.store.config, "work", self.issuer.issue(lifetime))

    def test_a_token_that_the_server_refuses_is_renewed(self):
        self.sign_in()
        self.issuer.expire()
        self.world.shep("sync")
        assert self.world.subjects() == ["one"]
        assert not [line for line in self.world.relay.commands if line.startswith("LOGIN")]

    def test_processes_that_race_for_a_rotating_refresh_token_all_log_in(self):
        self.sign_in(lifetime=0)
        self.world.smtp.valid_tokens = _Live(self.issuer)
        racing = [
            subprocess.Popen([*self.world.command, *words], env=self.world.environment, stdout=subprocess.DEVNULL)
            for words in (["sync", "--quiet"], ["sync", "--dry-run"], ["sync", "--dry-run"])
        ]
        assert [process.wait() for process in racing] == [0, 0, 0]
        self.issuer.expire()
        self.world.drafts.send_letter(None, Letter(sender=self.world.mailbox.user, to="bo@example.org"))
        self.world.shep("sync")
        assert len(self.world.smtp.delivered) == 1

    def test_the_watcher_listens_again_after_its_token_has_expired(self):
        self.sign_in()
        self.world.configure({"sync.poll_seconds": 1})
        self.world.relay.commands.clear()
        hold = self.world.relay.hold_reply(r"BODY\.PEEK\[\]")
        threading.Thread(target=lambda: (hold.reached.wait(20), self.issuer.expire(), hold.release())).start()
        with watched(self.world):
            assert idling(self.world)

    def test_after_revocation_rows_wait_and_sync_exits_77(self):
        self.sign_in()
        self.world.sync()
        self.world.producer.mark(self.world.targets("one"), "read")
        self.issuer.revoke()
        assert "shep account login" in self.world.shep("sync", "--quiet", expect=77).stderr
        assert self.world.states() == ["waiting"]
        self.sign_in()
        self.world.shep("sync")
        assert SEEN in self.world.server_message("one").flags


class _Live:
    def __init__(self, issuer):
        self._issuer = issuer

    def __contains__(self, token):
        return token in self._issuer.valid_access_tokens


def test_mail_that_cannot_leave_does_not_keep_the_watcher_from_listening(make_world):
    world = make_world(smtp=True)
    world.smtp.refuse["slow@example.org"] = "451 Greylisted"
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="slow@example.org", subject="s", body="b"))
    with watched(world):
        assert idling(world)


def test_a_send_leaves_on_time_while_the_imap_server_asks_for_a_pause(make_world):
    world = make_world("microsoft", smtp=True)
    world.mailbox.provider.throttle_ms = 300_000
    letter = Letter(sender=world.mailbox.user, to="bo@example.org")
    world.drafts.send_letter(None, letter, at=time.time() + 1)
    with watched(world):
        assert eventually(lambda: world.smtp.delivered)
