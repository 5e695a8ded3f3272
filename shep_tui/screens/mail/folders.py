"""Commands that create, rename and delete folders."""

from collections.abc import Callable
from functools import partial

from shep_tui.host import Host
from shep_tui.model.overlay import Effect
from shep_tui.screens.mail.review import Case, Review
from shep_tui.widgets.picker import ask, ask_which
from store.actions.folders import Folder
from store.actions.intents.base import Intent
from store.actions.intents.tree import CreateFolder, DeleteFolder, RenameFolder
from store.actions.roles import Role
from store.errors import ShepError
from store.ids import MessageId
from store.mail.text import counted


def _stage(app: Host, intent: Intent, ask_again: Callable[[], None] | None = None) -> str:
    """Stages an intent on a folder, and returns its label without the verb. If that fails, the typed name is kept."""

    def failed(error: Exception) -> None:
        app.toasts.fail(error)
        if ask_again and len(app.screen_stack) == 1 and not (app.router.waiting or app.browser.searching):
            ask_again()

    effect = Effect(intent, app.browser.folders())
    assert effect.folder_plan
    app.session.staging.stage(effect.folder_plan.label, effect, failed=failed)
    return effect.folder_plan.label.partition(" ")[2]


def do_folder_create(app: Host, path: str = "") -> None:
    def prompt(account: str, text: str = "") -> None:
        ask(app, f"New folder in {account}", "Create", partial(create, account), text, "Name, or Parent/Name")

    def create(account: str, typed: str) -> None:
        what = _stage(app, CreateFolder(app.store.only(account).id, typed), partial(prompt, account, typed))
        app.tell(f"Created {what}", undoable=True)

    app.browser.folders()
    viewed = dict.fromkeys(folder.account for folder in app.browser.viewed_folders())
    names = list(viewed or app.store.config.accounts)
    ask_which(app, "New folder in which account?", names, partial(create, typed=path) if path else prompt)


def _viewed(app: Host) -> Folder:
    view = app.browser.listing.view
    folder = None if view.folder is None else app.browser.folders().by_id.get(view.folder)
    if folder is None or folder.role in (Role.INBOX, Role.GONE) or folder.virtual or folder.id < 0:
        raise ShepError("Go to one of your own folders first. This one cannot be renamed or deleted.")
    return folder


def do_folder_rename(app: Host) -> None:
    folder = _viewed(app)

    def prompt(text: str) -> None:
        ask(app, f"Rename {folder.path}", "Rename to", rename, text)

    def rename(path: str) -> None:
        if path != folder.path:
            app.tell(f"Renamed {_stage(app, RenameFolder(folder.id, path), partial(prompt, path))}", undoable=True)

    prompt(folder.path)


def do_folder_delete(app: Host) -> None:
    folder = _viewed(app)
    DeleteFolder(folder.id).plan(app.browser.folders())  # So that a refusal comes before the review.

    def review(contents: list[MessageId]) -> None:
        def delete() -> None:
            app.tell(f"Deleted {_stage(app, DeleteFolder(folder.id, tuple(contents)))}")
            app.browser.visit()

        question = f"Delete the folder {folder.path} and its {counted(len(contents))} for good?"
        note = "This cannot be undone. If the server holds any other mail there, nothing is deleted."
        Review.ask(app, Case(question, delete, note, permanent=True))

    app.fetch(lambda: app.session.reader.contents(folder), review)
