"""Questions for the person at the terminal, and input from files and pipes."""

import getpass
import sys
from pathlib import Path

import typer

from shep_cli import output, session
from store.errors import ShepError, UsageError
from store.mail.limits import MAX_MESSAGE_BYTES
from store.mail.text import clean_line
from store.terms import Origin


def origin() -> Origin:
    """Who is staging: "terminal" or "script". A plain `shep undo` takes the newest group of its own origin."""
    return Origin.TERMINAL if any(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)) else Origin.SCRIPT


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def need_terminal(advice: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(f"The app needs a terminal. {advice}")


def confirm(question: str, yes: bool) -> None:
    """Asks a question, and raises unless the answer is yes."""
    if yes:
        return
    question = clean_line(question)
    if is_interactive():
        answer = ask(f"{question} [y/N]")
    elif session.current.read_stdin and sys.stdout.isatty() and sys.stderr.isatty():
        with open("/dev/tty", errors="replace") as keyboard:  # The end of a pipeline that a person typed.
            output.prompt(f"{question} [y/N] ")
            answer = keyboard.readline().strip()
    else:
        raise UsageError(f"{question} There is no terminal to ask on: pass --yes to go ahead.")
    if answer.lower() not in ("y", "yes"):
        raise ShepError("Nothing was changed.")


def ask(question: str, default: str = "") -> str:
    output.prompt(f"{question} [{default}] " if default else f"{question} ")
    answer = sys.stdin.readline()
    if not answer:
        output.prompt("\n")
        raise typer.Abort
    return answer.strip() or default


def ask_secret(question: str) -> str:
    try:
        return getpass.getpass(f"{clean_line(question)} ", sys.stderr)
    except EOFError:
        raise typer.Abort from None


def read_bytes(file: Path | None) -> bytes:
    """The content of a file, or of standard input if that is None or -."""
    if file is None or str(file) == "-":
        if sys.stdin.isatty():
            output.note("Reading from the terminal. Ctrl-D ends the input.")
        session.current.read_stdin = True
        data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    else:
        with file.open("rb") as stream:
            data = stream.read(MAX_MESSAGE_BYTES + 1)
    if len(data) > MAX_MESSAGE_BYTES:
        raise UsageError(f"The input is larger than the limit of {MAX_MESSAGE_BYTES // 10**6} MB.")
    return data


def read_text(file: Path | None) -> str:
    data = read_bytes(file)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UsageError(f"{file or 'The input'} is not UTF-8 text. Save it as UTF-8, or convert it with iconv.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
