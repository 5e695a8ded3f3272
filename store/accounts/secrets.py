"""Gets an account's password or access token from wherever its settings say."""

import hashlib
import shlex
import time
from contextlib import AbstractContextManager

import msgspec

from store.accounts.checks import printable
from store.accounts.commands import MAX_OUTPUT_BYTES, run_on_terminal, run_unattended
from store.accounts.config import find_account
from store.accounts.settings import Config, OAuth, Secret
from store.accounts.vault import Tokens, Vault
from store.errors import LoginRefused
from store.files import locked

EXPIRY_MARGIN_SECONDS = 60  # A token must still be good when the login that uses it arrives.


Credential = str | Tokens


def get_secret(config: Config, name: str, *, interactive: bool = False, refresh: bool = False) -> Secret:
    """The secret to log in with. `interactive` allows a prompt, and `refresh` replaces a token that was refused."""
    account = find_account(config, name)
    if account.password_command:
        return Secret(_run(config, name, "password_command", account.password_command, interactive), bearer=False)
    if account.token_command:
        return Secret(_run(config, name, "token_command", account.token_command, interactive).strip(), bearer=True)
    vault = Vault(config, account.secret_store, interactive)
    if account.oauth:
        return Secret(_access_token(vault, name, account.oauth, refresh), bearer=True)
    if password := vault.get(secret_key(config, name)):
        return Secret(password, bearer=False)
    raise LoginRefused(f"No password is stored for {name}. {_sign_in(name)}")


def get_calendar_password(config: Config, name: str, command: str) -> Secret:
    """For a calendar server that does not take the account's own secret."""
    return Secret(_run(config, name, "caldav.password_command", command, interactive=False), bearer=False)


def store_secret(config: Config, name: str, credential: Credential) -> None:
    """Saves an account's credential without trying it. Hold `secret_lock` to replace tokens."""
    Vault(config, find_account(config, name).secret_store, interactive=True).set(secret_key(config, name), credential)


def secret_key(config: Config, name: str) -> str:
    """What the secret is filed under. Tokens have a key of their own, so they are never sent as a password."""
    account = find_account(config, name)
    # An account that was written by hand has no id; its name alone could be reused for another mailbox.
    owner = account.id or hashlib.sha256(f"{name}\0{account.address}".encode()).hexdigest()[:32]
    return f"{owner}.oauth" if account.oauth else owner


def secret_lock(config: Config, key: str) -> AbstractContextManager[None]:
    """The lock for replacing a secret. A provider may accept each refresh token only once."""
    seconds = config.sync.timeout_seconds + 2 * config.sync.secret_timeout_seconds
    return locked(config.state_dir / "locks" / key, seconds, "Another Shep process is renewing this login. Try again.")


def _sign_in(name: str) -> str:
    return f"Run `shep account login {shlex.quote(name)}`."


def _access_token(vault: Vault, name: str, settings: OAuth, refresh: bool) -> str:
    config = vault.config
    key = secret_key(config, name)

    def read() -> Tokens:
        try:
            return msgspec.json.decode(vault.get(key) or "", type=Tokens)
        except msgspec.DecodeError:
            raise LoginRefused(f"{name} is not signed in. {_sign_in(name)}") from None

    seen = read()
    if not refresh and seen.expires_at - EXPIRY_MARGIN_SECONDS > time.time():
        return seen.access_token
    with secret_lock(config, key):
        current = read()
        if current != seen and current.expires_at > time.time():
            return current.access_token  # Another process renewed it while this one waited.
        from store.accounts.oauth import refresh_tokens  # urllib and http.server are slow to load.

        try:
            renewed = refresh_tokens(settings, current, timeout=config.sync.timeout_seconds)
        except LoginRefused as error:
            raise LoginRefused(f"The sign-in of {name} has ended. {error} {_sign_in(name)}") from None
        vault.set(key, renewed)
        return renewed.access_token


def _run(config: Config, name: str, setting: str, command: str, interactive: bool) -> str:
    # Messages name the setting and never quote the command, which may hold the secret itself.
    what = f"The {setting} of {name}"
    arguments = ["/bin/sh", "-c", command]
    # The same folder under cron as in a shell. It does not exist yet while a first account is being checked.
    folder = next(parent for parent in config.path.parents if parent.is_dir())
    seconds = config.sync.secret_timeout_seconds
    try:
        outcome = run_on_terminal(arguments, folder) if interactive else run_unattended(arguments, folder, seconds)
    except OSError as error:
        raise LoginRefused(f"{what} could not be started: {error.strerror}.") from None
    except UnicodeEncodeError:
        raise LoginRefused(f"{what} has characters that this locale lacks. Use a UTF-8 locale.") from None

    first_line = outcome.output.partition(b"\n")[0].removesuffix(b"\r")
    complaint = outcome.errors.strip().rpartition(b"\n")[2]
    if first_line:
        complaint = complaint.replace(first_line, b"...")
    said = f" ({printable(complaint.decode(errors='replace'))})" if complaint else ""
    prompt_advice = f"If it needs to prompt, unlock it first, or use a terminal. {_sign_in(name)}"

    if len(outcome.output) + len(outcome.errors) > MAX_OUTPUT_BYTES:
        raise LoginRefused(f"{what} printed more than 1 MB. It must print the secret on its first line.")
    if outcome.status is None:
        raise LoginRefused(f"{what} did not finish within {seconds:g} seconds and was stopped{said}. {prompt_advice}")
    if outcome.status == 127:
        raise LoginRefused(f"{what} was not found{said}. Give the program's full path, since cron has a short PATH.")
    if outcome.status != 0:
        advice = "" if interactive else f" It ran without a terminal. {prompt_advice}"
        raise LoginRefused(f"{what} failed with status {outcome.status}{said}.{advice}")
    try:
        secret = first_line.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LoginRefused(f"{what} must print the secret as UTF-8 text.") from None
    if not secret.strip():
        raise LoginRefused(f"{what} printed no secret on its first line{said}.")
    if not is_sendable(secret):
        raise LoginRefused(f"{what} printed control characters. It must print the bare secret, as UTF-8 text.")
    return secret


def is_sendable(secret: str) -> bool:
    """Whether it is free of control characters, which separate the fields of a login."""
    return all(
        character == "\t" or (character >= " " and not "\ud800" <= character <= "\udfff") for character in secret
    )
