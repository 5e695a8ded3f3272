"""Commands that change how a thread or a message is shown, and that find text in a message."""

from functools import partial

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.bodies import Form
from shep_tui.model.conversation import SHORT, Conversation
from shep_tui.model.find import Find
from shep_tui.screens.mail.seeing import start_reading
from shep_tui.widgets.picker import ask
from store.query import spotting


def _opened(app: ShepApp) -> Conversation | None:
    """The conversation in the reader, which is opened first if it is not open."""
    browser = app.browser
    if browser.pane != "reader" and (row := browser.listing.require()):
        start_reading(app, row)
    return browser.conversation if browser.pane == "reader" and browser.message() else None


def _lists_threads(app: ShepApp) -> bool:
    return app.browser.pane != "reader" and app.browser.listing.view.threads


def do_expand(app: ShepApp) -> None:
    if _lists_threads(app):
        row, layout = app.browser.listing.require(), app.browser.listing.layout
        if row and (row.branch or len(row.members) > 1):
            app.browser.arrange(layout._replace(toggled=layout.toggled ^ {row.thread}))
        elif row:
            app.tell("This is the thread's only message here.")
    elif (conversation := _opened(app)) and not conversation.is_one_page:
        conversation.shows_tree = not conversation.shows_tree
    elif conversation and len(conversation) > 1:
        conversation.set_expanded(conversation.focus, not conversation.is_expanded(conversation.focus))
        if conversation.position[0] >= conversation.focus or conversation.position[1:] != (0, 0):
            conversation.position = (conversation.focus, 0, 0)


def do_expand_all(app: ShepApp) -> None:
    if _lists_threads(app):
        app.browser.listing.require()
        layout = app.browser.listing.layout
        app.browser.arrange(layout._replace(unfold=not layout.unfold, toggled=frozenset()))
    elif conversation := _opened(app):
        is_short = len(conversation) <= SHORT
        ranks = range(len(conversation))
        is_open = all(map(conversation.is_expanded, ranks)) if is_short else conversation.is_one_page
        conversation.all_expanded, conversation.expanded = not is_open, set()
        conversation.is_one_page = is_short or not is_open
        conversation.go_to(conversation.focus)


def do_quotes(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_quotes = not conversation.all_quotes
        if conversation.find:
            conversation.find.current = None


def do_headers(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_headers = not conversation.all_headers
        conversation.go_to(conversation.focus)


def do_recipients(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_people, conversation.all_headers = not conversation.all_people, False
        conversation.go_to(conversation.focus)


def _switch(app: ShepApp, form: Form) -> None:
    if conversation := _opened(app):
        conversation.form = "text" if conversation.form == form else form
        conversation.go_to(conversation.focus)


do_source, do_html = partial(_switch, form="source"), partial(_switch, form="html")


def do_find(app: ShepApp, text: str = "") -> None:
    conversation = _opened(app)

    def find(typed: str) -> None:
        if conversation and (spotter := spotting.of_text(typed)):
            conversation.find = Find(app.session.lanes, spotter, typed)
            app.router.run_next([partial(_step, app, 0)])

    if conversation:
        find(text) if text else ask(app, "Find in this message", "Find", find)


def _step(app: ShepApp, direction: int) -> None:
    """Goes to the next match, the previous one or, with 0, the first."""
    conversation = _opened(app)
    if conversation is None or conversation.focused is None:
        return
    if (find := conversation.find) is None:
        return app.tell(f"Press {app.keymap.key_for('search')} to find text in this message.")
    conversation.body(conversation.focused)
    if conversation.matches() is None:
        raise NotYet
    if not conversation.rendering.has_succeeded(conversation.focused, conversation.form):
        return app.tell("The text of this message is not here to search.")
    if find.current is None:  # As it is once the focus has moved.
        find.goes_to_first, direction = True, min(direction, 0)
        conversation.keep_up()
    matches = conversation.matches()
    if not matches or find.current is None:
        return app.tell(f"{f'“{find.typed}” is' if find.typed else 'The words of the search are'} not in this message.")
    find.current, find.is_off_screen = (find.current + direction) % len(matches), True
    return conversation.set_expanded(conversation.focus, True)


do_next_match, do_previous_match = partial(_step, direction=1), partial(_step, direction=-1)
