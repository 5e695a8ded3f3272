"""Commands on the patch series of the thread in focus."""

from shep_tui.app import ShepApp
from shep_tui.screens.mail.piping import messages_meant
from shep_tui.widgets.picker import ask

_WITH_TRAILERS = "--trailers"


def do_patches(app: ShepApp) -> None:
    # These load the mail parser, which would slow the launch.
    from shep_tui.screens.mail.series_choice import read_choice
    from shep_tui.screens.mail.series_dialog import SeriesDialog

    if ids := messages_meant(app):
        dialog = SeriesDialog.kept(app)
        trailers = dialog.wants_trailers
        app.fetch(lambda: read_choice(app.session, ids, trailers), lambda choice: dialog.offer(app, choice))


def do_pipe_patches(app: ShepApp, line: str = "") -> None:
    from shep_tui.screens.mail.series_choice import pipe_choice, read_choice  # As in `do_patches`.

    if not (ids := messages_meant(app)):
        return
    trailers = line.partition(" ")[0] == _WITH_TRAILERS

    def run(command: str) -> None:
        app.fetch(lambda: read_choice(app.session, ids, trailers), lambda choice: pipe_choice(app, choice, command))

    command = line.removeprefix(_WITH_TRAILERS).strip() if trailers else line
    run(command) if command else ask(app, "Pipe the patch series to", "Run", run, example="git am…")
