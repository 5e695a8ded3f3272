from store.actions.action import Action, NewRow
from store.actions.intents.base import Intent, Plan


class SetNote(Action, frozen=True, tag="set-note"):
    name: str
    text: str
    former: str

    def own_subject(self):
        return f"note:{self.name}"

    def fields(self):
        return frozenset({"text"})

    def undo(self, row, view):
        return [NewRow(row.account, SetNote(self.name, self.former, self.text))]


class WriteNote(Intent, frozen=True):
    account: int
    action: SetNote

    def plan(self, folders, mail=()):
        return Plan(f"Write {self.action.name}", 1, [NewRow(self.account, self.action)])

    def request(self, targets):
        return "note", self.action
