"""What every change to an event goes through: which occurrences are meant, saying whom it mails, and staging."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task
from shep_tui.lanes import Failed, Then
from shep_tui.model.invitations import UnsavedAnswer
from shep_tui.model.schedule import Unsaved
from shep_tui.model.staging import WRITER
from shep_tui.widgets.cells import Row
from shep_tui.widgets.dialog import BOX_ROWS, Question
from store.calendar.records import Extent
from store.producer.answers import Answers
from store.producer.event_staging import Changed, Which, some
from store.producer.events import Events
from store.producer.staging import PLAIN, Options
from store.reader.agenda import Item
from store.terms import Origin

Make = Callable[[Options], Changed]
"""Stages a change, or rehearses it. It runs on the writer thread."""


class Change(NamedTuple):
    make: Make
    done: str  # For the toast.
    unsaved: Unsaved | UnsavedAnswer | None = None  # Shows meanwhile. Without one, later keys wait for the store.
    then: Then[Changed] | None = None
    failed: Failed | None = None


def events(app: ShepApp) -> Events:
    return Events(app.store, Origin.APP, delay=app.store.config.compose.undo_seconds)


def answers(app: ShepApp) -> Answers:
    return Answers(app.store, Origin.APP, delay=app.store.config.compose.undo_seconds)


def quoted(title: str) -> str:
    return f"“{title[:60] or '(no title)'}{'…' * (len(title) > 60)}”"


def ask_extent(
    app: ShepApp, verb: str, item: Item, then: Then[Which], least: Extent = Extent.ONE, why: str = ""
) -> None:
    """Asks only of a series. `why` says why nothing less than `least` is offered."""
    if not item.details.repeats:
        then(Which(item.key))
        return
    labels = {Extent.ONE: "This one", Extent.LATER: "This and later", Extent.ALL: "All"}
    choices = [
        (key, labels[each], partial(then, Which(item.key, each))) for key, each in zip("ola", labels, strict=True)
    ]
    text = [((item.title[:200], "bold"),), ((item.when, "soft"),), (), ((why or "It is one of a series.", "muted"),)]
    Question.ask(app, f"{verb} which?", text, *choices[list(labels).index(least) :], buttons=3)


def rehearse(app: ShepApp, make: Make, then: Then[Changed], failed: Failed | None = None) -> None:
    """On the writer thread, after the changes before it, but not in a transaction: a dry run rolls its own back."""
    app.session.lanes.run(WRITER, partial(make, Options(dry_run=True)), *app.router.expect(then, failed))


def ask_before_mailing(app: ShepApp, verb: str, rehearsed: Changed, then: Task, doubt: str = "") -> None:
    most = max(app.size.height - BOX_ROWS - 10, 3)
    mails, label = rehearsed.mails, rehearsed.staged.label.removesuffix(f", and mail {some(rehearsed.mails)}")
    text: list[Row] = [((doubt, "error"),), ()] if doubt else []
    text.append(((label, "bold"),))
    if mails:
        text += [(), (("This mails:", "muted"),), *(((f"  {each}", ""),) for each in mails[:most])]
        text += [((f"  and {len(mails) - most:,} more", "muted"),)] * (len(mails) > most)
    text += [row for note in rehearsed.notes if note != doubt for row in ((), ((note, "warning"),))]
    title, yes = ("It may be forged", f"{verb} anyway") if doubt else ("This will send mail", f"{verb} and mail")
    Question.ask(app, title, text, ("y", yes, then), ("n escape", "Back", None), danger=bool(doubt))


def review(app: ShepApp, verb: str, change: Change) -> None:
    """Stages the change. If it would mail people, it asks first."""

    def rehearsed(result: Changed) -> None:
        go_on = partial(stage, app, change)
        ask_before_mailing(app, verb, result, go_on) if result.mails else go_on()

    rehearse(app, change.make, rehearsed, change.failed)


def stage(app: ShepApp, change: Change) -> None:
    session, unsaved = app.session, change.unsaved
    session.staging.check_room()

    def job() -> Changed:
        changed = change.make(PLAIN)
        if unsaved:
            unsaved.revision = session.store.db.revision()
        return changed

    def staged(changed: Changed) -> None:
        seconds = session.store.config.compose.undo_seconds
        leaves = f"Mail to {some(changed.mails)} leaves {f'in {seconds:g} seconds' if seconds else 'now'}."
        told = [f"{change.done}." if changed.staged.group else "Nothing to change.", *[leaves] * bool(changed.mails)]
        can_undo = bool(changed.staged.group and (seconds or not changed.mails))
        app.tell(" ".join([*told, *changed.notes]), undoable=can_undo)
        if change.then:
            change.then(changed)

    def refused(error: Exception) -> None:
        for shown in (session.calendar.schedule.unsaved, session.browser.invitations.unsaved):
            if unsaved in shown:
                shown.remove(unsaved)  # type: ignore[arg-type]
        (change.failed or app.toasts.fail)(error)

    if unsaved is None:
        return session.write(job, *app.router.expect(staged, refused))
    if isinstance(unsaved, Unsaved):
        session.calendar.schedule.unsaved.append(unsaved)
    else:
        session.browser.invitations.unsaved.append(unsaved)
    app.tell(f"{change.done}.", undoable=True)
    session.write(job, staged, refused)
