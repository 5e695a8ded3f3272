"""Reconnect, for each reason that an account can be stuck."""

from store.accounts.secrets import get_secret, store_secret
from tests.support.oauth_server import OAuthServer
from tests.support.terminal import Terminal
from tests.tui.driver import running


async def test_a_stored_password_is_replaced_only_by_one_that_works(world):
    world.configure({"accounts.work.password_command": None, "accounts.work.secret_store": "file"})
    store_secret(world.store.config, "work", "expired")
    world.deliver("Meanwhile")
    world.sync(expect=77)
    async with running(world.config_path, sync=True) as app:
        await app.do("A", see="Logged out")
        await app.do("ctrl+l", see="Type the password")
        await app.do("+wrong", "enter", see=lambda: "Checking" not in app.text and "refused" in app.text.split("•")[-1])
        assert get_secret(world.store.config, "work").value == "expired"
        await app.do(f"+{world.mailbox.password}", "enter", see="✓ Synced")
        assert "Reconnect" not in app.hints
    assert world.subjects() == ["Meanwhile"]


async def test_an_ended_oauth2_sign_in_is_renewed(world):
    with OAuthServer() as oauth:
        world.relay.xoauth2 = lambda user, token: token in oauth.valid_access_tokens and world.mailbox.password
        world.configure({"accounts.work.password_command": None, "accounts.work.oauth": oauth.settings()})
        world.sync(expect=77)
        async with running(world.config_path, sync=True) as app:
            await app.do("A", "ctrl+l", see="no system keyring")
            await app.do("enter", "d", see=oauth.user_code)
            oauth.answer_device()
            await app.until("✓ Synced")
        world.reopen()
        assert get_secret(world.store.config, "work").value in oauth.valid_access_tokens


async def test_a_changed_host_waits_until_it_is_confirmed(world):
    world.sync()
    world.configure({"accounts.work.imap.host": "localhost"})
    world.sync(expect=78)
    async with running(world.config_path, sync=True) as app:
        await app.do("A", "ctrl+l", see="Is this the same mailbox?")
        await app.close("n", gone="Is this the same mailbox?")
        assert world.store.unconfirmed_change("work")
        await app.do("ctrl+l", see="Is this the same mailbox?")
        await app.do("y", see="✓ Synced")
    assert world.store.unconfirmed_change("work") is None


def test_a_command_that_prompts_gets_the_terminal_and_its_secret_reaches_the_sync(world):
    world.configure({"accounts.work.password_command": "printf 'Passphrase: ' >/dev/tty && head -n 1 /dev/tty"})
    world.deliver("Unlocked")
    with Terminal.app(world.config_path) as terminal:
        terminal.wait_for("Reconnect")
        terminal.send("\x0c")
        terminal.wait_for("Passphrase:")
        terminal.send(world.mailbox.password, "enter")
        terminal.wait_for("Unlocked")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
