"""What every action on mail goes through: fixing which messages are meant, the review, and staging."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task
from shep_tui.model.overlay import Effect, frozen
from shep_tui.model.selection import Selection
from shep_tui.model.views import full_name, narrowed
from shep_tui.widgets.cells import Row, fit, lines_of, width_of
from shep_tui.widgets.dialog import Question
from store.actions.folders import Folder
from store.actions.intents.base import MailIntent
from store.errors import ShepError
from store.mail.text import counted
from store.reader.listing import Entry, Member
from store.terms import AccountId, MessageId, Role, Scope

MAX_COUNTS = 6


class Meant(NamedTuple):
    """The messages that a command is about, fixed when its key is pressed."""

    chosen: Selection
    selected: bool
    sources: dict[Folder, int]  # How many of them are listed in each folder.

    @property
    def accounts(self) -> list[AccountId]:
        return list(dict.fromkeys(folder.account_id for folder in self.sources))

    @property
    def amount(self) -> str:
        return self.chosen.amount

    def oldest_first(self) -> list[MessageId]:
        return [member.message for member in sorted(self.chosen.members.values(), key=lambda member: member.key)]


def meaning(app: ShepApp, chosen: Selection, selected: bool = False) -> Meant:
    folders, sources = app.browser.folders().by_id, chosen.sources()
    if not sources.keys() <= folders.keys():
        raise ShepError("Some of these messages were in a folder that is no longer there. Select them again.")
    return Meant(chosen, selected, {folders[number]: count for number, count in sources.most_common()})


def meant(app: ShepApp) -> Meant | None:
    """The selection, else what has the cursor: a row of the list, or the message in focus in the reader."""
    browser, listing = app.browser, app.browser.listing
    if browser.pane == "reader":
        return _meant_in_reader(app)
    if listing.selection:
        listing.selection.freshen(listing.rows)
        return meaning(app, listing.selection.copy(), selected=True)
    row = listing.require()
    return meaning(app, Selection(row.members)) if row else None


def _meant_in_reader(app: ShepApp) -> Meant | None:
    conversation, entry = app.browser.conversation, app.browser.message()
    if conversation.selection:
        conversation.selection.freshen(conversation.entries)
        return meaning(app, conversation.selection.copy(), selected=True)
    return meaning(app, Selection(app.browser.copies_here(entry))) if entry else None


def thread_reader(app: ShepApp, row: Entry, whole: bool, below: MessageId | None = None) -> Callable[[], list[Member]]:
    """What reads the messages of the row's thread, or of one subthread, that are in the view.

    With `whole`, a search's are not only its matches, but all in the folders that it looked in, save the person's own
    in Sent and Drafts.
    """
    snapshot, unsaved, reader = app.browser.listing.snapshot, app.browser.listing.effects, app.session.reader
    assert snapshot
    scope, spared = snapshot.scope, set()
    if whole and scope.query:
        scope, own = Scope(folders=tuple(snapshot.covered)), {Role.SENT, Role.DRAFTS}
        listed_in = {snapshot.folders.by_id[each].role for each in snapshot.covered}
        spared = {each for each in snapshot.covered if snapshot.folders.by_id[each].role in own and listed_in - own}
    scope = narrowed(scope, f"thread:{row.thread}")
    read = partial(reader.select, scope) if below is None else partial(reader.subthread, scope, below)
    return lambda: [member for member in frozen(reader, scope, unsaved, read) if member.folder not in spared]


def with_thread(app: ShepApp, then: Callable[[Meant | None], None]) -> None:
    """Like `meant`, but takes all of the cursor's thread that is in the view, unfolded or open as it may be."""
    browser, row = app.browser, app.browser.listing.require()
    if browser.selection or not (row and browser.listing.snapshot and browser.listing.view.threads):
        then(meant(app))
    elif row.branch or browser.listing.snapshot.scope.query:
        read = thread_reader(app, row, whole=True)
        app.fetch(lambda: Selection(read()), lambda chosen: then(meaning(app, chosen) if chosen else meant(app)))
    else:
        then(meaning(app, Selection(row.members)))


class Wording(NamedTuple):
    """How the review and the toast put an intent, with {} where the amount goes."""

    asked: str
    done: str
    needless: str = "Nothing to change."


def carry_out(app: ShepApp, about: Meant | None, intent: MailIntent, say: Wording, first: Effect | None = None) -> None:
    """Stages the intent, after a review if it needs one. `first` makes a folder that the intent needs."""
    if about is None:
        return
    staging, browser, folders = app.session.staging, app.browser, app.browser.folders()
    new_folder = first.folder_plan if first else None
    effect = Effect(intent, new_folder.folders_after(folders) if new_folder else folders, about.chosen)
    if not effect.changed:
        return app.tell(say.needless)
    amount = about.amount if effect.changed == len(about.chosen) else counted(effect.changed)
    asked, done = (text.replace("{}", amount, 1) for text in say[:2])

    def stage() -> None:
        staging.check_room()
        if first and new_folder:
            staging.stage(new_folder.label, first)
        staging.stage(asked, effect)
        app.tell(done, undoable=not intent.permanent)
        if about.selected and (effect.moves or not app.router.tasks):  # The rest of a sequence acts on it too.
            browser.clear_selection()
        if browser.pane == "reader":
            browser.pass_on(effect)

    if not (about.selected or intent.permanent):
        return stage()
    note = "This cannot be undone." if intent.permanent else f"{app.keymap.key_for('undo')} undoes it, at any time."
    if effect.changed < len(about.chosen):
        note = f"{len(about.chosen) - effect.changed:,} of these need no change. {note}"
    counts = [(f"In {full_name(folder, app.store)}", count) for folder, count in about.sources.items()]
    if rest := counts[MAX_COUNTS:]:
        counts[MAX_COUNTS:] = [("From other folders", sum(count for _, count in rest))]
    width = min(max(width_of([(name, "")]) for name, _ in counts), 48)
    table = [(*fit(((name, "soft"),), width), (f"{count:>9,}", "")) for name, count in counts]
    review(app, f"{asked}?", note, stage, intent.permanent, [*table, ()])


def review(app: ShepApp, asks: str, note: str, then: Task, permanent: bool = False, table: Sequence[Row] = ()) -> None:
    """Asks before acting. A review lives only in memory, so declining it or killing the app leaves nothing."""

    def keys(*names: str) -> str:
        bound = app.keymap.bindings["review"].items()
        return " ".join(key for name in names for (key,), lines in bound if lines == (name,))

    text = [((asks[:240], "bold"),), (), *table, *lines_of(note, "error" if permanent else "muted")]
    yes = (keys("approve"), "Delete for good") if permanent else (keys("approve", "approve-reversible"), "Approve")
    Question.ask(app, "Review", text, (*yes, then), (keys("decline"), "Cancel", None), danger=permanent)
