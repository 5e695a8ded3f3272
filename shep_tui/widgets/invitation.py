"""An invitation as the reader shows it, and the line that offers its answers there and in the calendar."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from shep_tui.keys.keymap import Keymap
from shep_tui.widgets.cells import Row, fit, target, width_of, wrap

if TYPE_CHECKING:
    from store.reader.invitations import Invited

MOST_CLASHES = 3
_ANSWERS = {"rsvp-yes": "Accept", "rsvp-maybe": "Maybe", "rsvp-no": "Decline"}
# By `Standing`, which would load icalendar: what the message is, and what applying it is called.
_KINDS = {
    "new": ("Invitation", "Add it unanswered"),
    "update": ("Update", "Apply the update"),
    "cancellation": ("Cancellation", "Apply the cancellation"),
    "answer": ("Answer", "Note the answer"),
    "event": ("Event", "Add it to the calendar"),
}


def offer(keymap: Keymap, screen: str, commands: Mapping[str, str]) -> Row:
    """Keys with their labels, to press or to click."""
    row: Row = ()
    for name, text in commands.items():
        row += target("command", name), (keymap.key_for(name, screen), "key"), (f" {text}", ""), target(""), ("  ", "")
    return row


def answer_keys(keymap: Keymap, screen: str, organizer: str, width: int, is_series: bool) -> list[Row]:
    """One key is enough to answer, so whom that mails is never cut off."""
    keys, mails = offer(keymap, screen, _ANSWERS), ((f"{'all of them; ' * is_series}mails {organizer[:254]}", "muted"),)
    return [keys + mails] if width_of(keys + mails) <= width else [keys, *wrap(mails, width)]


def card(invited: "Invited", keymap: Keymap | None, margin: str, width: int) -> list[Row]:
    """Its bar is in the first column, which no text of a message can reach. Without a keymap it offers no keys."""
    details, room = invited.details, width - len(margin) - 2
    kind, applying = _KINDS.get(invited.standing, ("Invitation" if invited.can_answer else "Event", "Apply"))
    is_series = details.repeats and not invited.part
    when = invited.when + (f", {invited.part} of a series" if invited.part else ", and it repeats" * is_series)
    lines: list[Row] = [
        ((f"{kind}  ", "title"), (details.summary[:200], "bold")),
        ((when, "soft"), (f" · {details.location[:120]}" * bool(details.location), "muted")),
        ((invited.words[:600], "success" if invited.standing == "current" else ""),),
        *[((f"! {invited.doubt[:600]}", "error bold"),)] * bool(invited.doubt),
    ]
    for item in invited.clashes[:MOST_CLASHES]:
        when = item.when.partition(", ")[2] if item.days == (invited.day, invited.day) else item.when
        lines.append((("Clashes with ", "warning"), (item.title[:80], "warning bold"), (f", {when}", "warning")))
    if more := len(invited.clashes[MOST_CLASHES:]):
        lines.append(((f"and with {more:,} more", "warning"),))
    rows = [row for line in lines for row in wrap(line, room)]
    if keymap:
        if invited.can_answer and details.organizer:
            rows += answer_keys(keymap, "mail", details.organizer.address, room, is_series)
        others = {"event-apply": applying} if invited.can_apply else {}
        rows.append(offer(keymap, "mail", others | {"calendar": "See the day"}))
    bar = target("text"), ("┃", "error" if invited.doubt else "accent"), (margin, "")
    return [fit((*bar, *row), width, "panel") for row in rows]
