"""Writing a letter in $VISUAL or $EDITOR. The file outlives any failure until its text is in a draft."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import typer
from msgspec.structs import replace

from shep_cli import output, sending, shapes, terminal
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose.editing import from_text, to_text
from store.mail.compose.letter import Letter
from store.producer.decisions import Options
from store.producer.drafts import Drafts, StaleDraft
from store.reader.drafts import Draft


def leftovers(store: Store) -> list[Path]:
    """Files of editors that are still open, or whose terminal went away."""
    return sorted(_folder(store).glob("*.eml"))


def _folder(store: Store) -> Path:
    return store.config.data_dir / "editing"


def tell_saved(draft: Draft) -> None:
    output.result(
        {"draft": shapes.named("d", draft.id), "revision": draft.revision},
        f"Saved as draft d{draft.id}. Go on with `shep draft edit d{draft.id}` or `shep draft send d{draft.id}`.",
    )


def tell_effects(former_account: str, draft: Draft) -> None:
    """What an edit has done besides changing the text."""
    from store.mail.compose.source import what_is_lost

    if draft.account != former_account:
        output.note(f"The draft is now in the account {draft.account}, and will be sent through its server.")
    if lost := what_is_lost(draft.letter):
        output.note(lost)


class Writing:
    """One letter, from its first edit until it is sent, kept or discarded."""

    def __init__(self, store: Store, account: str, start: Letter | Draft, answers: int | None = None) -> None:
        if not terminal.is_interactive():
            raise UsageError("An editor needs a terminal. In a script, give the text on stdin or with --body.")
        self._store = store
        self._drafts = Drafts(store, terminal.origin())
        self._account = account
        self._answers = start.answers if isinstance(start, Draft) else answers
        self._draft = start if isinstance(start, Draft) else None
        self._letter = start.letter if isinstance(start, Draft) else start

    def run(self, options: Options, *, only_draft: bool = False, queue: bool = False, typed: bool = False) -> None:
        """`typed` says that the letter holds the person's own text already."""
        if typed and self._draft is None:
            self._save(self._letter)
        self._edit()
        if self._draft is None:
            raise ShepError("Nothing was written, so nothing was saved or sent.")
        while True:
            choice = "k" if only_draft else self._choose()
            if choice == "k":
                tell_saved(self._draft)
                return
            if choice == "d" and self._discard(self._draft):
                return
            if choice == "s" and self._send(self._draft, options, queue):
                return
            if choice == "e":
                self._edit()

    def _choose(self) -> str:
        letter = self._letter
        recipients = ", ".join(filter(None, (letter.to, letter.cc, letter.bcc)))
        files = f", with {output.counted(len(letter.enclosures), 'attachment')}" if letter.enclosures else ""
        output.note(f"“{letter.subject or '(no subject)'}” to {recipients or 'nobody yet'}{files}")
        try:
            return terminal.ask("[s]end, [e]dit, [k]eep as a draft or [d]iscard?", "k")[:1].lower()
        except (KeyboardInterrupt, typer.Abort):
            return "k"

    def _discard(self, draft: Draft) -> bool:
        if terminal.ask("Discard this text for good? [y/N]").lower() not in ("y", "yes"):
            return False
        self._drafts.discard(draft.id, draft.revision)
        output.result({"discarded": [f"d{draft.id}"]}, "Discarded.")
        return True

    def _send(self, draft: Draft, options: Options, queue: bool) -> bool:
        try:
            when = sending.send_time(options.typed_time)
            staged = self._drafts.send(draft.id, draft.revision, when, options)
        except ShepError as error:
            output.error(str(error))
            return False
        sending.dispatch(self._store, staged, options, wait=queue or when is not None)
        return True

    def _edit(self) -> None:
        before = to_text(self._letter)
        _folder(self._store).mkdir(mode=0o700, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".eml", "shep-", _folder(self._store))
        file = Path(name)
        with open(descriptor, "w", encoding="utf-8") as stream:
            stream.write(before)
        try:
            self._edit_until_readable(file, before)
        except BaseException:
            output.note(f"Your text is in {file}")
            raise
        file.unlink()

    def _edit_until_readable(self, file: Path, before: str) -> None:
        while True:
            if code := _run_editor(file):
                output.error(f"The editor exited with code {code}. $VISUAL or $EDITOR says which one to use.")
            text = terminal.read_text(file)
            if not text.strip() or text.rstrip("\n") == before.rstrip("\n"):
                return
            try:
                letter = from_text(text, self._letter)
            except UsageError as mistake:
                output.error(str(mistake))
                if terminal.ask("Edit it again? [Y/n]").lower() not in ("n", "no"):
                    continue
                # With no recipients, so that the headers now in its text, Bcc included, cannot go out by accident.
                letter = replace(self._letter, to="", cc="", bcc="", body=text)
            self._save(letter)
            return

    def _save(self, letter: Letter) -> None:
        self._letter, saved = letter, None
        if self._draft is not None:
            try:
                saved = self._drafts.save(self._draft.id, self._draft.revision, letter)
            except StaleDraft as stale:
                output.note(f"{stale} Your text is kept as a new draft.")
        self._draft = saved or self._drafts.create(self._account, letter, self._answers)
        tell_effects(self._account, self._draft)
        self._account = self._draft.account


def _run_editor(file: Path) -> int:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Ctrl-C belongs to the editor. A handler, unlike SIG_IGN, is not passed on to it.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(["/bin/sh", "-c", f'trap : INT; {editor} "$1"', "sh", str(file)], stdout=2)
    finally:
        signal.signal(signal.SIGINT, before)
