"""The sidebar: accounts, folders and saved searches."""

from shep_tui.widgets.cells import Row, fit, target
from shep_tui.widgets.pane import Pane


class Sidebar(Pane):
    def draw(self, width: int, height: int) -> list[Row]:
        browser = self.app.browser
        views, here, room = browser.views(), browser.view_index(), height - 2
        top = max(0, min(here - room // 2, len(views) - room))
        rows = [fit(((" ◆ ", "flag"), ("Shep", "bold")), width, "surface"), fit((), width, "surface")]
        for index, view in enumerate(views[top : top + room], top):
            if not view.goes_somewhere:
                rows.append(fit(((f" {view.name.upper()}", "muted bold"),), width, "surface"))
                continue
            current = index == here
            base = "surface" if not current else "cursor" if browser.pane == "sidebar" else "resting"
            weight = "bold" if view.tally and view.urgent else "" if current else "soft"
            left = (
                target("view", index),
                ("▎" if current else " ", "accent"),
                (f" {'  ' * view.depth}{view.name}", weight),
                (" ↑" if view.pending else "", "muted"),
            )
            tally = (f" {view.tally:,} " if view.tally else " ", "accent" if view.urgent else "muted")
            rows.append(fit(left, width, base, (tally,)))
        return rows
