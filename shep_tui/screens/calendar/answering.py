"""Commands that answer an invitation, in the calendar or in a message, and that apply what a message says."""

from collections.abc import Callable
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.model.invitations import InMessage, UnsavedAnswer
from shep_tui.model.schedule import Unsaved
from shep_tui.screens.calendar.staging import Change, answers, ask_before_mailing, quoted, rehearse, review, stage
from shep_tui.widgets.picker import Choice, Menu
from store.calendar.records import Answer, Details, Extent
from store.errors import ShepError, UsageError
from store.producer.answers import Doubted
from store.producer.event_staging import WHOLE, Changed, Which
from store.producer.staging import Options
from store.reader.agenda import Item

_VERBS = {Answer.YES: "Accept", Answer.MAYBE: "Say maybe", Answer.NO: "Decline"}
_DONE = {Answer.YES: "Accepted", Answer.MAYBE: "Said maybe to", Answer.NO: "Declined"}


def _details(about: Item | InMessage) -> Details:
    """Of what can be answered."""
    if isinstance(about, InMessage):
        if not about.invited.can_answer:
            raise ShepError(f"There is nothing to answer. {about.invited.words}")
        return about.invited.details
    if about.answer is None:
        raise ShepError(f"You are not invited to {quoted(about.title)}, so there is nobody to answer.")
    if not about.calendar.writable:
        raise ShepError(f"The calendar {about.calendar.label} is read-only.")
    return about.details


def _answer(
    app: ShepApp, about: Item | InMessage, comment: str = "", *, answer: Answer, extent: Extent = Extent.ALL
) -> None:
    done = f"{_DONE[answer]} {'this ' * (extent == Extent.ONE)}{quoted(_details(about).summary)}"
    if isinstance(about, Item):
        event, which = about.event, Which(about.key, extent) if extent == Extent.ONE else WHOLE
        unsaved = Unsaved(about, extent, answer)
        stage(app, Change(lambda options: answers(app).answer(event, answer, comment, which, options), done, unsaved))
        return
    message, invited = about

    def make(options: Options, trusted: bool = False) -> Changed:
        return answers(app).answer_message(message, answer, comment, options, trusted=trusted)

    shown = None if invited.doubt else UnsavedAnswer(message, answer)
    stage(app, Change(make, done, shown, failed=partial(_ask_if_doubted, app, _VERBS[answer], make, done)))


do_rsvp_yes, do_rsvp_maybe, do_rsvp_no = (partial(_answer, answer=each) for each in _VERBS)


def do_rsvp(app: ShepApp, about: Item | InMessage, line: str = "") -> None:
    """`line` is an answer and then perhaps a comment, as in "no I am away"."""
    details, (word, _, comment) = _details(about), line.partition(" ")
    if line:
        if word.lower() not in _VERBS:
            raise UsageError(f"{word!r} is not an answer. Write yes, maybe or no, and then any comment.")
        return _answer(app, about, comment, answer=Answer(word.lower()))
    mails = f"It mails {details.organizer.address}." if details.organizer else ""
    is_series = isinstance(about, Item) and details.repeats
    extents = {Extent.ONE: " this one", Extent.ALL: " the whole series"} if is_series else {Extent.ALL: ""}
    ways = {
        verb + " to" * (answer == Answer.MAYBE and is_series) + words: partial(_answer, answer=answer, extent=extent)
        for extent, words in extents.items()
        for answer, verb in _VERBS.items()
    }

    def with_comment(text: str, show: Callable[[list[Choice], bool], None]) -> None:
        note = "with the comment" * bool(text)
        show(
            [
                Choice(label, partial(way, app, about, text), note, detail=mails, id=label)
                for label, way in ways.items()
            ],
            True,
        )

    title = f"Answer {quoted(details.summary[:40])}"
    Menu(title, verb="Answer", hint="Type a comment, if you like", source=with_comment, rows=len(ways)).open(app)


def do_event_apply(app: ShepApp, about: InMessage) -> None:
    message, invited = about
    if not invited.can_apply:
        raise ShepError(f"There is nothing to apply. {invited.words}")

    def make(options: Options, trusted: bool = False) -> Changed:
        return answers(app).apply_message(message, options, trusted=trusted)

    name = f"{invited.part} of " * bool(invited.part) + quoted(invited.details.summary)
    said = {"update": f"Updated {name}", "cancellation": f"Cancelled {name}", "answer": f"Noted the answer to {name}"}
    done = said.get(invited.standing, f"Added {name} to the calendar")
    review(app, "Apply", Change(make, done, failed=partial(_ask_if_doubted, app, "Apply", make, done)))


def _ask_if_doubted(
    app: ShepApp, verb: str, make: Callable[[Options, bool], Changed], done: str, error: Exception
) -> None:
    def trusting(options: Options) -> Changed:
        return make(options, True)

    def ask(rehearsed: Changed) -> None:
        ask_before_mailing(app, verb, rehearsed, partial(stage, app, Change(trusting, done)), str(error))

    rehearse(app, trusting, ask) if isinstance(error, Doubted) else app.toasts.fail(error)
