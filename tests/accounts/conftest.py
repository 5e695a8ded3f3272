from pathlib import Path

import pytest

from store.accounts.config import load

ACCOUNT = '[accounts.work]\naddress = "ana@example.org"\nimap = { host = "127.0.0.1" }\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home with no keyring, and discovery that asks nobody."""
    for name in ("SHEP_CONFIG", "XDG_CONFIG_HOME", "SHEP_AUTOCONFIG_CA_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("SHEP_AUTOCONFIG_URLS", "")
    monkeypatch.setenv("SHEP_DNS_SERVER", "")
    return tmp_path


@pytest.fixture
def keyring(home, monkeypatch):
    """The folder of a working keyring."""
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.accounts.fake_keyring.FolderKeyring")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    (home / "keyring").mkdir()
    return home / "keyring"


@pytest.fixture
def path(home):
    (home / "settings").mkdir()
    return home / "settings" / "config.toml"


@pytest.fixture
def configure(path):
    """Writes and loads a config with the account `work`, followed by the given lines."""

    def write(lines=""):
        path.write_text(f"{ACCOUNT}{lines}\n")
        return load(path)

    return write
