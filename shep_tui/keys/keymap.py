"""Which keys run which commands: the defaults, then the preset, then the config's [keys]."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from shep_tui.keys.presets import PRESETS
from shep_tui.keys.registry import COMMANDS, SCREENS, Command, parse
from store.accounts.settings import Config
from store.errors import BadConfig
from store.mail.text import clean_line

Chord = tuple[str, ...]
"""Keys pressed one after another."""
Bindings = dict[Chord, tuple[str, ...]]
"""The command lines that each chord runs, in order."""

_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"}
_NAMED = {*_LABELS, "enter", "tab", "space", "backspace", "delete", "insert", "home", "end"}
_ALIASES = {"esc": "escape", "return": "enter", "pgup": "pageup", "pgdn": "pagedown", "del": "delete"}
_SAME_BYTE = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+[": "escape", "ctrl+h": "backspace"}
_MODIFIERS = ("alt", "ctrl", "shift")


class Keymap:
    """The bindings of every screen. Making one raises BadConfig for a mistake in [keys]."""

    def __init__(self, config: Config) -> None:
        self.bindings: dict[str, Bindings] = {screen: {} for screen in SCREENS}
        self._path = config.path
        for command in COMMANDS.values():
            for screen in (each for each in command.screens if each != command.keyless_on):
                keys = [key for key in command.keys.split() if _usable(screen, key)]
                self.bindings[screen].update({(key,): (command.name,) for key in keys})
        self._lay_over(PRESETS[config.app.keymap])
        self._lay_over(config.keys)
        self._labels: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for screen, bound in self.bindings.items():
            for chord, lines in bound.items():
                self._labels.setdefault((screen, lines), []).append(label(chord))
                for start in (chord[:length] for length in range(1, len(chord)) if chord[:length] in bound):
                    raise self._mistake(
                        " ".join(chord),
                        f'clashes with "{" ".join(start)}", which runs {", ".join(bound[start])} before the next '
                        f'key can be typed. Choose another key, or free it with "{" ".join(start)}" = "none".',
                    )

    def keys_for(self, name: str, screen: str = "") -> list[str]:
        """The labels of a command's keys, by default on the screen that it belongs to."""
        return self._labels.get((screen or COMMANDS[name].on.partition(" ")[0], (name,)), [])

    def key_for(self, name: str, screen: str = "") -> str:
        """The first of them. For a command with no key, the way to it through the palette."""
        if keys := self.keys_for(name, screen):
            return keys[0]
        palette = "".join(self.keys_for("palette", screen)[:1])
        return f"{palette}{' ' * (len(palette) > 1)}{name}"

    def mail_command(self, key: str) -> str:
        """The first command line that this key alone runs on the mail screen. Empty if it runs none."""
        return self.bindings["mail"].get((key,), ("",))[0]

    def macros(self, screen: str = "mail") -> list[tuple[str, tuple[str, ...]]]:
        """The label and the command lines of each binding that is more than a command's name."""
        bound = self.bindings[screen].items()
        return [(label(chord), lines) for chord, lines in bound if lines[1:] or lines[0] not in COMMANDS]

    def _lay_over(self, settings: Mapping[str, str | list[str]]) -> None:
        spelled: dict[Chord, str] = {}
        added: dict[str, Bindings] = {screen: {} for screen in SCREENS}
        for written, value in settings.items():
            chord = tuple(self._key(written, key) for key in written.split() or [written])
            if chord in spelled:
                raise self._mistake(written, f'clashes with "{spelled[chord]}", which is the same key. Remove one.')
            spelled[chord] = written
            lines = tuple(line.strip() for line in ([value] if isinstance(value, str) else value))
            if lines in ((), ("",), ("none",)):
                for screen in SCREENS.keys() - {"review"}:
                    self.bindings[screen].pop(chord, None)
                continue
            for screen in self._screens_for(written, chord, lines):
                added[screen][chord] = lines
                for length in range(1, len(chord)):  # Or a new default key would stop a config that used to work.
                    self.bindings[screen].pop(chord[:length], None)
        # The keys laid on last come first, so they are the ones that hints show.
        self.bindings = {screen: added[screen] | bound | added[screen] for screen, bound in self.bindings.items()}

    def _screens_for(self, written: str, chord: Chord, lines: tuple[str, ...]) -> list[str]:
        named = [self._command(written, line) for line in lines]
        if any(command.on == "review" for command in named) and len(lines) + len(chord) > 2:
            raise self._mistake(written, "must be one key and one command, since it answers a review.")
        shared = [screen for screen in SCREENS if all(screen in command.screens for command in named)]
        if not shared:
            raise self._mistake(written, "names commands of different screens, which cannot run one after another.")
        if usable := [screen for screen in shared if _usable(screen, chord[0])]:
            return usable
        raise self._mistake(written, f'is typed as text in the {shared[0]}. Choose a key like "ctrl+e" or "f5".')

    def _command(self, written: str, line: str) -> Command:
        found, argument = parse(line)
        if found is None:
            close = get_close_matches(line.partition(" ")[0], COMMANDS, n=1)
            advice = f"Did you mean {close[0]}?" if close else "The app's help lists them."
            raise self._mistake(written, f"names {line!r}, which is not a command. {advice}")
        if argument and not found.argument:
            raise self._mistake(written, f'gives {found.name} an argument. For several commands, write ["one", "two"].')
        return found

    def _key(self, written: str, key: str) -> str:
        if len(key) == 1 and key.isprintable():
            return "space" if key == " " else key
        *modifiers, name = re.split(r"\+(?=.)", key)
        modifiers = sorted({modifier.lower() for modifier in modifiers})
        name = _ALIASES.get(name.lower(), name.lower())
        if modifiers == ["shift"] and len(name) == 1 and name.isalpha():
            return name.upper()
        whole = "+".join([*modifiers, name])
        known = name in _NAMED or re.fullmatch(r"[a-z0-9]|f([1-9]|1[0-2])", name) or whole in _SAME_BYTE
        if known and all(modifier in _MODIFIERS for modifier in modifiers):
            return _SAME_BYTE.get(whole, whole)
        if written in COMMANDS:
            raise self._mistake(written, f'is a command. The key goes on the left, as in "e" = "{written}".')
        raise self._mistake(written, 'is not a key. Write keys like "e", "E", "ctrl+e", "f5", "space" or "g i".')

    def _mistake(self, written: str, text: str) -> BadConfig:
        return BadConfig(clean_line(f'{self._path}: in [keys], "{written}" {text}'))


def _usable(screen: str, key: str) -> bool:
    return not SCREENS[screen].typing or (len(key) > 1 and key != "space")


def label(chord: Chord) -> str:
    """Keys as a person reads them, such as "Ctrl+E"."""

    def one(key: str) -> str:
        if len(key) == 1:
            return key
        return "+".join(_LABELS.get(part, part.capitalize()) for part in key.split("+"))

    return " ".join(map(one, chord))


def continuations(bindings: Bindings, start: Chord) -> Bindings:
    """The bindings that begin with these keys, each under the keys that are still to be typed."""
    longer = {chord: lines for chord, lines in bindings.items() if len(chord) > len(start)}
    return {chord[len(start) :]: lines for chord, lines in longer.items() if chord[: len(start)] == start}
