"""Showing a file or a link from the app: in another program, or as a picture in the terminal."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from shep_tui import graphics
from shep_tui.app import ShepApp
from shep_tui.screens.mail.piping import wait_for_enter
from shep_tui.widgets.file_dialog import OutputDialog
from store.errors import ShepError
from store.mail.parse import Attachment
from store.viewers.running import Mode, Viewer

GLIMPSE_SECONDS = 1  # A viewer that ends sooner has printed something and left, and the app would paint over it.


def view(app: ShepApp, viewer: Viewer, what: str) -> None:
    """Runs the viewer in the way that it needs. `what` names the thing for a person."""
    lanes, fail = app.session.lanes, app.toasts.fail

    def show(text: str) -> None:
        app.toasts.clear()
        app.router.run_next([lambda: OutputDialog(what, text or f"{viewer.name} printed nothing.").open(app)])

    if viewer.mode == Mode.TERMINAL:
        app.on_terminal(partial(_run_and_linger, viewer))
    elif viewer.mode == Mode.OUTPUT:
        app.tell(f"Running {viewer.name}…")
        lanes.run_apart(viewer.output, show, fail)
    else:
        lanes.run_apart(viewer.start, lambda _: app.tell(f"Opened {what}"), fail)


def show_pictures(app: ShepApp, pictures: Sequence[Attachment], first: int, save: Callable[[Attachment], None]) -> None:
    is_at_hand = graphics.is_known() or app.is_headless
    found = graphics.find_graphics() if is_at_hand else app.on_terminal(graphics.find_graphics)
    from shep_tui.widgets.pictures import PicturesDialog  # It imports textual-image, which must not come sooner.

    PicturesDialog(pictures, first, found, save).open(app)


def _run_and_linger(viewer: Viewer) -> None:
    started = time.monotonic()
    try:
        viewer.run_on_terminal()
    except ShepError as error:
        wait_for_enter(f"{error} ")
        raise
    if time.monotonic() - started < GLIMPSE_SECONDS:
        wait_for_enter("")
