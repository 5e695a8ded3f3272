import pytest
from msgspec.structs import replace

from store.accounts import editing
from store.accounts.config import load
from store.accounts.manage import add_account, change_login, delete_pending_secrets, remove_account, suggest_name
from store.accounts.secrets import get_secret
from store.accounts.settings import Account, Secret, Server
from store.errors import BadConfig, LoginRefused, TryLater, UsageError
from tests.support.oauth_server import OAuthServer

ANA = Account(address="ana@example.org", imap=Server(host="127.0.0.1"), secret_store="file")


def accepts(password):
    def check(account, secret):
        assert account.imap.port and account.imap.login
        if secret.value != password:
            raise LoginRefused("Wrong password.")

    return check


def files_holding(home, text):
    return [file for file in home.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def fill_the_disk(monkeypatch):
    def fail(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(editing, "write_whole", fail)


@pytest.fixture
def config(path):
    return add_account(path, "work", ANA, "old-secret", accepts("old-secret"))


def test_an_empty_home_gets_a_working_account(home, keyring):
    path = home / "new" / "shep" / "config.toml"
    config = add_account(path, "work", replace(ANA, secret_store="keyring"), "hunter2", accepts("hunter2"))
    assert delete_pending_secrets(config) == []
    assert get_secret(load(path), "work") == Secret("hunter2", bearer=False)
    assert files_holding(home, "hunter2") == [keyring / f"shep.{config.accounts['work'].id}"]


@pytest.mark.parametrize(("command", "password"), [(None, "wrong"), ("echo wrong", None)])
def test_a_wrong_password_saves_nothing(home, command, password):
    with pytest.raises(LoginRefused, match="Wrong password"):
        add_account(home / "new/config.toml", "a", replace(ANA, password_command=command), password, accepts("right"))
    assert list(home.iterdir()) == []


def test_an_add_that_cannot_commit_leaves_no_secret_for_good(path, home, monkeypatch):
    fill_the_disk(monkeypatch)
    with pytest.raises(BadConfig, match="No space"):
        add_account(path, "work", ANA, "hunter2", accepts("hunter2"))
    assert delete_pending_secrets(load(path, missing_ok=True)) == files_holding(home, "hunter2") == []


def test_a_name_taken_during_the_check_is_not_overwritten(path):
    def slow_check(account, secret):
        add_account(path, "work", ANA, "first", accepts("first"))

    with pytest.raises(UsageError, match="already an account"):
        add_account(path, "work", ANA, "second", slow_check)
    assert get_secret(load(path), "work").value == "first"


def test_an_account_id_is_never_reused(config):
    remove_account(config, "work")
    again = add_account(config.path, "work", config.accounts["work"], "new-secret", accepts("new-secret"))
    assert again.accounts["work"].id != config.accounts["work"].id
    assert delete_pending_secrets(again) == []
    assert get_secret(again, "work").value == "new-secret"


def test_a_checked_login_replaces_the_old_one(config, home):
    changed = change_login(config, "work", {"imap.login": "ana"}, "new-secret", accepts("new-secret"))
    assert (changed.accounts["work"].imap.login, changed.accounts["work"].id) == ("ana", config.accounts["work"].id)
    assert get_secret(changed, "work").value == "new-secret" and files_holding(home, "old-secret") == []


@pytest.mark.parametrize("failure", ["refused", "full disk", "no keyring"])
def test_a_failed_change_of_login_leaves_the_old_one_working(config, home, monkeypatch, failure):
    changes = {"imap.login": "ana", "secret_store": "keyring" if failure == "no keyring" else "file"}
    if failure == "full disk":
        fill_the_disk(monkeypatch)
    with pytest.raises((LoginRefused, BadConfig)):
        change_login(config, "work", changes, "new-secret", accepts("x" if failure == "refused" else "new-secret"))
    assert delete_pending_secrets(config) == files_holding(home, "new-secret") == []
    assert load(config.path) == config and get_secret(config, "work").value == "old-secret"


def test_a_new_source_replaces_the_old_one_and_its_secret(config, home):
    with OAuthServer() as server:
        tokens = server.issue()
        config = change_login(config, "work", {"oauth": server.settings()}, tokens, accepts(tokens.access_token))
        assert get_secret(config, "work") == Secret(tokens.access_token, bearer=True)
    assert files_holding(home, "old-secret") == []
    config = change_login(config, "work", {"password_command": "echo abc"}, None, accepts("abc"))
    assert config.accounts["work"].oauth is None and files_holding(home, tokens.refresh_token) == []
    config = change_login(config, "work", {}, "typed", accepts("typed"))
    assert get_secret(config, "work").value == "typed"


def test_a_stored_secret_moves_with_secret_store(config, home, keyring):
    changed = change_login(config, "work", {"secret_store": "keyring"}, None, accepts("old-secret"))
    assert get_secret(changed, "work").value == "old-secret"
    assert [file.parent for file in files_holding(home, "old-secret")] == [keyring]


def test_a_handwritten_account_can_leave_a_keyring_that_is_not_there(configure):
    changed = change_login(configure(), "work", {"secret_store": "file"}, "hunter2", accepts("hunter2"))
    assert changed.accounts["work"].id is None and get_secret(changed, "work").value == "hunter2"
    assert delete_pending_secrets(changed) == []


def test_a_change_of_login_never_brings_a_removed_account_back(config, home):
    with pytest.raises(TryLater, match="changed while"):
        change_login(config, "work", {}, "new-secret", lambda account, secret: remove_account(config, "work"))
    assert load(config.path).accounts == {} and files_holding(home, "new-secret") == []


def test_removal_commits_at_once_and_deleting_the_secret_is_retried(path, home, keyring):
    config = add_account(path, "work", replace(ANA, secret_store="keyring"), "hunter2", accepts("hunter2"))
    (keyring / "locked").touch()
    assert remove_account(config, "work").accounts == {}
    [problem] = delete_pending_secrets(config)
    assert "locked" in problem and load(path).accounts == {}
    (keyring / "locked").unlink()
    assert delete_pending_secrets(config) == files_holding(home, "hunter2") == []


def test_a_removal_that_did_not_commit_keeps_the_secret(config, monkeypatch):
    fill_the_disk(monkeypatch)
    with pytest.raises(BadConfig):
        remove_account(config, "work")
    assert delete_pending_secrets(config) == []
    assert get_secret(config, "work").value == "old-secret"


@pytest.mark.parametrize(
    ("address", "taken", "name"),
    [
        ("ana@Example.org", [], "example"),
        ("ana.roux@gmail.com", ["Gmail"], "gmail-ana-roux"),
        ("ana@gmail.com", ["gmail", "gmail-ana", "gmail-2"], "gmail-3"),
        ("ana@../x", [], "mail"),
    ],
)
def test_a_suggested_name_is_free_and_safe(address, taken, name):
    assert suggest_name(address, taken) == name
