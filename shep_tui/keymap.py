"""Which keys run which commands: the defaults, then the preset, then the config's [keys]."""

import re
from collections.abc import Iterator, Mapping

from shep_tui.presets import PRESETS
from shep_tui.registry import Command, commands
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
        self.mail: dict[Chord, Steps] = {}
        self.review: dict[Chord, Steps] = {}
        self._path = config.path
        for each in self.commands.values():
            (self.review if each.in_review else self.mail).update({(key,): (each.name,) for key in each.keys})
        self._overlay(PRESETS[config.app.keymap])
        self._overlay(config.keys)
        for chord in self.mail:
            for length in range(1, len(chord)):
                if (start := chord[:length]) in self.mail:
                    raise self._mistake(
                        " ".join(chord),
                        f'clashes with "{" ".join(start)}", which runs {", ".join(self.mail[start])} before the next '
                        f'key can be typed. Choose another key, or free it with "{" ".join(start)}" = "none".',
                    )
        self._chords: dict[Steps, list[Chord]] = {}
        for chord, steps in (*self.mail.items(), *self.review.items()):
            self._chords.setdefault(steps, []).append(chord)

    def parse(self, step: str) -> tuple[Command | None, str]:
        """The command that a step names, and its argument."""
        step = step.strip()
        name, _, argument = step.partition(" ")
        if step[:1] in SHELL_SIGNS:
            name, argument = SHELL_SIGNS[step[0]], step[1:]
        return self.commands.get(name), argument.strip()

    def binds(self, name: str) -> bool:
        return (name,) in self._chords

    def keys_for(self, name: str) -> list[str]:
        return [label(chord) for chord in self._chords.get((name,), ())]

    def key_for(self, name: str) -> str:
        """For a command with no key, the way to it through the palette."""
        if keys := self.keys_for(name):
            return keys[0]
        return f"{''.join(self.keys_for('palette')[:1])}{name}"

    def continuations(self, start: Chord) -> Iterator[tuple[str, str]]:
        for chord, steps in self.mail.items():
            if len(chord) > len(start) and chord[: len(start)] == start:
                yield label(chord[len(start) :]), ", ".join(steps)

    def macros(self) -> list[tuple[str, Steps]]:
        """Bindings that are more than a command's name."""
        return [
            (label(chord), steps) for chord, steps in self.mail.items() if steps[1:] or steps[0] not in self.commands
        ]

    def _overlay(self, bindings: Mapping[str, str | list[str]]) -> None:
        spelled: dict[Chord, str] = {}
        added: dict[bool, dict[Chord, Steps]] = {False: {}, True: {}}
        for written, value in bindings.items():
            chord = tuple(self._key(written, key) for key in written.split() or [written])
            if chord in spelled:
                raise self._mistake(written, f'clashes with "{spelled[chord]}", which is the same key. Remove one.')
            spelled[chord] = written
            steps = tuple(step.strip() for step in ([value] if isinstance(value, str) else value))
            if steps in ((), ("",), ("none",)):
                self.mail.pop(chord, None)
                continue
            named = [self._check(written, step) for step in steps]
            in_review = any(each.in_review for each in named)
            if in_review and len(steps) + len(chord) > 2:
                raise self._mistake(written, "must be one key and one command, since it answers a review.")
            added[in_review][chord] = steps
        # The keys laid on last come first, so they are the ones that hints show.
        self.mail = {**added[False], **self.mail, **added[False]}
        self.review = {**added[True], **self.review, **added[True]}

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


def label(chord: Chord) -> str:
    def one(key: str) -> str:
        if len(key) == 1:
            return key
        return "+".join(_LABELS.get(part, part.capitalize()) for part in key.split("+"))

    return " ".join(map(one, chord))
