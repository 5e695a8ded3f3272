"""`shep contacts`."""

from typing import Annotated

from typer import Argument, Exit, Option

from shep_cli import output, session
from store.errors import Health
from store.mail.text import clean_line
from store.reader import address_book
from store.reader.contacts import Contact, known, merged

DEFAULT_LIMIT = 50


def contacts(
    words: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="Parts of a name or an address.")] = None,
    limit: Annotated[
        int, Option(min=0, max=10**9, metavar="N", help="At most N; 0 is all. By default 50.")
    ] = DEFAULT_LIMIT,
    mutt: Annotated[bool, Option("--mutt", help="Print what mutt's query_command reads; exit 1 if none.")] = False,
) -> None:
    """List people to write to, the likeliest first.

    They come from your mail, your CardDAV address books and, if TEXT is given, from compose.contacts_command.
    """
    store, text, most = session.open_store(), " ".join(words or ()), limit + 1 if limit else None
    try:
        listed, problem = address_book.look_up(store.config, text, most), ""
    except address_book.AddressBookFailed as error:
        listed, problem = [], str(error)
    found = merged(known(store, text, most), listed)
    shown = found[: limit or None]
    if output.wants_json():
        output.document({"contacts": [each._asdict() for each in shown]})
    elif mutt:
        return _print_for_mutt(shown, problem)
    else:
        output.table([(each.address, each.name, each.note) for each in shown], "< <40 <", empty="No contacts.")
        if len(found) > len(shown):
            output.note(f"These are the first {limit:,}. --limit 0 lists all.")
    if problem:
        output.error(problem)


def _print_for_mutt(found: list[Contact], problem: str) -> None:
    """A problem goes on the status line, since stderr would spoil mutt's screen."""
    output.lines([problem or (f"{len(found):,} found" if found else "No contacts.")])
    output.styled_lines(("\t".join(map(clean_line, (each.address, each.name, each.note))), "") for each in found)
    if not found:
        raise Exit(Health.FAILED)
