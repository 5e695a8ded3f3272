"""The ways into the composer. The app imports this at start-up, so the rest is imported on first use."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, cast

from shep_tui.compose import aside
from shep_tui.host import Host

if TYPE_CHECKING:
    from textual.app import App

    from shep_tui.compose.composer import ComposerScreen
    from store.accounts.settings import Account
    from store.mail.compose.letter import Letter
    from store.producer.drafts import Drafts
    from store.reader.drafts import Draft
    from store.reader.listing import Entry


def compose(host: Host, account: str | None = None) -> None:
    from store.mail.compose.start import new_letter

    _start(host, account, new_letter)


def mailto(host: Host, url: str) -> None:
    from store.mail.compose.start import from_mailto

    _start(host, None, lambda account: from_mailto(url, account))


def reply(host: Host, entry: "Entry", mode: Literal["sender", "all", "list"] = "sender") -> None:
    from store.mail.compose import start

    _start(host, _account_of(host, entry), lambda account: start.reply(_raw(host, entry), account, mode), entry.id)


def forward(host: Host, entry: "Entry", attached: bool = False) -> None:
    from store.mail.compose import start

    _start(host, _account_of(host, entry), lambda account: start.forward(_raw(host, entry), account, attached))


def edit_message(host: Host, entry: "Entry") -> None:
    _reopen(host, lambda drafts: drafts.open_message(entry.id))


def edit_draft(host: Host, draft_id: int) -> None:
    _reopen(host, lambda drafts: drafts.reopen(draft_id))


def resume(host: Host) -> None:
    if waiting := aside.writings(host):
        _open(host).begin(waiting.pop())
    else:
        host.tell("No draft is set aside.")


def open_drafts(host: Host) -> int:
    return len(aside.writings(host))


def unsubscribe(host: Host, entry: "Entry") -> None:
    from shep_tui.screens.dialogs import confirm
    from shep_tui.shell import open_browser
    from store.mail.compose import start
    from store.producer.drafts import Drafts

    app, account = cast("App[object]", host), _account_of(host, entry)

    def send(letter: "Letter") -> None:
        at = time.time() + host.store.config.compose.undo_seconds
        host.write(
            lambda: Drafts(host.store, "app").send_letter(account, letter, at=at),
            lambda _: host.offer_undo("The request to unsubscribe is in the Outbox."),
        )

    def visit(url: str) -> None:
        if not open_browser(url):
            app.copy_to_clipboard(url)
            host.tell("There is no browser here, so the address was handed to the terminal's clipboard.")

    def ask(way: "Letter | str | None") -> None:
        if way is None:
            host.tell("This message names no way to unsubscribe.")
        elif isinstance(way, str):
            confirm(app, "Unsubscribe?", f"The list asks you to visit:\n\n{way[:600]}", "Open", lambda: visit(way))
        else:
            text = f"This message will be sent:\n\nFrom     {way.sender}\nTo       {way.to}\nSubject  {way.subject}"
            confirm(app, "Unsubscribe?", f"{text}\n\n{way.body[:300]}".rstrip(), "Send", lambda: send(way))

    host.read(lambda: start.unsubscribe(_raw(host, entry), host.store.config.accounts[account]), ask)


def _account_of(host: Host, entry: "Entry") -> str:
    return host.store.accounts[entry.folder.account_id].name


def _raw(host: Host, entry: "Entry") -> bytes:
    from store.reader.reader import Reader

    return Reader(host.store).raw(entry.id)


def _open(host: Host) -> "ComposerScreen":
    from shep_tui.compose.composer import ComposerScreen

    screen = ComposerScreen(host)
    cast("App[object]", host).push_screen(screen)
    return screen


def _give_up(host: Host, screen: "ComposerScreen", error: Exception) -> None:
    """A dialog rather than a toast: keys typed meanwhile were meant as text, and must not run as commands."""
    from shep_tui.screens.dialogs import Choice
    from shep_tui.screens.ordered import explain

    screen.drop_typed()
    screen.leave()
    cast("App[object]", host).push_screen(Choice("Cannot open the composer", explain(error), []))


def _start(host: Host, name: str | None, make: "Callable[[Account], Letter]", answers: int | None = None) -> None:
    from msgspec.structs import replace

    from shep_tui.compose.writing import Writing

    def prepare() -> Writing:
        accounts = host.store.named(name)
        account = next((each for each in accounts if each.settings.smtp and each.settings.enabled), accounts[0])
        letter = replace(make(account.settings), markdown=host.store.config.compose.markdown)
        return Writing(host, account.name, letter, answers)

    screen = _open(host)
    host.read(prepare, screen.begin, lambda error: _give_up(host, screen, error))


def _reopen(host: Host, find: "Callable[[Drafts], Draft]") -> None:
    from shep_tui.compose.writing import Writing
    from store.producer.drafts import Drafts

    screen = _open(host)
    host.write(
        lambda: find(Drafts(host.store, "app")),
        lambda draft: screen.begin(aside.take(host, draft.id) or Writing.of(host, draft)),
        lambda error: _give_up(host, screen, error),
    )
