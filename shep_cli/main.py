"""The entry point: runs one command, and turns whatever stops it into a message and an exit code."""

import atexit
import gc
import os
import sys
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    gc.disable()  # Imports make no garbage. Collection resumes when the command starts.
    ended: list[int] = []
    atexit.register(_leave, ended)  # Before any other handler, so that it runs after them all.
    arguments = sys.argv[1:]
    if os.path.basename(sys.argv[0]) == "sendmail":
        arguments.insert(0, "sendmail")
    try:
        ended.append(run(arguments))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(ended[0])


def _leave(ended: list[int]) -> None:
    """Ends the process after a command that has closed and flushed everything. Freeing each module would take 3 ms."""
    if ended:
        os._exit(ended[0])


def run(arguments: list[str]) -> int:
    """Runs `shep ARGUMENTS` in this process, and returns its exit code."""
    # Here, so that they load with the collector off, and a Ctrl-C meanwhile prints no traceback.
    import typer

    from shep_cli import output, registry, session
    from store.errors import Health, ShepError

    output.prepare_streams()
    code: int = Health.FINE
    try:
        with session.started():
            registry.dispatch(arguments)
    except typer.Exit as stop:
        code = stop.exit_code
    except typer.TyperException as mistake:
        context = getattr(mistake, "ctx", None)
        output.error(mistake.format_message() + (f"\nSee `{context.command_path} --help`." if context else ""))
        code = mistake.exit_code
    except ShepError as error:
        output.error(str(error))
        code = error.exit_code
    except BrokenPipeError:
        pass  # The reader has all that it wants, as with `| head`.
    except OSError as error:
        reason = error.strerror or str(error) or type(error).__name__
        output.error(f"{error.filename}: {reason}." if error.filename else f"{reason}.")
        code = Health.FAILED
    except UnicodeEncodeError as error:
        output.error(f"{error.object[:80]!r} is not valid text. Check that the terminal and the locale use UTF-8.")
        code = 2
    except (KeyboardInterrupt, typer.Abort):
        code = INTERRUPTED
    return code if output.finish() else code or Health.FAILED
