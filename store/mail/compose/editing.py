"""A letter as a text file for $EDITOR: header lines, an empty line, the body."""

import re

from msgspec.structs import replace

from store.errors import UsageError
from store.mail.compose.letter import TYPED_FIELDS, Enclosure, Letter, attach_file

_HEADERS = (*TYPED_FIELDS, "attach", "attached")
_KNOWN = "From, To, Cc, Bcc, Subject and Attach"


def to_text(letter: Letter) -> str:
    """The text to edit. `Attach:` takes a path, and deleting an `Attached:` line drops that file."""
    lines = [f"{header.title()}: {_line(getattr(letter, name))}" for header, name in TYPED_FIELDS.items()]
    lines += (f"Attached: {label}" for label in _labelled(letter))
    return "\n".join([*lines, "Attach: ", "", letter.body])


def from_text(text: str, base: Letter) -> Letter:
    """The letter after an edit. `base`, which was given to `to_text`, supplies what the text does not show."""
    headers, body = _split(text)
    values: dict[str, list[str]] = {name: [] for name in TYPED_FIELDS.values()}
    held = _labelled(base)
    enclosures = []
    for number, header, value in headers:
        if header in TYPED_FIELDS:
            values[TYPED_FIELDS[header]] += [value] if value else []
            if header in ("from", "subject") and len(values[TYPED_FIELDS[header]]) > 1:
                raise UsageError(f"line {number}: a second {header.title()}; keep one")
        elif header == "attached" and value in held:
            enclosures.append(held[value])
        elif header == "attached" and value:
            raise UsageError(f"line {number}: the draft has no attachment {value!r}; add a file with Attach: PATH")
        elif value:
            enclosures.append(_attach(value, number))
    typed = {name: ", ".join(found) for name, found in values.items()}
    return replace(base, **typed | {"sender": typed["sender"] or base.sender}, body=body, enclosures=tuple(enclosures))


def _line(text: str) -> str:
    return re.sub(r"[\r\n]+", " ", text).strip()


def _labelled(letter: Letter) -> dict[str, Enclosure]:
    found: dict[str, Enclosure] = {}
    for enclosure in letter.enclosures:
        label = name = _line(enclosure.name) or "attachment"
        count = 1
        while label in found:
            count += 1
            label = f"{name} ({count})"
        found[label] = enclosure
    return found


def _split(text: str) -> tuple[list[tuple[int, str, str]], str]:
    """The line number, lower-case name and value of each header, and the body."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    headers: list[tuple[int, str, str]] = []
    for number, line in enumerate(lines, 1):
        name, colon, value = line.partition(":")
        name = name.strip().lower()
        if not line.strip():
            if headers:
                return headers, "\n".join(lines[number:])
        elif colon and name in _HEADERS:  # Even indented: "Bcc:" must not join the line above.
            headers.append((number, name, value.strip()))
        elif line[0] in " \t" and headers:
            first, name, value = headers.pop()
            headers.append((first, name, f"{value} {line.strip()}".strip()))
        else:
            raise UsageError(
                f"line {number}: {line[:40]!r} is not one of the headers {_KNOWN}; "
                "leave an empty line between the headers and the text"
            )
    if not headers:
        raise UsageError("the file is empty")
    return headers, ""


def _attach(path: str, number: int) -> Enclosure:
    # Terminals quote or escape the path of a file that is dropped on them.
    unquoted = path[1:-1] if path[0] == path[-1] and path[0] in "'\"" else re.sub(r"\\([ ()'&])", r"\1", path)
    try:
        return attach_file(unquoted)
    except UsageError as problem:
        raise UsageError(f"line {number}: {problem}") from None
