"""The JSON shapes that scripts rely on."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from store.actions import flags

if TYPE_CHECKING:
    from store.mail.parse import Attachment
    from store.reader.activity import Group, QueueRow
    from store.reader.agenda import Item
    from store.reader.conversations import Relations
    from store.reader.listing import Entry

Json = dict[str, object]


@lru_cache(maxsize=64)
def timestamp(seconds: float | None) -> str | None:
    """RFC 3339, in UTC."""
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def named(letter: str, number: int | None) -> str | None:
    return None if number is None else f"{letter}{number}"


def person(name: str, address: str) -> Json:
    return {"name": name, "address": address}


def people(addresses: Iterable[tuple[str, str]]) -> list[Json]:
    return [person(*address) for address in addresses]


def message(entry: "Entry", relations: "Relations") -> Json:
    return {
        "id": entry.id,
        "account": entry.folder.account,
        "folder": entry.folder.path,
        "date": timestamp(entry.date),
        "from": person(entry.from_name, entry.from_address),
        "to": people(relations.addressed.to),
        "cc": people(relations.addressed.cc),
        "list": relations.addressed.list_id or None,
        "subject": entry.subject,
        "message_id": entry.message_id,
        "thread": entry.thread,
        "parent": relations.parent,
        "copies": relations.copies,
        "tags": flags.tags(entry.flags),
        "pending": entry.pending,
        "flags": flags.names(entry.flags),
        "has_attachment": entry.has_attachment,
        "size": entry.size,
        "downloaded": not entry.is_partial,
        "snoozed_until": timestamp(entry.snoozed_until),
    }


def thread(entry: "Entry") -> Json:
    """What a thread's newest message gains in a list of threads."""
    return {
        "thread_size": entry.thread_size,
        "thread_subject": entry.title,
        "participants": people(entry.participants or [(entry.from_name, entry.from_address)]),
        "unread": entry.unread_count,
        "matched": [member.message for member in entry.members],
    }


def occurrence(item: "Item") -> Json:
    """Whole days have dates, and end with the day after the last."""
    start, end = (
        each.date().isoformat() if item.all_day else timestamp(each.timestamp()) for each in (item.start, item.end)
    )
    return {
        "id": f"e{item.event}",
        "calendar": item.calendar.name,
        "account": item.calendar.account,
        "summary": item.details.summary,
        "start": start,
        "end": end,
        "all_day": item.all_day,
        "location": item.details.location,
        "repeats": item.details.repeats,
        "answer": item.answer,
        "pending": bool(item.mark),
    }


def attachment(attached: "Attachment") -> Json:
    return {"name": attached.name, "type": attached.type, "size": attached.size}


def row(queued: "QueueRow") -> Json:
    return {
        "id": f"q{queued.id}",
        "group": f"g{queued.group}",
        "kind": queued.kind,
        "state": queued.state,
        "account": queued.account,
        "folder": queued.folder,
        "message": queued.message,
        "from": person(queued.from_name, queued.from_address),
        "subject": queued.subject,
        "created_at": timestamp(queued.created_at),
        "error": queued.error,
        "target": queued.target,
        "draft": named("d", queued.draft),
        "event": named("e", queued.action.event_id()),
        "not_before": timestamp(queued.not_before),
    }


def group(found: "Group") -> Json:
    return {
        "id": f"g{found.id}",
        "label": found.label,
        "origin": found.origin,
        "count": found.count,
        "state": found.state,
        "states": found.states,
        "created_at": timestamp(found.created_at),
        "undone": found.undone,
        "can_undo": found.can_undo,
        "error": found.error,
    }
