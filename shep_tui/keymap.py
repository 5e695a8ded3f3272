"""Which keys run which commands: the defaults, then the preset, then the config's [keys]."""

import re
from collections.abc import Iterator, Mapping

from shep_tui.presets import PRESETS
from shep_tui.registry import BORROWED, TYPING, Command, commands
from store.accounts.settings import Config
from store.errors import BadConfig

Chord = tuple[str, ...]
"""Keys pressed one after another."""
Steps = tuple[str, ...]

SHELL_SIGNS = {"|": "pipe", "!": "shell"}
_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"}
_NAMED = {*_LABELS, "enter", "tab", "space", "backspace", "delete", "insert", "home", "end"}
_ALIASES = {"esc": "escape", "return": "enter", "pgup": "pageup", "pgdn": "pagedown", "del": "delete"}
_SAME_BYTE = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+[": "escape", "ctrl+h": "backspace"}
_MODIFIERS = ("alt", "ctrl", "shift")


class Keymap:
    def __init__(self, config: Config) -> None:
        self.commands = commands()
        self.places: dict[str, dict[Chord, Steps]] = {place: {} for place in BORROWED}
        self._path = config.path
        for each in self.commands.values():
            for place in each.places:
                self.places[place].update({(key,): (each.name,) for key in each.keys if _usable(place, key)})
        self._overlay(PRESETS[config.app.keymap])
        self._overlay(config.keys)
        self.mail = self.places["mail"]
        self._chords: dict[tuple[str, Steps], list[Chord]] = {}
        for place, bound in self.places.items():
            for chord, steps in bound.items():
                self._chords.setdefault((place, steps), []).append(chord)
                for start in (chord[:length] for length in range(1, len(chord)) if chord[:length] in bound):
                    raise self._mistake(
                        " ".join(chord),
                        f'clashes with "{" ".join(start)}", which runs {", ".join(bound[start])} before the next '
                        f'key can be typed. Choose another key, or free it with "{" ".join(start)}" = "none".',
                    )

    def parse(self, step: str) -> tuple[Command | None, str]:
        """The command that a step names, and its argument."""
        step = step.strip()
        name, _, argument = step.partition(" ")
        if step[:1] in SHELL_SIGNS:
            name, argument = SHELL_SIGNS[step[0]], step[1:]
        return self.commands.get(name), argument.strip()

    def binds(self, name: str) -> bool:
        return ("mail", (name,)) in self._chords

    def keys_for(self, name: str, place: str = "") -> list[str]:
        """By default, in the place that the command belongs to."""
        return [label(chord) for chord in self._chords.get((place or self.commands[name].places[0], (name,)), ())]

    def key_for(self, name: str, place: str = "") -> str:
        """For a command with no key, the way to it through the palette."""
        if keys := self.keys_for(name, place):
            return keys[0]
        palette = "".join(self.keys_for("palette", place)[:1])
        return f"{palette}{' ' * (len(palette) > 1)}{name}"

    def continuations(self, start: Chord, place: str = "mail") -> Iterator[tuple[str, str]]:
        for chord, steps in self.places[place].items():
            if len(chord) > len(start) and chord[: len(start)] == start:
                yield label(chord[len(start) :]), ", ".join(steps)

    def macros(self) -> list[tuple[str, Steps]]:
        """Bindings that are more than a command's name."""
        return [
            (label(chord), steps) for chord, steps in self.mail.items() if steps[1:] or steps[0] not in self.commands
        ]

    def _overlay(self, bindings: Mapping[str, str | list[str]]) -> None:
        spelled: dict[Chord, str] = {}
        added: dict[str, dict[Chord, Steps]] = {place: {} for place in self.places}
        for written, value in bindings.items():
            chord = tuple(self._key(written, key) for key in written.split() or [written])
            if chord in spelled:
                raise self._mistake(written, f'clashes with "{spelled[chord]}", which is the same key. Remove one.')
            spelled[chord] = written
            steps = tuple(step.strip() for step in ([value] if isinstance(value, str) else value))
            if steps in ((), ("",), ("none",)):
                for place in self.places.keys() - {"review"}:
                    self.places[place].pop(chord, None)
                continue
            for place in self._places_for(written, chord, steps):
                added[place][chord] = steps
        # The keys laid on last come first, so they are the ones that hints show.
        self.places = {place: {**added[place], **bound, **added[place]} for place, bound in self.places.items()}

    def _places_for(self, written: str, chord: Chord, steps: Steps) -> list[str]:
        named = [self._check(written, step) for step in steps]
        if any("review" in each.places for each in named) and len(steps) + len(chord) > 2:
            raise self._mistake(written, "must be one key and one command, since it answers a review.")
        shared = [place for place in self.places if all(place in each.places for each in named)]
        if not shared:
            raise self._mistake(written, "names commands of different screens, which cannot run one after another.")
        if usable := [place for place in shared if _usable(place, chord[0])]:
            return usable
        raise self._mistake(written, f'is typed as text in the {shared[0]}. Choose a key like "ctrl+e" or "f5".')

    def _check(self, written: str, step: str) -> Command:
        found, argument = self.parse(step)
        if found is None:
            from difflib import get_close_matches

            close = get_close_matches(step.partition(" ")[0], self.commands, n=1)
            advice = f"Did you mean {close[0]}?" if close else "The app's help lists them."
            raise self._mistake(written, f"names {step!r}, which is not a command. {advice}")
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
        if written in self.commands:
            raise self._mistake(written, f'is a command. The key goes on the left, as in "e" = "{written}".')
        raise self._mistake(written, 'is not a key. Write keys like "e", "E", "ctrl+e", "f5", "space" or "g i".')

    def _mistake(self, written: str, text: str) -> BadConfig:
        from store.mail.text import clean_line

        return BadConfig(clean_line(f'{self._path}: in [keys], "{written}" {text}'))


def _usable(place: str, key: str) -> bool:
    return place not in TYPING or (len(key) > 1 and key != "space")


def label(chord: Chord) -> str:
    def one(key: str) -> str:
        if len(key) == 1:
            return key
        return "+".join(_LABELS.get(part, part.capitalize()) for part in key.split("+"))

    return " ".join(map(one, chord))
