import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli import reference
from tests.cli.driver import Cli

HEAVY = {"rich", "textual", "imapclient", "aiosmtplib", "email", "keyring", "asyncio", "ssl", "tomlkit", "wcwidth"}
REPORT_MODULES = """
import sys
from shep_cli.main import run
assert run(sys.argv[1:]) == 0
print(*sys.modules)
"""


@pytest.fixture
def bare(tmp_path):
    return Cli(tmp_path / "config.toml")


def imported(cli, *words):
    done = subprocess.run([sys.executable, "-c", REPORT_MODULES, *words], env=cli.env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_everyday_commands_import_only_their_own_module_and_no_heavy_library(cli):
    [number] = cli.receive("Café plans")
    for words in (["list"], ["count", "plans"], ["mark", "read", str(number)], ["queue", "list"], ["status"]):
        modules = imported(cli, *words)
        assert not modules & HEAVY
        assert len([name for name in modules if name.startswith("shep_cli.commands.")]) == 1
    assert not imported(cli, "sync") & {"rich", "textual", "aiosmtplib", "keyring", "tomlkit"}


def test_the_reference_is_what_the_commands_say_of_themselves():
    assert reference.PAGE.read_text() == reference.page(), "Run `python -m tests.cli.reference`."


def test_every_command_has_help_and_takes_json_and_config(bare):
    for words, _ in reference.commands():
        told = bare(*words, "--help").out
        assert all(part in told for part in (f"Usage: shep {' '.join(words)}", "--json", "--config"))
    assert "sendmail" in bare("--help").out


def test_config_is_taken_before_or_after_the_command(bare):
    for words in (("--config", "/a.toml", "config", "path"), ("config", "path", "--config=/a.toml")):
        assert bare(*words).out == "/a.toml\n"
    assert bare.json("config", "path") == {"path": str(bare.config)}


def test_usage_mistakes_exit_2_and_say_what_to_do(bare):
    assert "Did you mean 'list'" in bare("lst", code=2).err
    assert "cancel" in bare("queue", code=2).err
    for words in ((), ("mailto:bo@example.org",), ("demo",)):
        assert "needs a terminal" in bare(*words, code=2).err
    assert bare("--version").out.startswith("shep 0.")


def test_completion_offers_commands_and_harmless_folder_names(cli):
    cli.server.create("A$(touch pwned)")
    cli("sync")

    def offered(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return cli.process(env=cli.env(_SHEP_COMPLETE="complete_bash", **words)).out.split()

    assert offered("shep queue re") == ["retry", "resume", "resolve"]
    assert offered("shep move --to A") == ["Archive"]
    assert "_SHEP_COMPLETE=complete_bash" in cli("completion", "bash").out


def test_the_demo_serves_a_second_terminal_and_leaves_nothing_behind(bare):
    with bare.start("demo", "--no-app", "--json") as serving:
        try:
            config = Path(json.loads(serving.stdout.readline())["config"])
            assert Cli(config).json("count")["count"] > 20
        finally:
            serving.send_signal(signal.SIGTERM)
        assert serving.wait(30) == 0
    assert not config.parent.exists()
    assert not bare.config.exists()
