"""What the composer is asked to open on, and the letter that it has open."""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from store.producer.writing import Writing

How = Literal["new", "mailto", "sender", "all", "list", "forward", "attach", "message", "draft", "aside"]
"""A new letter, a mailto link, three ways to reply, two to forward, a message in Drafts, a draft, or one set aside."""


class Start(NamedTuple):
    how: How
    id: int = 0  # Of the message or the draft.
    account: str | None = None
    url: str = ""


class OpenDraft:
    """A letter as it stands on screen. It outlives its composer when it is set aside."""

    def __init__(self, writing: "Writing") -> None:
        self.writing = writing  # Only jobs on the writer thread call its methods.
        self.account, self.letter = writing.account, writing.letter
        self.cursor: tuple[str, tuple[int, int]] | None = None  # The field in focus, and the position in the body.
        self.touched = False
        self.lost = ""  # What the edits have cost of another program's draft.

    @property
    def id(self) -> int | None:
        return self.writing.draft.id if self.writing.draft else None
