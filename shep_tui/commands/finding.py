"""Going to unread mail, folders and searches."""

from functools import partial
from typing import TYPE_CHECKING

from shep_tui.commands import acting
from shep_tui.dialogs.picker import Choice, Picker
from shep_tui.dialogs.search import SearchBar
from shep_tui.model.overlay import patch_members
from shep_tui.model.pages import narrowed
from shep_tui.model.places import Place, folder_name
from shep_tui.registry import command
from store.actions.flags import SEEN
from store.reader.listing import Member
from store.reader.search import LAST_KEY

if TYPE_CHECKING:
    from shep_tui.session import Session


@command("next-unread", "Next unread, here or in another folder", "]")
def next_unread(session: "Session") -> None:
    listing = session.listing
    row, snapshot, effects = listing.require(), listing.snapshot, listing.effects
    if snapshot is None:
        return

    def arrive(key: int, message: int) -> None:
        if session.focus == "reader":
            session.close_reader()
            session.keyboard.run_next("open")
        listing.seek(key, message)

    def search() -> list[Member]:
        unread = narrowed(snapshot.scope._replace(threads=False), "is:unread")
        limit = 50 + min(5000, sum(len(effect.members) for effect in effects) + len(row.members if row else ()))
        starts = (listing_end - 1, None)
        return [
            member for start in starts for each in session.reader.page(unread, limit, start) for member in each.members
        ]

    def found(members: list[Member]) -> None:
        here = {member.message for member in row.members} if row else set()
        for member in patch_members(members, effects, snapshot.covered):
            if SEEN not in member.places[member.folder] and member.message not in here:
                return arrive(member.key, member.message)
        places, at = session.places(), session.place_index()
        for place in places[at + 1 :] + places[:at]:
            if place.count and place.urgent and place.folder not in (None, *snapshot.scope.folders):
                session.visit(place.folder)
                listing.seek(LAST_KEY)
                session.keyboard.run_next("first-unread")
                return None
        return session.tell("No more unread mail.")

    for each in listing.rows[(listing.index or 0) + 1 :]:
        if each.unread:
            return arrive(each.key, each.id)
    listing_end = listing.rows[-1].key if listing.rows else LAST_KEY
    session.fetch(search, found)


@command("first-unread", "Newest unread in this view", "[")
def first_unread(session: "Session") -> None:
    session.close_reader()
    session.listing.seek(LAST_KEY)
    row = session.listing.require()
    if row and not row.unread:
        next_unread(session)


def enter(session: "Session", place: Place) -> None:
    if place.kind == "outbox":
        session.keyboard.run_next("outbox")
    else:
        session.visit(place.folder, place.saved)


def step_place(session: "Session", steps: int) -> None:
    session.folders()
    places, at = session.places(), session.place_index()
    beyond = places[at + 1 :] if steps > 0 else places[:at][::-1]
    stops = [each for each in beyond if each.goes_somewhere and (each.kind != "outbox" or session.focus == "sidebar")]
    for place in stops[: abs(steps)][-1:]:
        if place.kind == "outbox":
            session.on_outbox = True
        else:
            session.visit(place.folder, place.saved)


@command("next-folder", "Next folder", "}")
def next_folder(session: "Session") -> None:
    step_place(session, 1)


@command("previous-folder", "Previous folder", "{")
def previous_folder(session: "Session") -> None:
    step_place(session, -1)


@command("go", "Go to a folder or saved search", "g", argument="FOLDER")
def go(session: "Session", name: str = "") -> None:
    folders, several = session.folders(), len(session.store.accounts) > 1
    if name.lower() == "inbox":
        return session.visit()
    if name in session.store.config.searches:
        return session.visit(saved=name)
    if name:
        found, here = folders.find(name), acting.account_in_view(session)
        return session.visit(next((each for each in found if each.account == here), found[0]).id)

    def pick(place: Place) -> None:
        session.close_reader()
        session.focus = "list"
        enter(session, place)

    choices = []
    for place in session.places():
        folder = folders.by_id.get(place.folder or 0)
        account = folder.account if folder and several else ""
        note = " ".join(
            filter(None, (f"{place.count:,}" if place.count else "", account, "search" * bool(place.saved)))
        )
        if place.goes_somewhere:
            choices.append(Choice(folder_name(folder) if folder else place.name, partial(pick, place), note, account))
    session.dialog = Picker(session, "Go to", choices, verbs=[("Enter", "Go")])


def _search(session: "Session", query: str, everywhere: bool) -> None:
    session.close_reader()
    session.focus = "list"
    if query:
        session.show(session.listing.view._replace(query=query, everywhere=everywhere))
    else:
        session.dialog = SearchBar(session, everywhere)


@command("search", "Search this view", "/", argument="QUERY")
def search(session: "Session", query: str = "") -> None:
    _search(session, query, session.listing.view.everywhere and not query)


@command("search-all", "Search everywhere", "S", argument="QUERY")
def search_all(session: "Session", query: str = "") -> None:
    _search(session, query, True)


@command("threads", "List threads or single messages", "T")
def threads(session: "Session") -> None:
    view = session.listing.view
    session.show(view._replace(threads=not view.threads))
    session.tell("Listing single messages." if view.threads else "Listing threads.")
