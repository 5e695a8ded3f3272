"""A letter in the person's own editor, and getting its text back if Shep dies meanwhile.

Beside the app's file lies a *note* of what the text does not show, such as the attachments and what it answers.
Shep and the editor hold a lock on the note, so a note that can be locked has been abandoned.

A letter that is to be encrypted is edited in a private folder instead. If that is abandoned, its janitor runs this
module to save the text as an encrypted draft, and then deletes it.
"""

import fcntl
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from store.accounts.config import load
from store.disk.store import Store
from store.errors import UsageError
from store.files import make_directory, write_new
from store.mail.compose.editing import from_text
from store.mail.compose.letter import Letter
from store.mail.compose.payload import HIDDEN_SUBJECT
from store.mail.text import clean
from store.private import PrivateFolder
from store.producer.writing import Writing
from store.reader.drafts import Draft, DraftReader
from store.reader.editor_files import editor_files
from store.terms import DraftId, MessageId, Origin


class Note(msgspec.Struct):
    store: str
    account: str
    answers: MessageId | None
    letter: Letter  # As the editor was given it.
    touched: bool  # That letter is worth keeping even if the editor changes nothing.
    draft: tuple[DraftId, int] | None = None  # Its id and revision, if it is encrypted and so cannot be compared.


class EditorFile:
    def __init__(self, path: Path, note: IO[bytes] | None = None, folder: PrivateFolder | None = None) -> None:
        self.path, self._note, self._folder = path, note, folder
        self.problem = ""  # What a person should hear about the last `edit` or `read`.
        self._is_text = True

    @property
    def is_private(self) -> bool:
        return self._folder is not None

    @classmethod
    def create(cls, writing: Writing, letter: Letter, text: str, touched: bool | None = None) -> "EditorFile":
        """`touched` is the note's. With None, an abandoned file in clear stays for `shep draft list` to name."""
        store, draft = writing.store, writing.draft
        note = Note(str(store.db.path), writing.account, writing.answers, letter, bool(touched))
        with store.db.explained():
            if writing.is_secret(letter):
                writing.require_own_key(letter)
                note.draft = (draft.id, draft.revision) if draft else None
                folder = PrivateFolder([sys.executable, "-P", "-m", __name__, str(store.config.path.absolute())])
                file = cls(folder.path / "draft.eml", folder=folder)
                write_new(str(file.path.with_suffix(".note")), msgspec.msgpack.encode(note), None)
                write_new(str(file.path), text.encode(), None)
                return file
            file = cls(store.config.data_dir / "editing" / f"draft-{os.urandom(6).hex()}.eml")
            make_directory(file.path.parent)
            write_new(str(file.path), text.encode(), None)
            if touched is not None:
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
            held = self._folder.handle if self._folder else self._note
            code = subprocess.call(command, stdout=2, pass_fds=[held.fileno()] if held else [])
        finally:
            signal.signal(signal.SIGINT, before)
        self.problem = f"The editor ({editor}) exited with code {code}. Check $VISUAL and $EDITOR." if code else ""

    def read(self) -> str:
        data = self.path.read_bytes()
        text = data.decode(errors="replace")
        self._is_text = text.encode() == data
        if not self._is_text:
            kept = "Check its accents." if self._folder else f"It is kept in {self.path}."
            self.problem = f"The text is not UTF-8. {kept}"
        return text

    def forget(self) -> None:
        """Once the text is stored."""
        if self._folder:
            return self._folder.remove()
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


def _edited(note: Note, text: str) -> Letter:
    try:
        return from_text(text, note.letter)
    except UsageError:
        return msgspec.structs.replace(note.letter, body=clean(text) if text.strip() else note.letter.body)


def _keep(store: Store, origin: Origin, note: Note, text: str) -> bool:
    """Returns whether there was anything new to store."""
    letter, reader = _edited(note, text), DraftReader(store)
    own = [reader.get(info.id) for info in reader.list(note.account) if info.subject != HIDDEN_SUBJECT]
    if any(draft.letter == letter for draft in own) or (letter == note.letter and not note.touched):
        return False
    same = (Writing.of(store, origin, draft) for draft in own if draft.letter == note.letter)
    next(same, Writing(store, origin, note.account, note.letter, note.answers)).save(letter)
    return True


def _rescue(config: Path, folder: Path) -> None:
    note = msgspec.msgpack.decode((folder / "draft.note").read_bytes(), type=Note)
    letter = msgspec.structs.replace(_edited(note, EditorFile(folder / "draft.eml").read()), encrypt=True)
    if letter != msgspec.structs.replace(note.letter, encrypt=True) or (note.touched and not note.draft):
        writing = Writing(Store(load(config)), Origin.APP, note.account, note.letter, note.answers)
        writing.draft = Draft(note.draft[0], note.account, note.draft[1], note.letter) if note.draft else None
        writing.save(letter)


if __name__ == "__main__":
    _rescue(*map(Path, sys.argv[1:]))
