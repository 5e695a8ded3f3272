"""The order in which messages are exported."""

import re
from collections import Counter
from collections.abc import Sequence

from store.reader.listing import Entry

# As in "[PATCH v2 3/7]", perhaps after a list's own tag. A reply does not match, since it starts with "Re:".
_PATCH_TAG = re.compile(r"(?:\[[^\]]*+\]\s*+){0,3}?\[([^\]]{0,80}\b(?:PATCH|RFC)[^\]]{0,80})\]", re.IGNORECASE)
_POSITION = re.compile(r"(?<!\d)(\d{1,6})/(\d{1,6})")


def in_thread_order(entries: Sequence[Entry]) -> list[Entry]:
    """Conversation by conversation, oldest first. A patch series is in its own order, whatever its dates say."""
    threads: dict[int, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.date, entry.key)):
        threads.setdefault(entry.thread, []).append(entry)
    ordered = [entry for thread in threads.values() for entry in thread]
    patches = {slot: found for slot, entry in enumerate(ordered) if (found := _position_in_series(entry))}
    per_thread = Counter(ordered[slot].thread for slot in patches)
    series: dict[tuple[int | None, str, str], list[int]] = {}
    for slot, (name, _) in patches.items():
        entry = ordered[slot]
        thread = entry.thread if per_thread[entry.thread] > 1 else None  # A series may be sent unthreaded.
        series.setdefault((thread, entry.from_address, name), []).append(slot)
    for slots in series.values():
        by_number = {patches[slot][1]: ordered[slot] for slot in slots}
        if len(by_number) == len(slots):  # Else it is several series, and their dates are the best guide.
            for slot, number in zip(slots, sorted(by_number), strict=True):
                ordered[slot] = by_number[number]
    return ordered


def is_patch(entry: Entry) -> bool:
    """Cover letters and replies are not."""
    found = _position_in_series(entry)
    return found is not None and found[1] > 0


def _position_in_series(entry: Entry) -> tuple[str, int] | None:
    tag = _PATCH_TAG.match(entry.subject)
    if tag is None:
        return None
    position = _POSITION.search(tag[1])
    return _POSITION.sub(r"/\2", tag[1]), int(position[1]) if position else 1
