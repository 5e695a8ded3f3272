"""A letter in the person's own editor, and getting its text back if Shep dies meanwhile.

Beside the file lies a note of what the text does not show, such as the attachments and the message that it answers.
Shep and the editor hold a lock on the note, so a note that can be locked has been abandoned.
"""

import fcntl
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from textual.app import App

from shep_tui.host import Host
from shep_tui.shell import on_terminal
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose.editing import from_text
from store.mail.compose.letter import Letter
from store.mail.text import clean
from store.producer.drafts import Drafts, StaleDraft
from store.reader.drafts import DraftReader


class Note(msgspec.Struct):
    store: str
    account: str
    answers: int | None
    letter: Letter  # As the editor was given it.
    touched: bool


class Edited:
    def __init__(self, note: IO[bytes]) -> None:
        self._note = note
        self.file = Path(note.name).with_suffix(".eml")
        self.text = self.problem = ""
        self._intact = True

    def read(self) -> None:
        data = self.file.read_bytes()
        try:
            self.text = data.decode()
        except UnicodeDecodeError:
            self.text, self._intact = data.decode(errors="replace"), False
            self.problem = f"The text is not UTF-8. It is kept in {self.file}."

    def forget(self) -> None:
        """Once the text is stored."""
        Path(self._note.name).unlink(missing_ok=True)
        if self._intact:
            self.file.unlink(missing_ok=True)
        self._note.close()


def edit(app: App[object], text: str, note: Note, folder: Path) -> Edited:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"

    def run() -> Edited:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = tempfile.NamedTemporaryFile(dir=folder, prefix="draft-", suffix=".note", delete=False)  # noqa: SIM115
        fcntl.flock(held, fcntl.LOCK_EX)
        held.write(msgspec.msgpack.encode(note))
        held.flush()
        edited = Edited(held)
        edited.file.touch(0o600)
        edited.file.write_bytes(text.encode())
        command = ["/bin/sh", "-c", f'{editor} "$1"', "sh", str(edited.file)]
        if status := subprocess.run(command, check=False, pass_fds=[held.fileno()]).returncode:
            edited.problem = f"The editor ({editor}) ended with status {status}. Check $VISUAL and $EDITOR."
        edited.read()
        return edited

    try:
        return on_terminal(app, run)
    except OSError as error:
        raise ShepError(f"Cannot edit {error.filename or folder}: {error.strerror}.") from None


def recover(host: Host, notes: list[Path]) -> None:
    """Makes drafts of the texts that were abandoned."""
    store = host.store

    def keep(found: tuple[Edited, Note] | None) -> None:
        if found is None:
            return
        edited, note = found

        def kept(changed: bool) -> None:
            edited.forget()
            if changed:
                advice = edited.problem or f"Press {host.key_for('outbox')} to find it."
                host.tell(f"The text that was left in your editor is now a draft. {advice}", seconds=30)

        host.write(lambda: _store(store, note, edited.text), kept)

    for path in notes:
        host.read(lambda path=path: _abandoned(store, path), keep)  # type: ignore[misc]


def _abandoned(store: Store, path: Path) -> tuple[Edited, Note] | None:
    with suppress(FileNotFoundError):
        held = path.open("rb")
        with suppress(BlockingIOError, FileNotFoundError, msgspec.DecodeError):  # In use, or not yet complete.
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            note, edited = msgspec.msgpack.decode(held.read(), type=Note), Edited(held)
            if note.store == str(store.db.path) and note.account in store.config.accounts:
                edited.read()
                return edited, note
        held.close()
    return None


def _store(store: Store, note: Note, text: str) -> bool:
    """Whether there was anything new to store."""
    try:
        letter = from_text(text, note.letter)
    except UsageError:
        letter = msgspec.structs.replace(note.letter, body=clean(text) if text.strip() else note.letter.body)
    reader, drafts = DraftReader(store), Drafts(store, "app")
    own = [reader.get(info.id) for info in reader.list() if info.account == note.account]
    if any(draft.letter == letter for draft in own) or (letter == note.letter and not note.touched):
        return False
    for draft in own:
        if draft.letter == note.letter:
            with suppress(StaleDraft):
                drafts.save(draft.id, draft.revision, letter, False)
                return True
    drafts.create(note.account, letter, note.answers, False)
    return True
