"""Commands that mark, flag, tag and delete mail, and undo and redo."""

from collections import Counter
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.model.overlay import patch_members
from shep_tui.model.selection import Selection
from shep_tui.screens.mail.seeing import take_as_read
from shep_tui.screens.mail.staging import Meant, Wording, carry_out, meaning, meant
from shep_tui.screens.reversing import reverse
from shep_tui.widgets.picker import Choice, Menu
from store.actions import flags
from store.actions.intents import flagging, words
from store.actions.intents.base import MailIntent
from store.actions.intents.filing import Purge
from store.reader.listing import Entry

_WORDINGS = {how: Wording(f"Mark {{}} {how}", f"Marked {{}} {how}") for how in ("read", "unread")}
_WORDINGS |= {"flagged": Wording("Flag {}", "Flagged {}"), "unflagged": Wording("Unflag {}", "Unflagged {}")}


def _mark(app: ShepApp, about: Meant | None, how: str) -> None:
    if about and how == "unread" and app.browser.pane == "reader":
        app.browser.conversation.seen.update(about.chosen.members)
    carry_out(app, about, flagging.mark(how), _WORDINGS[how])


def _having(about: Meant, flag: str) -> set[bool]:
    """True is in it if some of the messages have the flag, and False if some lack it."""
    return {flag in member.placements[member.folder] for member, _ in about.chosen.shapes()}


def do_toggle_read(app: ShepApp) -> None:
    if app.browser.pane == "reader" and (entry := app.browser.message()) and not entry.is_partial:
        take_as_read(app, [entry])  # So that the key does the same whether or not the message has been painted yet.
    if about := meant(app):
        _mark(app, about, "read" if False in _having(about, flags.SEEN) else "unread")


def do_mark_read(app: ShepApp, how: str = "read") -> None:
    _mark(app, meant(app), how)


do_mark_unread = partial(do_mark_read, how="unread")


def do_read_thread(app: ShepApp) -> None:
    row, effects = app.browser.listing.require(), app.browser.listing.effects

    def found(entries: list[Entry]) -> None:
        members = patch_members([member for entry in entries for member in entry.members], effects, None)
        if unread := Selection(each for each in members if each.unread):
            _mark(app, meaning(app, unread), "read")
        else:
            app.tell("The whole thread is read already.")

    if row:
        app.fetch(lambda: app.session.reader.thread(row.id), found)


def do_flag(app: ShepApp) -> None:
    if about := meant(app):
        having = _having(about, flags.FLAGGED)
        if having == {True} or (True in having and not about.selected):
            _mark(app, about, "unflagged")
        elif about.selected or app.browser.pane == "reader":
            _mark(app, about, "flagged")
        else:  # A thread is flagged by its newest message.
            newest, *others = about.chosen.members.values()
            copies = [member for member in others if member.essence == newest.essence != 0]
            _mark(app, meaning(app, Selection([newest, *copies])), "flagged")


def do_tag(app: ShepApp, changes: str = "") -> None:
    about = meant(app)
    if about is None:
        return

    def change(intent: MailIntent) -> None:
        asked = intent.label("{}", app.browser.folders(), ())
        carry_out(app, about, intent, Wording(asked, asked.replace("Tag", "Tagged", 1)))

    def offer(known: list[str]) -> None:
        held: Counter[str] = Counter()
        for member, count in about.chosen.shapes():
            held.update(dict.fromkeys(flags.tags(member.placements[member.folder]), count))
        known += [name for row in app.browser.listing.rows for name in flags.tags(row.flags)]  # Some are not on disk.
        names = {name.lower(): name for name in (*held, *known) if name in held or not name.startswith("$")}

        def choice(name: str) -> Choice:
            if held[name] == len(about.chosen):
                return Choice(name, lambda: change(flagging.tag([], [name])), "✓ remove")
            return Choice(name, lambda: change(flagging.tag([name], [])), "on some, add" if held[name] else "add")

        def invent(name: str) -> Choice | None:
            if name[0] in "+-":  # As in a binding.
                return Choice(name, partial(change, words.parse(f"tag {name}")))
            return None if name.lower() in names else Choice(name, partial(change, flagging.tag([name], [])), "new tag")

        choices, none = [choice(name) for name in names.values()], "There are no tags yet. Type a name to make one."
        Menu(f"Tag {about.amount}", choices, invent=invent, hint="Type a tag", when_empty=none).open(app)

    if changes:
        change(words.parse(f"tag {changes}"))
    else:
        app.fetch(app.session.reader.tags, offer)


def do_purge(app: ShepApp) -> None:
    carry_out(app, meant(app), Purge(), Wording("Delete {} for good", "Deleted {} for good"))


def do_undo(app: ShepApp, redo: bool = False) -> None:
    reverse(app, redo=redo)


do_redo = partial(do_undo, redo=True)
