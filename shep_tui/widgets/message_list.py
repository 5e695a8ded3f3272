"""The message list, its heading, and what it says when it is empty."""

from shep_tui.model.browser import Browser
from shep_tui.model.session import Session
from shep_tui.model.views import folder_name
from shep_tui.widgets.cells import Piece, Row, fit, paragraph, rule, target, width_of
from shep_tui.widgets.pane import Pane
from shep_tui.words import NO_SUBJECT, short_date
from store.actions import flags
from store.mail.text import counted
from store.reader.listing import Entry
from store.terms import Mark, Role

MARKS = {Mark.PENDING: ("↑", "muted"), Mark.KEPT: ("≠", "warning"), Mark.REVIEW: ("?", "error")}


class MessageList(Pane):
    """Draws the rows around the listing's cursor, so it costs the same for a folder of any size."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[int, tuple[Entry, object, Row]] = {}  # The rows on screen, and what each was made from.

    def draw(self, width: int, height: int) -> list[Row]:
        session, browser = self.app.session, self.app.browser
        listing, rows = browser.listing, _heading(session, width)
        if not listing.rows or (listing.error and not browser.searching):
            return rows + _empty(session, width, height - len(rows))
        spread = listing.snapshot is not None and not listing.snapshot.scope.folders
        unified = not spread and listing.view.folder is None and len(session.store.accounts) > 1
        before, self._known = self._known, {}
        for index, entry in enumerate(listing.rows[listing.top : listing.top + listing.height], listing.top):
            picked = browser.selecting_all or listing.selection.touches(entry)
            base = "picked" if picked else ""
            if index == listing.index:
                base = "cursor" if browser.pane == "list" else "resting"
            where = folder_name(entry.folder).rpartition("/")[2] if spread else entry.folder.account if unified else ""
            look = where, picked, base, width
            known = before.get(entry.id)
            row = known[2] if known and known[:2] == (entry, look) else _row(entry, *look)
            self._known[entry.id] = entry, look, row
            rows.append(row)
        return rows


def _row(entry: Entry, where: str, picked: bool, base: str, width: int) -> Row:
    outgoing = entry.folder.role in (Role.SENT, Role.DRAFTS) and entry.to_names
    who = (f"To {entry.to_names}" if outgoing else entry.from_name or entry.from_address)[:200]
    when = f"→ {short_date(entry.snoozed_until)}" if entry.snoozed_until else short_date(entry.date)
    subject, size, unread = entry.subject[:400], entry.thread_size, entry.unread
    weight = "bold" if unread else "soft"
    gutter: Row = (
        target("tick", entry.id),
        ("✓", "flag bold") if picked else ("▎" if base in ("cursor", "resting") else " ", "accent"),
        ("●" if unread else " ", "accent"),
        target("row", entry.id),
        ("★", "flag") if entry.flagged else ("↩" if flags.ANSWERED in entry.flags else " ", "muted"),
        (" ", ""),
    )
    names = min(24, width // 4 + 2)
    labels: list[Piece] = [(f" #{tag}", "tag") for tag in flags.tags(entry.flags) if not tag.startswith("$")][:3]
    labels += (
        (" ⊕" * entry.has_attachment + " ○" * entry.is_partial, "muted"),
        (f" {where[: width // 6]}" if where else "", "muted"),
    )
    symbol, tone = MARKS.get(entry.mark, (" ", ""))
    right = (*labels, (f" {when:>6}", "accent" if unread else "muted"), (symbol, tone))
    return (
        *fit(gutter, 4, base),
        *fit(((who, weight),), names, base, ((f" {size}" if size > 1 else "", "muted"), ("  ", ""))),
        *fit(((subject, weight) if subject else (NO_SUBJECT, "muted"),), width - 4 - names, base, right),
    )


def search_label(browser: Browser) -> str:
    """What stands before the query in the heading."""
    everywhere = browser.searching == "everywhere" if browser.searching else browser.listing.view.everywhere
    return " Search everywhere " if everywhere else f" Search in {browser.title()[:24]} "


def _heading(session: Session, width: int) -> list[Row]:
    browser = session.browser
    listing, view, folders = browser.listing, browser.listing.view, browser.viewed_folders()
    tally, below = "", rule(width)
    if browser.selecting_all or listing.selection:
        tally = "Selecting…" if browser.selecting_all else f"{counted(len(listing.selection))} selected"
    elif browser.searching or view.query or view.saved is not None:
        found = session.status.counted
        if found and listing.loaded and listing.snapshot and found.search == listing.snapshot.scope:
            tally = f"{found.found:,} found"
            if found.unsearched:
                note = f" Only the headers of {counted(found.unsearched)} are here to search "
                below = fit((("─", "rule"), (note, "warning"), ("─" * max(0, width - len(note) - 1), "rule")), width)
    elif total := sum(folder.total for folder in folders):
        unread = sum(folder.unread for folder in folders)
        tally = counted(total) + (f" · {unread:,} unread" if unread else "")
    right = ((f" {tally} ", "flag bold" if listing.selection else "muted"),)
    if not (browser.searching or view.query):
        return [fit(((f" {browser.title()}", "title"),), width, "", right), below]
    query = "" if browser.searching else view.query  # The search bar lies over it.
    reason = str(listing.error).partition("\n")[0]
    below = fit(((f" {reason}", "error"),), width) if listing.error else below
    return [fit(((search_label(browser), "title"), (query, "")), width, "", right), below]


def _empty(session: Session, width: int, height: int) -> list[Row]:
    title, detail, tone = _why_empty(session)
    text = [((title, f"bold {tone}"),), (), *paragraph(detail, min(width - 6, 56), "muted")]
    rows = [*[()] * ((height - len(text)) * 2 // 5), *text]
    return [fit(((" " * ((width - width_of(row)) // 2), ""), *row), width) for row in rows]


def _why_empty(session: Session) -> tuple[str, str, str]:
    """A title, a sentence of advice, and the title's style."""
    listing, key = session.browser.listing, session.keymap.key_for
    view, folders = listing.view, session.browser.viewed_folders()
    if listing.error:
        return "This view cannot be shown", str(listing.error).partition("\n")[0], "error"
    if listing.snapshot is None or not session.status.accounts:
        return "", "", ""
    if not listing.complete and listing.effects:
        return "Saving your change", f"You can carry on, or press {key('undo')} to undo it.", "accent"
    if not listing.complete:
        return "", "", ""
    if view.query and not view.everywhere:
        wider = "Tab" if session.browser.searching else key("search-all")
        return "Nothing matches here", f"Press {wider} to search every folder.", ""
    if view.query or view.saved is not None:
        return "Nothing matches", "Trash and junk are searched only when named, as in folder:trash.", ""
    if folders and not all(folder.synced for folder in folders):
        reason = "The account's `folders` and `exclude_folders` settings leave it out."
        return "This folder is not downloaded", reason, ""
    if notice := session.status.notice(folders[0].account_id if view.folder and folders else None):
        advice = {"reconnect": "sign in again", "sync": "try now", "activity": "see the details"}
        action = f"\nPress {key(notice.command)} to {advice[notice.command]}." if notice.command else ""
        return notice.brief, notice.detail + action, notice.tone
    if view.folder is None or all(folder.role == Role.INBOX for folder in folders):
        return "✓ All done", f"The inbox is empty. Press {key('compose')} to write a message.", "success"
    return "Nothing here", f"Press {key('go')} to go to another folder.", ""
