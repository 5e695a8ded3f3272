"""The commands of the screens that open over the mail. A screen runs each as its action of the same name."""

from functools import partial

from shep_tui.registry import declare

_composer = partial(declare, "composing", ("composer",))
_composer("send", "Send", "ctrl+s")
_composer("send-later", "Send later", "ctrl+l")
_composer("attach", "Attach a file", "ctrl+t")
_composer("editor", "Go on in your own editor", "ctrl+o")
_composer("markdown", "Turn Markdown on or off", "ctrl+r")
_composer("set-aside", "Set the draft aside to read mail", "ctrl+g")
_composer("discard", "Discard the draft", "ctrl+d")
_composer("close-draft", "Save and close", "escape")

_both = partial(declare, "recovering", ("activity", "outbox"))
_both("retry", "Retry", "r")
_both("resolve", "Resolve an unknown result", "v")
_both("release", "Approve what is held", "a")

_activity = partial(declare, "recovering", ("activity",))
_activity("keep", "Keep a refused move on this device", "h")
_activity("pause", "Pause or resume", "p")
_activity("retract", "Cancel what has not run", "x")
_activity("next-tab", "Next tab", "tab", "right")
_activity("previous-tab", "Previous tab", "shift+tab", "left")
_activity("work", "Show open work", "1")
_activity("history", "Show the history", "2")
_activity("errors", "Show the errors", "3")
_activity("alerts", "Show the alerts", "4")
_activity("dismiss", "Dismiss this alert", "d")

_setup = partial(declare, "setting-up", ("set-up",))
_setup("next-step", "Continue", "enter")
_setup("previous-step", "Go back a step, or leave", "escape")
_setup("import-mbsync", "Import from mbsync", "ctrl+o")
