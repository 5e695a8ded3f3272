"""The message list, its heading, and what it says when it is empty."""

from functools import lru_cache
from typing import TYPE_CHECKING

from shep_tui.draw.cells import Piece, Row, centred, counted, fit, paragraph, short_date, target
from shep_tui.model.places import folder_name
from store.actions import flags, states
from store.reader.listing import Entry

if TYPE_CHECKING:
    from shep_tui.session import Session

MARKS = {states.MARK_PENDING: ("↑", "muted"), states.MARK_KEPT: ("≠", "warning"), states.MARK_REVIEW: ("?", "error")}


def draw(session: "Session", width: int, height: int) -> list[Row]:
    listing = session.listing
    rows = _heading(session, width)
    if not listing.rows or (listing.error and not session.searching):
        return rows + _empty(session, width, height - len(rows))
    spread = listing.snapshot is not None and not listing.snapshot.scope.folders
    unified = not spread and listing.view.folder is None and len(session.store.accounts) > 1
    for index, entry in enumerate(listing.rows[listing.top : listing.top + listing.height], listing.top):
        picked = session.selecting_all or listing.selection.touches(entry)
        base = "picked" if picked else ""
        if index == listing.index:
            base = "cursor" if session.focus == "list" else "resting"
        where = folder_name(entry.folder).rpartition("/")[2] if spread else entry.folder.account if unified else ""
        rows.append(_row(*_facts(entry), where, picked, base, width))
    return rows


def _facts(entry: Entry) -> tuple[int, str, str, str, int, str, bool, bool, bool, int]:
    outgoing = entry.folder.role in ("sent", "drafts") and entry.to_names
    who = f"To {entry.to_names}" if outgoing else entry.from_name or entry.from_address
    when = f"→ {short_date(entry.snoozed_until)}" if entry.snoozed_until else short_date(entry.date)
    return (
        *(entry.id, who[:200], entry.subject[:400], when, entry.thread_size),
        *(entry.flags, entry.unread, entry.flagged, entry.has_attachment, entry.mark),
    )


@lru_cache(maxsize=512)
def _row(
    message: int,
    who: str,
    subject: str,
    when: str,
    size: int,
    held: str,
    unread: bool,
    flagged: bool,
    attached: bool,
    mark: int,
    where: str,
    picked: bool,
    base: str,
    width: int,
) -> Row:
    weight = "bold" if unread else "soft"
    answered = flags.ANSWERED in held
    gutter: Row = (
        target("tick", message),
        ("✓", "flag bold") if picked else ("▎" if base in ("cursor", "resting") else " ", "accent"),
        ("●" if unread else " ", "accent"),
        target("row", message),
        ("★", "flag") if flagged else ("↩" if answered else " ", "muted"),
        (" ", ""),
    )
    names = min(24, width // 4 + 2)
    labels: list[Piece] = [(f" #{tag}", "tag") for tag in flags.tags(held) if not tag.startswith("$")][:3]
    labels += (" ⊕" if attached else "", "muted"), (f" {where[: width // 6]}" if where else "", "muted")
    symbol, tone = MARKS.get(mark, (" ", ""))
    right = (
        *labels,
        (f" {when:>6}", "accent" if unread else "muted"),
        (symbol, tone),
    )
    return (
        *fit(gutter, 4, base),
        *fit(((who, weight),), names, base, ((f" {size}" if size > 1 else "", "muted"), ("  ", ""))),
        *fit(((subject, weight) if subject else ("(no subject)", "muted"),), width - 4 - names, base, right),
    )


def _heading(session: "Session", width: int) -> list[Row]:
    listing, view = session.listing, session.listing.view
    folders = session.viewed_folders()
    title = session.title()
    tally = ""
    if session.selecting_all or listing.selection:
        tally = "Selecting…" if session.selecting_all else f"{counted(len(listing.selection))} selected"
    elif view.query or view.saved is not None:
        found = session.status.counted
        if found and listing.loaded and listing.snapshot and found[0] == listing.snapshot.scope:
            tally = f"{found[1]:,} found"
    elif total := sum(folder.total for folder in folders):
        unread = sum(folder.unread for folder in folders)
        tally = counted(total) + (f" · {unread:,} unread" if unread else "")
    right = ((f" {tally} ", "flag bold" if listing.selection else "muted"),)
    rule: Row = (("─" * width, "rule"),)
    if not (session.searching or view.query):
        return [fit((("", "@"), (f" {title}", "title")), width, "", right), rule]

    where = "everywhere" if (session.searching or view).everywhere else f"in {title[:24]}"
    lead: Row = (("", "@"), (f" Search {where} ", "title"))
    typed = session.searching.field.pieces(width - len(where) - 24) if session.searching else ((view.query, ""),)
    if listing.error:
        reason = str(listing.error).partition("\n")[0]
        rule = fit(((f" {reason}", "error"),), width)
    return [fit((*lead, *typed), width, "", right), rule]


def _empty(session: "Session", width: int, height: int) -> list[Row]:
    title, detail, tone = _why_empty(session)
    text = [((title, f"bold {tone}"),), (), *paragraph(detail, min(width - 6, 56), "muted")]
    return [centred(row, width) for row in [*[()] * max(0, (height - len(text)) * 2 // 5), *text]]


def _why_empty(session: "Session") -> tuple[str, str, str]:
    listing, view, key = session.listing, session.listing.view, session.keymap.key_for
    folders = session.viewed_folders()
    if listing.error:
        return "This view cannot be shown", str(listing.error).partition("\n")[0], "error"
    if listing.snapshot is None or not session.status.accounts:
        return "", "", ""
    if not listing.complete and listing.intents:
        return "Saving your change", f"You can carry on, or press {key('undo')} to undo it.", "accent"
    if not listing.complete:
        return "", "", ""
    if view.query and not view.everywhere:
        wider = "Tab" if session.searching else key("search-all")
        return "Nothing matches here", f"Press {wider} to search every folder.", ""
    if view.query or view.saved is not None:
        return "Nothing matches", "Trash and junk are searched only when named, as in folder:trash.", ""
    if folders and not all(folder.synced for folder in folders):
        return (
            "This folder is not downloaded",
            "The account's `folders` and `exclude_folders` settings leave it out.",
            "",
        )
    if notice := session.status.notice(folders[0].account_id if view.folder and folders else None):
        advice = {"reconnect": "sign in again", "sync": "try now", "activity": "see the details"}
        action = f"\nPress {key(notice.command)} to {advice[notice.command]}." if notice.command else ""
        return notice.brief, notice.detail + action, notice.tone
    if view.folder is None or all(folder.role == "inbox" for folder in folders):
        return "✓ All done", f"The inbox is empty. Press {key('compose')} to write a message.", "success"
    return "Nothing here", f"Press {key('go')} to go to another folder.", ""
