"""The numbers that name things. Each has a type of its own, so that mypy tells them apart. None is ever reused."""

from typing import NewType

AccountId = NewType("AccountId", int)
FolderId = NewType("FolderId", int)
MessageId = NewType("MessageId", int)  # What `shep list` shows. It has nothing to do with the Message-ID header.
RowId = NewType("RowId", int)  # Shown as q12.
GroupId = NewType("GroupId", int)  # Shown as g7.
DraftId = NewType("DraftId", int)  # Shown as d3.

Uid = NewType("Uid", int)
"""A server's number for a message in one folder. Unlike the rest, a restored server can issue it again."""
