"""Completing senders, recipients and paths. The `suggest` functions run on the reader thread."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from textual.content import Content
from textual.geometry import Offset

from shep_tui.host import Host
from shep_tui.widgets.inputs import Field, LineList
from store.accounts.settings import Config
from store.disk.store import Store
from store.mail.compose.addresses import address_text, read_mailbox, split_entry
from store.mail.text import clean_line
from store.reader.reader import Reader

MOST_PATHS = 200
_FINISHED_ENTRIES = re.compile(r'(?:(?:"(?:[^"\\]|\\.)*+"|[^",;])*+[,;]\s*+)*+')


class Suggestion(NamedTuple):
    label: str
    value: str  # The whole field, once it is accepted.
    note: str = ""


class Offer(NamedTuple):
    suggestions: list[Suggestion]
    preselect: bool  # False where the text is complete as typed, so that Tab does not turn it into something else.


class Recipients(Field):
    def one_line(self, text: str) -> str:
        return re.sub(r"[,;]?\s*\n\s*", ", ", text)


def suggest_recipients(store: Store, text: str) -> Offer:
    finished = _FINISHED_ENTRIES.match(text)
    done = finished[0] if finished else ""
    typed = text[len(done) :].strip()
    found = Reader(store).contacts(typed.strip('"')) if typed else []
    entries = [clean_line(address_text([contact])) for contact in found]
    return Offer([Suggestion(entry, f"{done}{entry}, ") for entry in entries], read_mailbox(typed) is None)


def senders(config: Config) -> list[Suggestion]:
    found = []
    for name, account in config.accounts.items():
        for entry in (account.address, *account.aliases):
            mailbox = split_entry(entry)
            if mailbox and "*" not in mailbox.address:
                text = clean_line(address_text([(mailbox.name or account.name, mailbox.address)]))
                found.append(Suggestion(text, text, name))
    return found


def suggest_paths(text: str) -> Offer:
    start = text.rpartition("/")[2]
    folder = text.removesuffix(start)
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            names = sorted(
                entry.name + "/" * entry.is_dir()
                for entry in entries
                if entry.name.lower().startswith(start.lower())
                and entry.name.isprintable()
                and (start or not entry.name.startswith("."))
            )
    except (OSError, ValueError):
        names = []
    return Offer([Suggestion(name, folder + name) for name in names[:MOST_PATHS]], bool(start) and start not in names)


class Completions(LineList, can_focus=False):
    """The list that opens beside the field being typed in."""

    DEFAULT_CSS = """
    Completions {
        layer: popup; position: absolute; display: none; height: auto; max-height: 8; padding: 0 1;
        background: $background; border: round $primary;
    }
    """

    def __init__(self, host: Host, settled: Callable[[], None]) -> None:
        super().__init__(markup=False)
        self._host, self._settled = host, settled
        self._field: Field | None = None
        self._suggestions: list[Suggestion] = []
        self._asked: tuple[Field, str] | None = None
        self.searching = False

    def look_up(self, field: Field, suggest: Callable[[str], Offer]) -> None:
        asked = (field, field.value)
        if asked == self._asked:
            return
        self._asked, self.searching = asked, True

        def found(offer: Offer) -> None:
            if self._asked is asked and self.is_attached:
                self.offer(field, offer)
                self._settled()

        self._host.read(
            lambda: suggest(asked[1]) if self._asked is asked else Offer([], False),
            found,
            lambda _: found(Offer([], False)),
        )

    def offer(self, field: Field, offer: Offer) -> None:
        self._field, self._suggestions, self.searching = field, offer.suggestions, False
        self.set_options(Content.assemble(each.label, (f"  {each.note}", "dim")) for each in offer.suggestions)
        self.highlighted = 0 if offer.preselect and offer.suggestions else None
        self.display = bool(offer.suggestions)
        region, height = field.region, min(len(offer.suggestions) + 2, 8)
        below = region.bottom + height <= self.screen.size.height - 1
        self.styles.width = min(region.width + 2, 72)
        self.styles.offset = Offset(max(region.x - 2, 0), region.bottom if below else region.y - height)

    def close(self, field: Field | None = None) -> None:
        """`field` is not looked up again until its text changes."""
        self._asked = (field, field.value) if field else None
        self.searching = self.display = False
        self._suggestions = []

    def accept(self) -> Suggestion | None:
        if not self.display or self._field is None or self.highlighted is None:
            return None
        chosen = self._suggestions[self.highlighted]
        self._field.value = chosen.value
        self._field.cursor_position = len(chosen.value)
        self.close(self._field)
        return chosen
