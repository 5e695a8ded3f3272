import os
import select
import subprocess
import sys

import pexpect
import pytest

from store.accounts.config import load
from store.accounts.secrets import get_secret, store_secret
from store.accounts.settings import Secret
from store.accounts.vault import Vault, keyring_available
from store.errors import BadConfig, LoginRefused

PRINT_SECRET = (
    "import sys, pathlib; from store.accounts import config, secrets\n"
    "print('got', secrets.get_secret(config.load(pathlib.Path(sys.argv[1])), 'work', interactive=len(sys.argv) > 2)[0])"
)


def command(text, seconds=30):
    return f"password_command = '''{text} '''\n[sync]\nsecret_timeout_seconds = {seconds}"


def test_the_password_is_the_first_line_with_its_spaces(configure):
    secret = get_secret(configure(command(r"printf ' pâss \r\nuser: ana\n'")), "work")
    assert secret == Secret(" pâss ", bearer=False)
    assert "pâss" not in f"{secret} {secret!r}"


def test_a_token_command_gives_a_bearer_secret(configure):
    assert get_secret(configure('token_command = "echo abc"'), "work") == Secret("abc", bearer=True)


def test_a_command_works_with_only_home_set(configure, path, home):
    configure(command("cat password"))
    (path.parent / "password").write_text("hunter2")
    output = subprocess.check_output([sys.executable, "-c", PRINT_SECRET, path], env={"HOME": str(home)}, cwd="/")
    assert output == b"got hunter2\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("echo hunter2; echo vault sealed: hunter2 >&2; exit 3", "status 3 .vault sealed"),
        ("no-such-program hunter2", "full path"),
        ("true", "printed no secret"),
        ("read answer", "without a terminal"),
        (r"printf 'hunter2\001'", "control characters"),
        (r"printf 'hunter2\377'", "UTF-8"),
        ("yes hunter2", "more than 1 MB"),
    ],
)
def test_a_failing_command_names_the_cause_and_not_the_secret(configure, text, cause):
    with pytest.raises(LoginRefused, match=cause) as caught:
        get_secret(configure(command(text)), "work")
    assert "hunter2" not in str(caught.value)


def test_a_hanging_command_is_killed_with_its_children(configure, path):
    os.mkfifo(path.parent / "alive")
    with open(os.open(path.parent / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        with pytest.raises(LoginRefused, match="did not finish within 1 second"):
            get_secret(configure(command("(echo up; sleep 60) > alive & wait", seconds=1)), "work")
        assert alive.read(3) == b"up\n"
        select.select([alive], [], [], 20)
        assert alive.read(1) == b""  # The end of the pipe: nobody holds it open any more.


def test_an_agent_that_outlives_the_command_does_not_hold_it_up(configure):
    assert get_secret(configure(command("sleep 5 & echo hunter2", seconds=4)), "work").value == "hunter2"


def test_only_an_interactive_command_reaches_the_terminal(configure, path):
    configure(command('printf Passphrase: > /dev/tty && read answer && echo "$answer-unlocked"'))
    with pexpect.spawn(sys.executable, ["-c", PRINT_SECRET, str(path), "interactive"]) as terminal:
        terminal.expect("Passphrase:")
        terminal.sendline("abc")
        terminal.expect("got abc-unlocked")
    output = pexpect.run(f'{sys.executable} -c "{PRINT_SECRET}" {path}')
    assert b"without a terminal" in output and b"Passphrase:" not in output


def test_the_keyring_files_a_password_under_the_account_id(configure, keyring):
    config = configure('id = "abc"')
    assert keyring_available()
    store_secret(config, "work", "hunter2")
    assert (keyring / "shep.abc").read_text() == get_secret(config, "work").value == "hunter2"
    Vault(config, "keyring").delete("abc")
    with pytest.raises(LoginRefused, match="shep account login work"):
        get_secret(config, "work")


@pytest.mark.parametrize(("state", "seconds", "cause"), [("locked", 30, "is locked"), ("hung", 0.5, "did not answer")])
def test_a_locked_or_hanging_keyring_is_a_refused_login(configure, keyring, state, seconds, cause):
    (keyring / state).touch()
    with pytest.raises(LoginRefused, match=cause):
        get_secret(configure(f"[sync]\nsecret_timeout_seconds = {seconds}"), "work")


def test_without_a_keyring_the_alternatives_are_offered_and_none_is_taken(configure, path):
    assert not keyring_available()
    with pytest.raises(LoginRefused, match=r'password_command.*secret_store = "file"'):
        store_secret(configure(), "work", "hunter2")
    assert list(path.parent.iterdir()) == [path]


def test_a_secret_file_is_private(configure, path):
    config = configure('id = "abc"\nsecret_store = "file"')
    store_secret(config, "work", "hunter2")
    file = path.parent / "secrets" / "abc"
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert get_secret(config, "work").value == "hunter2"
    file.chmod(0o644)
    with pytest.raises(LoginRefused, match="chmod 600"):
        get_secret(config, "work")


def test_a_secret_file_never_lands_in_the_data_folder(configure, path):
    configure('secret_store = "file"')
    path.write_text('data_dir = "."\n' + path.read_text())
    with pytest.raises(BadConfig, match="backup of the mail"):
        store_secret(load(path), "work", "hunter2")
