"""Every screen and every command. The key bindings, the palette, the help and the table in the docs come from here.

The command `read-thread` runs `do_read_thread` of the screen in front. One that is named for a screen opens it.
"""

from typing import NamedTuple


class ScreenInfo(NamedTuple):
    source: str = ""  # "module:Class" under `shep_tui.screens`, for a screen that is opened by name.
    borrows: str = ""  # The mail screen's commands that work here too.
    typing: bool = False  # Whether a letter is text here, and so never a command.


_MOVES = "down up page-down page-up"
_USUAL = "open back cancel undo sync reconnect help palette suspend quit"
_LISTS = f"{_MOVES} first last {_USUAL}"
SCREENS = {
    "mail": ScreenInfo("mail.screen:MailScreen"),
    "review": ScreenInfo(),
    "composer": ScreenInfo("composer.screen:ComposerScreen", "help palette quit", typing=True),
    "outbox": ScreenInfo("outbox:OutboxScreen", f"{_LISTS} trash compose activity"),
    "activity": ScreenInfo("activity.screen:ActivityScreen", f"{_LISTS} redo"),
    "calendar": ScreenInfo("calendar.screen:CalendarScreen", f"{_MOVES} {_USUAL} redo activity outbox"),
    "event-form": ScreenInfo(borrows="help palette quit", typing=True),
    "set-up": ScreenInfo("setup.screen:SetupScreen", "help palette quit", typing=True),
    "dialog": ScreenInfo(borrows="quit", typing=True),
}


class Command(NamedTuple):
    name: str
    title: str
    keys: str = ""  # Its default keys, separated by spaces.
    argument: str = ""  # What may follow the name in a binding. Without it the command asks.
    on: str = "mail"  # The screens that it belongs to, separated by spaces.
    keyless_on: str = ""  # A screen where it works too, but where its default keys do something else.

    @property
    def screens(self) -> list[str]:
        """Its own, then those that borrow it."""
        borrowing = (name for name, info in SCREENS.items() if self.name in info.borrows.split())
        return [*self.on.split(), *self.keyless_on.split(), *borrowing]


