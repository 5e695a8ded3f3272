"""Mailcap files (RFC 1524), which name a shell command for each media type."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

SYSTEM_FILES = ("/etc/mailcap", "/usr/etc/mailcap", "/usr/local/etc/mailcap")

_FIELD = re.compile(r"((?:[^;\\]|\\.?)*+);?")
_COMMAND_PIECE = re.compile(r"\\[;%\\]|%[st]|%\{[^}]*\}|.")
_NOT_INERT = re.compile(r"^[-+.]|[^\w.+-]")
_MAX_VALUE_CHARACTERS = 240


class Entry(NamedTuple):
    """One line of a mailcap file."""

    types: str  # Such as "image/png" or "image/*".
    command: str
    test: str
    name_template: str
    needs_terminal: bool
    copious_output: bool
    is_personal: bool  # It is not from one of the system's files.

    @property
    def reads_stdin(self) -> bool:
        return "%s" not in _COMMAND_PIECE.findall(self.command)

    def file_name(self, name: str) -> str:
        """What a file of this name has to be called for the command."""
        before, _, after = os.path.basename(self.name_template).partition("%s")
        return before + inert(name).removesuffix(after) + after


def entries_for(media_type: str) -> list[Entry]:
    """The entries that view this type, in the order of the search path. Their tests have not been run."""
    search_path = os.environ.get("MAILCAPS")
    files = ["~/.mailcap", *SYSTEM_FILES] if search_path is None else filter(None, search_path.split(":"))
    return [entry for file in files for entry in _read(file) if fnmatchcase(media_type, entry.types)]


def inert(text: str) -> str:
    """The text with `_` for each character that a shell would act on, or that would make it an option or a path.

    Quoting would not do: an entry may hand its words to a second shell, as `tmux new-window "less %s"` does.
    """
    return _NOT_INERT.sub("_", text[:_MAX_VALUE_CHARACTERS])


def expand(command: str, path: Path, media_type: str, parameters: Mapping[str, str]) -> str:
    """The shell line, with %s, %t and %{name} filled in. The path's name must come from `Entry.file_name`."""
    values = {f"%{{{name}}}": inert(value) for name, value in parameters.items()}
    values |= {"%s": str(path), "%t": "/".join(map(inert, media_type.split("/", 1)))}
    line, quote, is_escaped = [], "", False
    for piece in _COMMAND_PIECE.findall(command):
        if piece.startswith("%") and piece != "%":
            line.append(_quoted(values.get(piece.lower(), ""), quote))
            is_escaped = False
            continue
        character = piece[-1]
        if character in "'\"" and quote in ("", character) and not is_escaped:
            quote = "" if quote else character
        is_escaped = character == "\\" and quote != "'" and not is_escaped
        line.append(character)
    return "".join(line)


def _quoted(value: str, open_quote: str) -> str:
    """One word, even if it is empty or the store's own path has a space."""
    word = shlex.quote(value)
    return word if word == value else open_quote + word + open_quote


def _read(file: str) -> Iterator[Entry]:
    try:
        text = Path(os.path.expanduser(file)).read_text(errors="surrogateescape")
    except OSError:
        return
    uncommented = re.sub(r"(?m)^[ \t]*#.*", "", text)
    for line in uncommented.replace("\\\n", "").split("\n"):
        types, command, *rest = (field.strip() for field in [*_FIELD.findall(line), ""])
        if not types or command in ("", "false"):  # An entry that only prints or edits has `false` for its viewer.
            continue
        pairs = (field.partition("=") for field in rest)
        named = {name.strip().lower(): value.strip() for name, _, value in pairs}
        yield Entry(
            types=types.lower() if "/" in types else f"{types.lower()}/*",
            command=command,
            test=named.get("test", ""),
            name_template=named.get("nametemplate", ""),
            needs_terminal="needsterminal" in named,
            copious_output="copiousoutput" in named,
            is_personal=file not in SYSTEM_FILES,
        )
