"""Commands that change how a message is shown."""

from functools import partial

from shep_tui.app import ShepApp
from shep_tui.model.bodies import Form
from shep_tui.model.conversation import Conversation
from shep_tui.screens.mail.acting import start_reading


def _opened(app: ShepApp) -> Conversation | None:
    """The conversation in the reader, which is opened first if it is not open."""
    browser = app.browser
    if browser.pane != "reader" and (row := browser.listing.require()):
        start_reading(app, row)
    return browser.conversation if browser.pane == "reader" and browser.message() else None


def do_expand(app: ShepApp) -> None:
    if (conversation := _opened(app)) and conversation.focused and len(conversation.entries) > 1:
        conversation.expanded ^= {conversation.focused.id}
        if conversation.position[0] >= conversation.focus or conversation.position[1:] != (0, 0):
            conversation.position = (conversation.focus, 0, 0)


def do_expand_all(app: ShepApp) -> None:
    if (conversation := _opened(app)) and conversation.focused:
        every = {entry.id for entry in conversation.entries}
        conversation.expanded = {conversation.focused.id} if every <= conversation.expanded else every
        conversation.position = (conversation.focus, 0, 0)


def do_quotes(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_quotes = not conversation.all_quotes


def do_headers(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_headers = not conversation.all_headers
        conversation.position = (conversation.focus, 0, 0)


def _switch(app: ShepApp, form: Form) -> None:
    if conversation := _opened(app):
        conversation.form = "text" if conversation.form == form else form
        conversation.position = (conversation.focus, 0, 0)


do_source, do_html = partial(_switch, form="source"), partial(_switch, form="html")
