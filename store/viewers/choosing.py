"""Which program shows a file, a web page or a link, given the mailcap files, the display and the terminal."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from store.viewers import mailcap
from store.viewers.running import Mode, Viewer

TEXT_BROWSERS = ("w3m", "lynx", "elinks", "links")
TEST_SECONDS = 5


def has_display() -> bool:
    if sys.platform == "darwin":
        return "SSH_CONNECTION" not in os.environ
    return any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")))


def desktop_opener() -> str:
    return "open" if sys.platform == "darwin" else "xdg-open"


def for_file(path: Path, media_type: str, parameters: Mapping[str, str], has_terminal: bool) -> Viewer | None:
    """It may rename the file, as the chosen entry asks."""
    entries = mailcap.entries_for(media_type)
    return _first(_File(path, media_type, parameters).viewers(entries, has_terminal), has_terminal)


def for_page(path: Path, has_terminal: bool) -> Viewer | None:
    """A browser for an HTML file in UTF-8. An entry that only turns HTML into text is the last resort."""
    file, entries = _File(path, "text/html", {"charset": "utf-8"}), mailcap.entries_for("text/html")
    viewers = chain(
        _named_browsers(str(path), has_terminal),
        file.viewers([entry for entry in entries if not entry.copious_output], has_terminal),
        file.text_browsers(),
        file.from_entries([entry for entry in entries if entry.copious_output], has_terminal),
    )
    return _first(viewers, has_terminal)


def for_link(url: str, has_terminal: bool) -> Viewer | None:
    """No mailcap entry is used, since a link cannot be made inert for a shell without changing where it leads."""
    return _first(chain(_named_browsers(url, has_terminal), _desktop(url), _text_browsers(url)), has_terminal)


class _File:
    """A file for which viewers are tried one by one. It has the name that the latest of them needs."""

    def __init__(self, path: Path, media_type: str, parameters: Mapping[str, str]) -> None:
        self._path = self._original = path
        self._type, self._parameters = media_type, parameters

    def viewers(self, entries: list[mailcap.Entry], has_terminal: bool) -> Iterator[Viewer]:
        """The desktop's choice comes before the system's entries, which packages add without asking anyone."""
        yield from self.from_entries([entry for entry in entries if entry.is_personal], has_terminal)
        yield from _desktop(self._rename(self._original.name))
        yield from self.from_entries([entry for entry in entries if not entry.is_personal], has_terminal)

    def from_entries(self, entries: list[mailcap.Entry], has_terminal: bool) -> Iterator[Viewer]:
        for entry in entries:
            path = self._rename(entry.file_name(self._original.name))
            if not entry.test or _succeeds(self._shell(entry.test)):
                mode = Mode.OUTPUT if entry.copious_output else _mode(entry.needs_terminal, has_terminal)
                name = os.path.basename(entry.command.split()[0])
                yield Viewer(name, self._shell(entry.command), mode, path, entry.reads_stdin)

    def text_browsers(self) -> Iterator[Viewer]:
        yield from _text_browsers(self._rename(self._original.name))

    def _rename(self, name: str) -> str:
        self._path = self._path.rename(self._path.with_name(name))
        return str(self._path)

    def _shell(self, command: str) -> list[str]:
        return ["/bin/sh", "-c", mailcap.expand(command, self._path, self._type, self._parameters)]


def _first(viewers: Iterable[Viewer], has_terminal: bool) -> Viewer | None:
    return next((viewer for viewer in viewers if has_terminal or viewer.mode != Mode.TERMINAL), None)


def _mode(needs_terminal: bool, has_terminal: bool) -> Mode:
    """With no display, a program can show itself nowhere but on the terminal, whatever its entry says."""
    return Mode.TERMINAL if needs_terminal or (has_terminal and not has_display()) else Mode.BACKGROUND


def _succeeds(arguments: list[str]) -> bool:
    nowhere = subprocess.DEVNULL
    try:
        return not subprocess.call(arguments, stdin=nowhere, stdout=nowhere, stderr=nowhere, timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired:
        return False


def _desktop(target: str) -> Iterator[Viewer]:
    if has_display() and shutil.which(opener := desktop_opener()):
        yield Viewer(opener, [opener, target], Mode.BACKGROUND, target)


def _text_browsers(target: str) -> Iterator[Viewer]:
    return (Viewer(name, [name, target], Mode.TERMINAL, target) for name in TEXT_BROWSERS if shutil.which(name))


def _named_browsers(target: str, has_terminal: bool) -> Iterator[Viewer]:
    """The installed ones among the commands in $BROWSER, which has colons between them."""
    for command in os.environ.get("BROWSER", "").split(":"):
        try:
            words = [command] if shutil.which(command) else shlex.split(command)
        except ValueError:
            continue
        if not words or not shutil.which(words[0]):
            continue
        # A %s in a word with spaces is part of a line for a shell, as in `sh -c "w3m %s"`.
        if any("%s" in word and " " in word for word in words):
            continue
        arguments = [word.replace("%s", target) for word in words] if "%s" in command else [*words, target]
        name = os.path.basename(words[0])
        yield Viewer(name, arguments, _mode(name in TEXT_BROWSERS, has_terminal), target)
