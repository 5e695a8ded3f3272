"""Getting a secret from a person, and trying it on an account's servers."""

from contextlib import suppress

from shep_cli import output, terminal
from store.accounts import oauth
from store.accounts.settings import Account, OAuth, Secret, Server
from store.accounts.vault import Tokens, keyring_available
from store.attachments import open_link
from store.backends.registry import check_logins
from store.errors import ShepError, UsageError


def describe(server: Server) -> str:
    return f"{server.host}:{server.port} ({server.security}), as {server.login}"


def check_each(account: Account, secret: Secret) -> dict[str, ShepError | None]:
    output.status("Checking the logins")
    outcomes = check_logins(account, secret)
    output.status("")
    return outcomes


def check_servers(account: Account, secret: Secret) -> None:
    """Tells each server's outcome, and raises the first failure."""
    outcomes = check_each(account, secret)
    failures = [error for error in outcomes.values() if error]
    for protocol, error in outcomes.items():
        reason = f": {error}" if error and error is not failures[0] else ""
        output.note(f"{protocol}: {'failed' if error else 'logged in'}{reason}")
    if failures:
        raise type(failures[0])(f"{failures[0]}\nNothing was saved.")


def read_password(from_stdin: bool, login: str) -> str:
    if from_stdin:
        password, _, rest = terminal.read_text(None).partition("\n")
        if rest.strip():
            raise UsageError("--password-stdin takes one line, and was given several.")
        return password
    if not terminal.is_interactive():
        raise UsageError(
            "There is no terminal to ask for the password on. "
            "Pass --password-stdin, --password-command, --token-command or --oauth."
        )
    return terminal.ask_secret(f"Password for {login}:")


def without_keyring(command_too: bool) -> dict[str, str]:
    """Settings that work where there is no keyring, as the person chooses. Empty where there is one."""
    if keyring_available():
        return {}
    if not terminal.is_interactive():
        raise UsageError(
            "No system keyring is available here. Pass `--secret-store file` to keep the secret in a private file "
            "beside the config" + (", or use --password-command." if command_too else ".")
        )
    output.note("No system keyring is available here. Shep can keep the secret, unencrypted, in a private file.")
    if not command_too:
        terminal.confirm("Keep it in a file?", yes=False)
    elif terminal.ask("Use a [f]ile, or a [c]ommand that prints the password?", "f")[:1].lower() != "f":
        return {"password_command": terminal.ask("Command, such as `pass show mail`:")}
    return {"secret_store": "file"}


def sign_in(settings: OAuth, address: str, device: bool) -> Tokens:
    def show_url(url: str) -> None:
        output.note(f"Sign in at this address, in a browser on this machine:\n{url}")
        if terminal.is_interactive():
            with suppress(ShepError):
                open_link(url)

    if device or oauth.endpoints(settings).auth_url is None:
        return oauth.authorize_on_device(settings, lambda url, code: output.note(f"Open {url} and type {code}"))
    return oauth.authorize_in_browser(settings, show_url, login_hint=address)
