"""The reader: its heading, the part of a long thread's tree that is near the focus, and the page."""

from itertools import islice

from shep_tui.model.browser import Browser
from shep_tui.model.conversation import Conversation
from shep_tui.model.find import MAX_MATCHES
from shep_tui.widgets import list_row
from shep_tui.widgets.cells import Row, fit, rule, target
from shep_tui.widgets.list_row import Listed
from shep_tui.widgets.pager import Pager
from shep_tui.widgets.pane import Pane
from shep_tui.widgets.sheet import elsewhere
from shep_tui.words import NO_SUBJECT


class Reader(Pane):
    """The open conversation, or a preview of the one under the cursor."""

    def draw(self, width: int, height: int) -> list[Row]:
        browser = self.app.browser
        if browser.widths().reader != width:  # The layout is about to catch up.
            return []
        if not browser.widths().messages:
            return _page(browser, width, "rule")
        rows = _page(browser, width - 1, "accent" if browser.pane == "reader" else "rule")
        rows += [fit((), width - 1)] * (height - len(rows))
        return [(("┬" if y == 1 else "│" if y else " ", "rule"), *row) for y, row in enumerate(rows)]


def _page(browser: Browser, width: int, rule_style: str) -> list[Row]:
    conversation, row, pager = browser.conversation, browser.conversation.row, Pager(browser)
    if row is None:
        return [fit((), width), rule(width, rule_style)]
    ahead = islice(pager.onwards(conversation.position), pager.height + 2) if conversation.loaded else ()
    rows = [each for _, each in ahead]
    notes = [*_notes(conversation), *["↓"] * (len(rows) > pager.height + 1)]
    is_flagged = len(conversation) == 1 and row.flagged
    title = ((" ★" if is_flagged else "", "flag"), (f" {conversation.title[:400] or NO_SUBJECT}", "bold"))
    heading = fit(title, width, "", ((f" {' · '.join(notes)} ", "flag bold" if conversation.selection else "muted"),))
    tree = [*_tree(browser, pager.tree_rows, width), rule(width)] if pager.tree_rows else []
    return [heading, rule(width, rule_style), *tree, *rows[: pager.height]]


def _notes(conversation: Conversation) -> list[str]:
    """First, what keys act on."""
    notes = []
    if conversation.selection:
        notes.append(f"{conversation.selection.amount} selected")
    elif len(conversation) > 1:
        notes.append(f"Message {conversation.focus + 1:,} of {len(conversation):,}")
        notes += [f"{len(conversation.unread):,} unread"] * bool(conversation.unread and not conversation.find)
    if (find := conversation.find) and (matches := conversation.matches()) is not None and (matches or find.typed):
        total = f"{len(matches):,}{'+' * (len(matches) >= MAX_MATCHES)}"
        notes.append(f"{total} found" if find.current is None else f"match {find.current + 1:,} of {total}")
    return notes + [conversation.form.replace("apart", "decrypted part")] * (conversation.form != "text")


def _tree(browser: Browser, height: int, width: int) -> list[Row]:
    conversation, settings = browser.conversation, browser.settings
    top = max(0, min(conversation.focus - (height - 1) // 2, len(conversation) - height))
    shown = {}
    for rank in range(top, top + height):
        if entry := conversation.entry(rank):
            picked = conversation.selection.touches(entry)
            base = "picked" if picked else ""
            if rank == conversation.focus:
                base = "cursor" if browser.pane == "reader" else "resting"
            date = list_row.date_of(entry, settings, False)
            shown[rank] = Listed(entry, date, elsewhere(browser, entry), base, picked)
    columns = list_row.columns_for(list(shown.values()), settings.columns, width) if shown else ()
    return [
        list_row.draw(shown[rank], columns, width, target("branch", rank), target("branch", rank))
        if rank in shown
        else fit((), width)
        for rank in range(top, top + height)
    ]
