"""From an empty home to reading mail, against loopback servers."""

import shlex
from types import SimpleNamespace

import pytest

from store.accounts import discovery
from store.accounts.config import load
from store.accounts.providers import Provider
from store.accounts.secrets import get_secret
from store.accounts.settings import Server
from tests.support.messages import make_message
from tests.support.oauth_server import OAuthServer
from tests.support.smtp_server import SmtpServer
from tests.tui.driver import running


@pytest.fixture
def provider(imap_server, private_home):
    with imap_server("pymap").new_user() as mailbox, SmtpServer(user=mailbox.user, password=mailbox.password) as smtp:
        yield SimpleNamespace(mailbox=mailbox, smtp=smtp, path=private_home / ".config/shep/config.toml")


def server_keys(provider):
    """From the address to the choice of how to sign in."""
    mailbox, smtp = provider.mailbox, provider.smtp
    return [
        *(f"+{mailbox.user}", "enter", "+Ana Roux", "enter"),
        *("+127.0.0.1", "tab", f"+{mailbox.port}", "tab", "left", "tab", "tab"),
        *("+127.0.0.1", "tab", f"+{smtp.port}", "tab", "tab", "tab", f"+{smtp.ca_file}", "tab"),
    ]


async def test_a_new_user_gets_from_an_empty_home_past_a_wrong_password_to_reading_mail(provider):
    mailbox = provider.mailbox
    mailbox.client().append("INBOX", make_message("Welcome", body="It works.\n"))
    async with running(provider.path, sync=True) as app:
        await app.until("Add an account")
        await app.do(*server_keys(provider), "tab", "+wrong", "enter", see="Nothing was saved.")
        assert "✗ IMAP" in app.text and "✗ SMTP" in app.text
        assert not provider.path.parent.exists() or list(provider.path.parent.glob("secrets/*")) == []
        assert not provider.path.exists()

        provider.smtp.login_reply = "535 sending is off"
        await app.do("ctrl+u", f"+{mailbox.password}", "enter", see="To receive only")
        assert "✓ IMAP" in app.text and "535" in app.text and mailbox.password not in app.text
        assert not provider.path.exists()

        provider.smtp.login_reply = None
        await app.do("enter", see="Welcome")
        await app.do("enter", see="It works.")
        await app.do("a", see="Archived 1 message")
    config = load(provider.path)
    assert (config.accounts["example"].name, get_secret(config, "example").value) == ("Ana Roux", mailbox.password)
    assert mailbox.password not in provider.path.read_text()


async def test_a_known_provider_is_shown_before_any_secret_is_sent_and_leaving_saves_nothing(
    provider, monkeypatch, snapshot
):
    imap, smtp = Server(host="127.0.0.1", port=1143, security="starttls"), Server(host="127.0.0.1", port=465)
    monkeypatch.setattr(discovery, "PROVIDERS", [Provider("Example", ("example.org",), imap, smtp, "[b]Use a token.")])
    async with running(provider.path) as app:
        await app.until("Add an account")
        await app.do("+ana", "enter", "enter", see="is not a mail address")
        await app.do("up", "+@example.org", "enter", "enter", see="no system keyring")
        await app.settle()
        assert app.text.split("\n") == snapshot
        await app.do("escape", "escape", see=lambda: app.has_quit)
    assert not provider.path.exists()


async def test_an_mbsync_account_is_imported_with_its_command_and_folders(provider, private_home):
    mailbox = provider.mailbox
    (private_home / ".mbsyncrc").write_text(
        f"IMAPStore far\nHost 127.0.0.1\nPort {mailbox.port}\nTLSType None\nUser {mailbox.user}\n"
        f'PassCmd "echo {shlex.quote(mailbox.password)}"\n\nChannel all\nFar :far:\nNear :near:\nPatterns * !Junk\n'
    )
    async with running(provider.path) as app:
        await app.click("Import from mbsync")
        await app.until(".mbsyncrc")
        await app.do("enter", "enter", "enter", see="From mbsync")
        await app.do("enter", see="Connecting for the first sync")
    (account,) = load(provider.path).accounts.values()
    assert (account.password_command, account.exclude_folders) == (f"echo {mailbox.password}", ("Junk",))


@pytest.mark.parametrize("flow", ["browser", "device"])
async def test_oauth2_signs_in_and_checks_both_servers_with_the_token(provider, monkeypatch, flow):
    monkeypatch.setattr("shep_tui.screens.reconnect.open_browser", lambda url: False)
    mailbox = provider.mailbox
    with OAuthServer() as oauth:

        def accept(user, token):
            provider.smtp.valid_tokens = oauth.valid_access_tokens
            return token in oauth.valid_access_tokens and mailbox.password

        mailbox.relay.xoauth2 = accept
        async with running(provider.path) as app:
            await app.until("Add an account")
            await app.type(*server_keys(provider), "left", "tab", "left", "tab", f"+{oauth.client_id}", "tab", "tab")
            await app.type(f"+{oauth.auth_url}", "tab", f"+{oauth.token_url}", "tab", f"+{oauth.device_url}", "tab")
            if flow == "device":
                await app.do("tab", "right", "enter", see=oauth.user_code)
                oauth.answer_device()
            else:
                await app.do("enter", see="in a browser on this machine")
                await app.type("c")
                oauth.visit(app.app.clipboard)
            await app.until("Connecting for the first sync")
        assert get_secret(load(provider.path), "example").value in oauth.valid_access_tokens
    assert provider.smtp.logins == [mailbox.user]
