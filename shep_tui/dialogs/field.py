"""One line of typed text."""

import re

from rich.cells import cell_len

from shep_tui.draw.cells import Row
from store.mail.text import clean

MAX_CHARACTERS = 2000


class Field:
    def __init__(self, text: str = "", placeholder: str = "") -> None:
        self.text, self.at, self.placeholder = text, len(text), placeholder

    def press(self, key: str, text: str) -> bool:
        """Whether the text changed."""
        before, after = self.text[: self.at], self.text[self.at :]
        match key:
            case "left" | "ctrl+b":
                before, after = before[:-1], before[-1:] + after
            case "right" | "ctrl+f":
                before, after = before + after[:1], after[1:]
            case "home" | "ctrl+a":
                before, after = "", self.text
            case "end" | "ctrl+e":
                before, after = self.text, ""
            case "backspace":
                before = before[:-1]
            case "delete" | "ctrl+d":
                after = after[1:]
            case "ctrl+w":
                before = re.sub(r"\S*\s*$", "", before, count=1)
            case "ctrl+u":
                before = ""
            case "ctrl+k":
                after = ""
            case _:
                before += re.sub(r"[\n\t]+", " ", clean(text).strip("\n"))[: max(0, MAX_CHARACTERS - len(self.text))]
        changed = before + after != self.text
        self.text, self.at = before + after, len(before)
        return changed

    def pieces(self, width: int) -> Row:
        if not self.text:
            return (" ", "caret"), (self.placeholder, "muted")
        before = self.text[max(0, self.at - width) : self.at]
        while before and cell_len(before) > width - 3:
            before = before[1:]
        return (before, ""), (self.text[self.at : self.at + 1] or " ", "caret"), (self.text[self.at + 1 :], "")
