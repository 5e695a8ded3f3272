"""A letter in the person's own editor, and getting its text back if Shep dies meanwhile.

Beside the app's file lies a *note* of what the text does not show, such as the attachments and what it answers.
Shep and the editor hold a lock on the note, so a note that can be locked has been abandoned.
"""

import fcntl
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from store.disk.store import Store
from store.errors import UsageError
from store.files import make_directory, write_new
from store.mail.compose.editing import from_text
from store.mail.compose.letter import Letter
from store.mail.text import clean
from store.producer.writing import Writing
from store.reader.drafts import DraftReader
from store.reader.editor_files import editor_files
from store.terms import MessageId, Origin


class Note(msgspec.Struct):
    store: str
    account: str
    answers: MessageId | None
    letter: Letter  # As the editor was given it.
    touched: bool  # That letter is worth keeping even if the editor changes nothing.


class EditorFile:
    def __init__(self, path: Path, note: IO[bytes] | None = None) -> None:
        self.path, self._note = path, note
        self.problem = ""  # What a person should hear about the last `edit` or `read`.
        self._is_text = True

    @classmethod
    def create(cls, store: Store, text: str, note: Note | None = None) -> "EditorFile":
        """With no note, a file that is abandoned just stays, and `shep draft list` names it."""
        file = cls(store.config.data_dir / "editing" / f"draft-{os.urandom(6).hex()}.eml")
        with store.db.explained():
            make_directory(file.path.parent)
            write_new(str(file.path), text.encode(), None)
            if note:
                write_new(str(file.path.with_suffix(".note")), b"", None)
                file._note = file.path.with_suffix(".note").open("wb", buffering=0)
                fcntl.flock(file._note, fcntl.LOCK_EX)
                file._note.write(msgspec.msgpack.encode(note))
        return file

    def edit(self) -> None:
        """Runs $VISUAL or $EDITOR on it. Needs the terminal, and the main thread."""
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        # Ctrl-C belongs to the editor. A handler, unlike SIG_IGN, is not passed on to it.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            command = ["/bin/sh", "-c", f'trap : INT; {editor} "$1"', "sh", str(self.path)]
            code = subprocess.call(command, stdout=2, pass_fds=[self._note.fileno()] if self._note else [])
        finally:
            signal.signal(signal.SIGINT, before)
        self.problem = f"The editor ({editor}) exited with code {code}. Check $VISUAL and $EDITOR." if code else ""

    def read(self) -> str:
        data = self.path.read_bytes()
        text = data.decode(errors="replace")
        self._is_text = text.encode() == data
        if not self._is_text:
            self.problem = f"The text is not UTF-8. It is kept in {self.path}."
        return text

    def forget(self) -> None:
        """Once the text is stored."""
        self.path.with_suffix(".note").unlink(missing_ok=True)
        if self._is_text:
            self.path.unlink(missing_ok=True)
        if self._note:
            self._note.close()


def recover(store: Store, origin: Origin) -> list[str]:
    """Makes drafts of the texts that were abandoned. Returns the `problem` of each, which may be empty."""
    problems = []
    for path in editor_files(store, ".note"):
        with suppress(BlockingIOError, FileNotFoundError, msgspec.DecodeError), path.open("rb") as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            note, file = msgspec.msgpack.decode(held.read(), type=Note), EditorFile(path.with_suffix(".eml"), held)
            if not file.path.exists():  # A person has deleted the text.
                file.forget()
            elif note.store == str(store.db.path) and note.account in store.config.accounts:
                if _keep(store, origin, note, file.read()):
                    problems.append(file.problem)
                file.forget()
    return problems


def _keep(store: Store, origin: Origin, note: Note, text: str) -> bool:
    """Returns whether there was anything new to store."""
    try:
        letter = from_text(text, note.letter)
    except UsageError:
        letter = msgspec.structs.replace(note.letter, body=clean(text) if text.strip() else note.letter.body)
    reader = DraftReader(store)
    own = [reader.get(info.id) for info in reader.list(note.account)]
    if any(draft.letter == letter for draft in own) or (letter == note.letter and not note.touched):
        return False
    same = (Writing.of(store, origin, draft) for draft in own if draft.letter == note.letter)
    next(same, Writing(store, origin, note.account, note.letter, note.answers)).save(letter)
    return True
