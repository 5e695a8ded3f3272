"""Where secrets are stored: the system keyring or, by choice, private files beside the config."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec

from store.accounts.checks import printable
from store.accounts.commands import run_unattended
from store.accounts.settings import Config, SecretStore
from store.errors import BadConfig, LoginRefused
from store.files import failing_as, make_directory, write_whole

UNLOCK_SECONDS = 120  # Time for a person to answer the keyring's own dialogue.
NO_KEYRING = (
    "No system keyring is available here. Use a password command (password_command), or keep the secret "
    'in a private file beside the config (secret_store = "file").'
)


class Tokens(msgspec.Struct, frozen=True):
    """What an OAuth2 sign-in gives."""

    access_token: str
    refresh_token: str | None
    expires_at: float  # Wall-clock time, which keeps running while the machine sleeps.

    def __repr__(self) -> str:
        return "Tokens(<hidden>)"


def keyring_available() -> bool:
    try:
        _ask_keyring("probe", "", "", seconds=10, interactive=False)
    except LoginRefused:
        return False
    return True


def secrets_folder(config: Config) -> Path:
    return config.path.parent / "secrets"


class Vault(NamedTuple):
    config: Config
    kind: SecretStore
    interactive: bool = False

    def get(self, key: str) -> str | None:
        if self.kind == "keyring":
            return self._ask("get", key)
        path = secrets_folder(self.config) / key
        try:
            if path.stat().st_mode & 0o077:
                raise LoginRefused(f"{path} is open to other users. Run `chmod 600` on it.")
            return path.read_bytes().decode().rstrip("\r\n")
        except FileNotFoundError:
            return None
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise LoginRefused(f"Cannot read the secret in {path}: {cause}.") from None

    def set(self, key: str, credential: str | Tokens) -> None:
        value = credential if isinstance(credential, str) else msgspec.json.encode(credential).decode()
        if self.kind == "keyring":
            self._ask("set", key, value)
            return
        folder = secrets_folder(self.config)
        if folder.resolve().is_relative_to(self.config.data_dir.resolve()):
            raise BadConfig(
                f"{self.config.path}: data_dir contains {folder}, so a backup of the mail would hold the secret. "
                "Choose another data_dir, or use a password command."
            )
        with failing_as(LoginRefused, f"Cannot save the secret in {folder}"):
            make_directory(folder)
            if not (folder / ".gitignore").exists():
                write_whole(folder / ".gitignore", b"*\n")  # Config folders are often kept in git.
            write_whole(folder / key, value.encode())

    def delete(self, key: str) -> None:
        """Deleting what is not there succeeds."""
        if self.kind == "keyring":
            self._ask("delete", key)
            return
        path = secrets_folder(self.config) / key
        with failing_as(LoginRefused, f"Cannot delete the secret in {path}"):
            path.unlink(missing_ok=True)

    def _ask(self, action: str, key: str, value: str = "") -> str | None:
        seconds = UNLOCK_SECONDS if self.interactive else self.config.sync.secret_timeout_seconds
        return _ask_keyring(action, key, value, seconds, self.interactive)


def _ask_keyring(action: str, key: str, value: str, seconds: float, interactive: bool) -> str | None:
    request = json.dumps({"action": action, "key": key, "value": value, "interactive": interactive})
    worker = [sys.executable, "-P", str(Path(__file__).with_name("keyring_worker.py"))]
    outcome = run_unattended(worker, Path("/"), seconds, request.encode())
    advice = "Unlock it, or use a password command where nobody is logged in."
    if outcome.status is None:
        raise LoginRefused(f"The system keyring did not answer within {seconds:g} seconds. {advice}")
    try:
        reply: dict[str, str | None] = json.loads(outcome.output)
    except ValueError:
        reply = {"problem": f"its reader ended with status {outcome.status}"}
    match reply.get("problem"):
        case None:
            return reply.get("value")
        case "absent":
            raise LoginRefused(NO_KEYRING)
        case "locked":
            raise LoginRefused(f"The system keyring is locked. {advice}")
        case problem:
            raise LoginRefused(f"The system keyring failed ({printable(problem)}). {advice}")
