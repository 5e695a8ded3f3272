"""The rules of the layout that import-linter cannot hold."""

import ast
import re
from pathlib import Path

from store.actions.action import kind_named
from store.actions.registry import EVENT_KINDS, MAIL_KINDS
from store.backends.registry import BACKENDS

ROOT = Path(__file__).parent.parent
SOURCE = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for package in ("store", "shep_cli", "shep_tui")
    for path in (ROOT / package).rglob("*.py")
}
RUNS_SQL = re.compile(
    r"\bdb\.(run|run_many|rows|value|column|insert|fetch|first|change|connection|delete_if_any)\b|find_rows\.load\("
    r"|SELECT .* FROM |INSERT INTO |UPDATE \w+ SET |DELETE FROM "
)


def files_with(pattern, under=""):
    return [name for name, text in SOURCE.items() if name.startswith(under) and re.search(pattern, text)]


def test_only_the_disk_package_has_sql():
    assert {name.rpartition("/")[0] for name in files_with(RUNS_SQL)} == {"store/disk"}


def test_the_owner_names_no_protocol():
    assert files_with("(?i)imap|smtp", "store/backends")
    assert files_with("(?i)imap|smtp|gmail|propfind|http", "store/owner") == []


def test_each_kind_is_one_module_with_a_handler_in_each_backend_that_runs_it():
    for name, kind in MAIL_KINDS.items():
        module = name.replace("-", "_")
        assert kind.__module__ == f"store.actions.kinds.{module}"
        backends = {backend for backend in BACKENDS if f"store/backends/{backend}/handlers/{module}.py" in SOURCE}
        assert backends in ({"imap", "local"}, {"smtp"}), name


def test_each_kind_on_events_is_one_module_with_one_handler_for_both_homes_of_events():
    for name in EVENT_KINDS:
        assert kind_named(name).__struct_config__.tag == name
        assert f"store/backends/calendars/handlers/{name.replace('-', '_')}.py" in SOURCE


def test_an_import_inside_a_function_says_why():
    unexplained = []
    for name, text in SOURCE.items():
        lines = text.splitlines()
        for function in ast.walk(ast.parse(text)):
            if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                found = [node.lineno for node in ast.walk(function) if isinstance(node, ast.Import | ast.ImportFrom)]
                if found and not any("# " in line for line in lines[min(found) - 2 : max(found)]):
                    unexplained.append(f"{name}:{found[0]}")
    assert unexplained == []
