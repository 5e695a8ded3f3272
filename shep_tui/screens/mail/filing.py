"""Commands that change which folders mail is in, making the folder if it is not there."""

from functools import partial

from shep_tui.host import Host
from shep_tui.model.overlay import Effect
from shep_tui.model.views import folder_name, full_name
from shep_tui.screens.mail.review import Case, Review
from shep_tui.screens.mail.staging import Meant, Wording, carry_out, meant
from shep_tui.widgets.picker import Choice, Menu, ask_when
from shep_tui.words import long_date
from store.actions.folders import Folder, comparable
from store.actions.intents import words
from store.actions.intents.base import MailIntent
from store.actions.intents.filing import CopyTo, MoveTo, RestoreGone, SetFolders, Snooze, Unsnooze, destination
from store.actions.intents.tree import CreateFolder
from store.actions.roles import Role
from store.errors import ShepError

SNOOZE_TIMES = ("in 3 hours", "tomorrow", "saturday", "monday", "in 1 week", "in 1 month")


def _file_as(app: Host, about: Meant | None, role: Role, intent: MailIntent, asked: str, done: str) -> None:
    """Carries out an intent that needs a folder with this role, offering to create one where an account has none."""
    if about is None:
        return
    folders = app.browser.folders()
    found = [folders.with_role(account, role) for account in about.accounts]
    if all(found) and found[0]:
        advice = f" {app.keymap.key_for('purge')} deletes for good." if role == Role.TRASH else ""
        return carry_out(app, about, intent, Wording(asked, done, f"Already in {folder_name(found[0])}.{advice}"))
    account = app.store.accounts[about.accounts[found.index(None)]]
    path = next((path for name, path in account.settings.roles.items() if name == role), role.capitalize())

    def create() -> None:
        app.session.staging.stage(f"Create the folder {path}", Effect(CreateFolder(account.id, path), folders))
        _file_as(app, about, role, intent, asked, done)

    Review.ask(
        app, Case(f"Create the folder {path}?", create, f"The account {account.name} has no folder for this yet.")
    )


def do_archive(app: Host) -> None:
    _file_as(app, meant(app), Role.ARCHIVE, MoveTo(Role.ARCHIVE), "Archive {}", "Archived {}")


def do_trash(app: Host) -> None:
    _file_as(app, meant(app), Role.TRASH, MoveTo(Role.TRASH), "Trash {}", "Trashed {}")


def do_junk(app: Host) -> None:
    _file_as(app, meant(app), Role.JUNK, MoveTo(Role.JUNK), "Move {} to junk", "Moved {} to junk")


def do_snooze(app: Host, when: str = "") -> None:
    about = meant(app)

    def snooze(intent: MailIntent) -> None:
        assert isinstance(intent, Snooze)
        until = f"{{}} until {long_date(intent.until)}"
        _file_as(app, about, Role.SNOOZED, intent, f"Snooze {until}", f"Snoozed {until}")

    if when:
        snooze(words.parse(f"snooze {when}"))
    elif about:
        ask_when(app, f"Snooze {about.amount} until", lambda moment: snooze(Snooze(moment)), SNOOZE_TIMES)


def do_unsnooze(app: Host) -> None:
    if (about := meant(app)) and any(folder.role != Role.SNOOZED for folder in about.sources):
        raise ShepError("Only snoozed mail can be brought back.")
    carry_out(app, about, Unsnooze(), Wording("Unsnooze {}", "Unsnoozed {}"))


def do_restore(app: Host) -> None:
    if (about := meant(app)) and any(folder.role != Role.GONE for folder in about.sources):
        raise ShepError("Only mail that is gone from the server can be restored. Search for is:gone.")
    carry_out(app, about, RestoreGone(), Wording("Restore {}", "Restored {}"))


def do_move(app: Host, name: str = "") -> None:
    if about := meant(app):
        _transfer(app, about, name, MoveTo, "Move", "Moved")


def do_copy(app: Host, name: str = "") -> None:
    if about := meant(app):
        _transfer(app, about, name, CopyTo, "Copy", "Copied")


def _transfer(app: Host, about: Meant, name: str, kind: type[MoveTo | CopyTo], verb: str, past: str) -> None:
    folders, several, home = app.browser.folders(), len(app.store.accounts) > 1, next(iter(about.sources))

    def wording(where: str) -> Wording:
        return Wording(f"{verb} {{}} to {where}", f"{past} {{}} to {where}", f"Already in {where}.")

    def to(target: Folder, first: Effect | None = None) -> None:
        where = folder_name(target) if about.accounts == [target.account_id] else full_name(target, app.store)
        carry_out(app, about, kind(target), wording(where), first)

    def to_new(path: str) -> None:
        creation = Effect(CreateFolder(home.account_id, path), app.browser.folders())
        assert creation.folder_plan and creation.folder_plan.new_folder
        to(creation.folder_plan.new_folder, creation)

    def invent(path: str) -> Choice | None:
        exists = any(comparable(each.path) == comparable(path) for each in folders.shown(home.account))
        return None if exists else Choice(f"Create the folder “{path}”", partial(to_new, path), home.account * several)

    if name:
        where = folder_name(destination(folders, home.account_id, name))
        return carry_out(app, about, words.parse(f"{verb.lower()} {name}"), wording(where))
    choices = [
        Choice(folder_name(folder), partial(to, folder), folder.account * several, folder.account * several)
        for folder in sorted(folders.shown(), key=lambda folder: folder.account_id not in about.accounts)
        if [folder] != list(about.sources)
    ]
    Menu(f"{verb} {about.amount} to", choices, verb, invent=invent, hint="Type a folder").open(app)


def do_folders(app: Host) -> None:
    about = meant(app)
    if about is None:
        return
    if len(about.accounts) > 1:
        raise ShepError("These messages are in several accounts. Select those of one account.")
    own = [each for each in app.browser.folders().shown(next(iter(about.sources)).account) if not each.virtual]
    holding = {folder for member, _ in about.chosen.shapes() for folder in member.placements}
    ticked = {folder_name(folder) for folder in own if folder.id in holding}

    def apply() -> None:
        wanted = tuple(folder for folder in own if folder_name(folder) in ticked)
        if not wanted:
            raise ShepError("Tick at least one folder, with Tab.")
        text = f"Put {{}} in {', '.join(map(folder_name, wanted))}"
        carry_out(app, about, SetFolders(wanted), Wording(text, text, "Nothing to change. Tab ticks a folder."))

    choices = [Choice(folder_name(folder), apply) for folder in own]
    Menu(f"Folders of {about.amount}", choices, "Apply", "Tick", ticked=ticked).open(app)