SECTIONS = {
    "Moving around": (
        Command("down", "Down", "j down"),
        Command("up", "Up", "k up"),
        Command("page-down", "Page down", "space pagedown ctrl+f"),
        Command("page-up", "Page up", "backspace pageup ctrl+b"),
        Command("first", "To the top", "home <"),
        Command("last", "To the end", "G end >"),
        Command("open", "Open", "enter right"),
        Command("back", "Back, or quit from the list", "q"),
        Command("cancel", "Back, or clear the selection or search", "escape"),
        Command("left", "To the pane on the left", "left"),
        Command("next-pane", "Between the folders and the list", "tab"),
        Command("next-message", "Next message, while reading too", "J"),
        Command("previous-message", "Previous message", "K"),
    ),
    "Finding mail": (
        Command("next-unread", "Next unread, in this thread or beyond", "]"),
        Command("first-unread", "Newest unread in this view", "["),
        Command("next-folder", "Next folder", "}"),
        Command("previous-folder", "Previous folder", "{"),
        Command("go", "Go to a folder or saved search", "g", "FOLDER"),
        Command("search", "Search this view, or the open message", "/", "QUERY"),
        Command("search-all", "Search everywhere", "S", "QUERY"),
        Command("tags", "List the mail that has a tag", "", "TAG"),
        Command("sort", "Sort the list", "=", "ORDER"),
    ),
    "Threads": (
        Command("expand", "Fold or unfold this thread or message", "o"),
        Command("expand-all", "Fold or unfold them all", "E"),
        Command("parent", "To the message that this answers", "p"),
        Command("next-sibling", "Next sibling, past this subthread", ")"),
        Command("previous-sibling", "Previous sibling", "("),
        Command("archive-thread", "Archive the whole thread", "y"),
        Command("trash-thread", "Move the whole thread to the trash", "ctrl+d"),
        Command("read-thread", "Mark the whole thread read", "ctrl+r"),
        Command("mute", "Mute: archive it and later replies", "_"),
        Command("unmute", "Unmute the thread", "^"),
        Command("threads", "List threads or single messages", "T"),
    ),
    "Selecting": (
        Command("select-here", "Select or unselect"),
        Command("select", "Select or unselect, and move down", "x shift+down"),
        Command("select-range", "Select from the last selected to here", "v"),
        Command("select-thread", "Select the thread", "X"),
        Command("select-subthread", "Select this message and its answers", "V"),
        Command("select-all", "Select all", "*"),
    ),
    "Acting on mail": (
        Command("archive", "Archive", "a"),
        Command("trash", "Move to the trash", "d delete"),
        Command("junk", "Move to junk", "!"),
        Command("purge", "Delete for good", "D"),
        Command("move", "Move to a folder", "m", "FOLDER"),
        Command("copy", "Copy to a folder", "C", "FOLDER"),
        Command("folders", "Choose all the folders it is in", "M"),
        Command("toggle-read", "Mark read or unread", "n"),
        Command("mark-read", "Mark read"),
        Command("mark-unread", "Mark unread"),
        Command("flag", "Flag or unflag", "s"),
        Command("tag", "Add or remove a tag", "t", "+TAG -TAG"),
        Command("snooze", "Snooze", "z", "WHEN"),
        Command("unsnooze", "Bring snoozed mail back now", "Z"),
        Command("restore", "Put back mail gone from the server", "+"),
        Command("rule", "Make a rule from this message or search", "&"),
        Command("undo", "Undo", "u"),
        Command("redo", "Redo", "U"),
    ),
    "Reading": (
        Command("find", "Find text in the message", "", "TEXT"),
        Command("next-match", "Next match", "."),
        Command("previous-match", "Previous match", ","),
        Command("quotes", "Show or fold long quotes", '"'),
        Command("recipients", "Show all recipients", "i"),
        Command("headers", "Show all headers", "H"),
        Command("source", "Show the raw source", "\\"),
        Command("html", "Prefer the HTML part", "h"),
        Command("links", "Open or copy a link", "L"),
        Command("attachments", "Open or save an attachment", "@"),
        Command("decrypt", "Decrypt: unlock it, or show inline PGP", "ctrl+e"),
        Command("import-key", "Import the key that is attached", keyless_on="composer"),
        Command("pictures", "Show the pictures", "I"),
        Command("web-browser", "Open the HTML in a web browser", "W"),
        Command("pipe", "Pipe the mail to a command", "|", "COMMAND"),
        Command("shell", "Run a command on the mail's ids", "", "COMMAND"),
    ),
    "Patches": (
        Command("patches", "Apply or save this patch series", "B"),
        Command("pipe-patches", "Pipe this patch series to a command", "", "COMMAND"),
    ),
    "Writing": (
        Command("compose", "Write a message", "c"),
        Command("contacts", "Pick a contact to write to", "", "TEXT"),
        Command("reply", "Reply", "r"),
        Command("reply-all", "Reply to all", "R"),
        Command("reply-list", "Reply to the list", "l"),
        Command("compose-with", "Write from a template", "", "TEMPLATE"),
        Command("reply-with", "Reply with a template", "", "TEMPLATE"),
        Command("forward", "Forward", "f"),
        Command("forward-attached", "Forward as an attachment", "F"),
        Command("bounce", "Bounce: pass on unchanged", "", "ADDRESS"),
        Command("edit", "Edit a message in Drafts", "e"),
        Command("resume-draft", "Back to the draft that was set aside", "w"),
        Command("outbox", "Outbox and drafts", "O"),
        Command("unsubscribe", "Unsubscribe from this list"),
    ),
    "Calendar": (
        Command("calendar", "Calendar, or the day of this invitation", "#"),
        Command("agenda", "Show the agenda", "a", on="calendar", keyless_on="mail"),
        Command("week", "Show the week", "w", on="calendar", keyless_on="mail"),
        Command("month", "Show the month", "m", on="calendar", keyless_on="mail"),
        Command("event-add", "Add an event", "c n", "TITLE", on="calendar", keyless_on="mail"),
        Command("rsvp-yes", "Accept, and mail the organizer", "Y", on="mail calendar"),
        Command("rsvp-maybe", "Say maybe, and mail the organizer", "~", on="mail calendar"),
        Command("rsvp-no", "Decline, and mail the organizer", "-", on="mail calendar"),
        Command("rsvp", "Answer, with a comment if you like", "r", "ANSWER COMMENT", on="calendar", keyless_on="mail"),
        Command("event-apply", "Apply its event, update or cancellation", "%"),
    ),
    "Folders": (
        Command("folder-create", "Create a folder", "N", "PATH"),
        Command("folder-rename", "Rename this folder"),
        Command("folder-delete", "Delete this folder and its mail"),
    ),
    "General": (
        Command("palette", "Find a command", ": ctrl+p"),
        Command("help", "Show the keys", "? f1"),
        Command("activity", "Activity, history and errors", "A"),
        Command("sync", "Sync now", "$"),
        Command("reconnect", "Sign in again", "ctrl+l"),
        Command("add-account", "Add an account"),
        Command("theme", "Choose a theme", "", "NAME"),
        Command("sidebar", "Show or hide the folders", "b"),
        Command("preview", "Show or hide the preview, if wide", "P"),
        Command("suspend", "Suspend to the shell", "ctrl+z"),
        Command("quit", "Quit", "Q ctrl+c ctrl+q"),
    ),
    "In a review": (
        Command("approve", "Approve", "y", on="review"),
        Command("approve-reversible", "Approve, unless it is permanent", "enter", on="review"),
        Command("decline", "Decline", "n escape q", on="review"),
    ),
    "In the composer": (
        Command("send", "Send", "ctrl+s", on="composer"),
        Command("send-later", "Send later", "ctrl+l", on="composer"),
        Command("attach", "Attach a file", "ctrl+t", on="composer"),
        Command("editor", "Go on in your own editor", "ctrl+o", on="composer"),
        Command("markdown", "Turn Markdown on or off", "ctrl+r", on="composer"),
        Command("encrypt", "Turn encryption on or off", "f2", on="composer"),
        Command("sign", "Turn signing on or off", "f3", on="composer"),
        Command("find-keys", "Look up the recipients' keys", "f4", on="composer"),
        Command("template", "Put in a template", "ctrl+n", "NAME", on="composer"),
        Command("header", "Add or change a header", "", "NAME: VALUE", on="composer"),
        Command("wrap", "Choose how long lines are sent", "", "HOW", on="composer"),
        Command("set-aside", "Set the draft aside to read mail", "ctrl+g", on="composer"),
        Command("discard", "Discard the draft", "ctrl+d", on="composer"),
        Command("close-draft", "Save and close", "escape", on="composer"),
    ),
    "In Activity and the Outbox": (
        Command("retry", "Retry", "r", on="activity outbox"),
        Command("resolve", "Resolve an unknown result", "v", on="activity outbox"),
        Command("release", "Approve what is held", "a", on="activity outbox"),
        Command("keep", "Keep a refused move on this device", "h", on="activity"),
        Command("pause", "Pause or resume", "p", on="activity"),
        Command("retract", "Cancel what has not run", "x", on="activity"),
        Command("next-tab", "Next tab", "tab right", on="activity"),
        Command("previous-tab", "Previous tab", "shift+tab left", on="activity"),
        Command("work", "Show open work", "1", on="activity"),
        Command("history", "Show the history", "2", on="activity"),
        Command("errors", "Show the errors", "3", on="activity"),
        Command("alerts", "Show the alerts", "4", on="activity"),
        Command("dismiss", "Dismiss this alert", "d", on="activity"),
    ),
    "In the calendar": (
        Command("event-edit", "Edit the event", "e", on="calendar"),
        Command("event-delete", "Delete the event", "d delete", on="calendar"),
        Command("next-event", "Next event", "J tab", on="calendar"),
        Command("previous-event", "Previous event", "K shift+tab", on="calendar"),
        Command("next-day", "Next day", "right l", on="calendar"),
        Command("previous-day", "Previous day", "left h", on="calendar"),
        Command("next-week", "Next week", "]", on="calendar"),
        Command("previous-week", "Previous week", "[", on="calendar"),
        Command("next-month", "Next month", "}", on="calendar"),
        Command("previous-month", "Previous month", "{", on="calendar"),
        Command("today", "Go to today", "t home", on="calendar"),
        Command("go-to-day", "Go to a day", "g", "DAY", on="calendar"),
        Command("filter", "Filter the events by text", "/", "TEXT", on="calendar"),
        Command("parked", "Mend a parked change", "p", on="calendar"),
    ),
    "In an event's form": (
        Command("event-save", "Save", "ctrl+s", on="event-form"),
        Command("event-close", "Close without saving", "escape", on="event-form"),
    ),
    "In set-up": (
        Command("next-step", "Continue", "enter", on="set-up"),
        Command("previous-step", "Go back a step, or leave", "escape", on="set-up"),
        Command("import-mbsync", "Import from mbsync", "ctrl+o", on="set-up"),
    ),
}
"""The commands, under their headings in the help and the docs."""

COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}
_SHELL_SIGNS = {"|": "pipe", "!": "shell"}


def parse(line: str) -> tuple[Command | None, str]:
    """The command that a line such as "move Receipts" names, and its argument."""
    line = line.strip()
    name, _, argument = line.partition(" ")
    if line[:1] in _SHELL_SIGNS:
        name, argument = _SHELL_SIGNS[line[0]], line[1:]
    return COMMANDS.get(name), argument.strip()
