"""Plain text as paragraphs with a quote depth, including format=flowed (RFC 3676)."""

import re
from collections.abc import Iterable, Iterator

_QUOTE_MARKS = re.compile(r">(?: ?>)*+ ?")
_SIGNATURE = "-- "


def is_flowed(parameters: dict[str, str]) -> bool:
    return parameters.get("format", "").lower() == "flowed"


def unquote(line: str) -> tuple[int, str]:
    """The quote depth of a fixed line, and its text."""
    marks = _QUOTE_MARKS.match(line)
    if not marks or line.startswith(">From "):  # An mbox escape, not a quote.
        return 0, line
    return marks[0].count(">"), line[marks.end() :]


def unflow(lines: Iterable[str], delete_space: bool) -> Iterator[tuple[int, str]]:
    """The quote depth and text of each paragraph."""
    pieces: list[str] = []
    open_depth = 0
    for line in lines:
        text = line.lstrip(">")
        depth = len(line) - len(text)
        text = text.removeprefix(" ")  # Space-stuffing: 4.4.
        if pieces and (depth != open_depth or text == _SIGNATURE):  # 4.5, 4.3
            yield open_depth, "".join(pieces)
            pieces = []
        open_depth = depth
        if text.endswith(" ") and text != _SIGNATURE:
            pieces.append(text[:-1] if delete_space else text)
        else:
            yield depth, "".join([*pieces, text])
            pieces = []
    if pieces:
        yield open_depth, "".join(pieces)


def join_flowed(text: str) -> str:
    """Mends the words that DelSp=yes breaks across lines."""
    return "\n".join(paragraph for _, paragraph in unflow(text.splitlines(), delete_space=True))
