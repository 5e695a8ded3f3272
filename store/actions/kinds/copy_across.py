"""copy-across: uploads a message of another account, which gets a new id. With a `Remove` after it, it is a move."""

from msgspec.structs import replace

from store.actions import flags, labels
from store.actions.action import NewRow, Row, Skipped, View
from store.actions.kinds.remove import Remove
from store.actions.kinds.set_flags import SetFlags
from store.actions.kinds.upload import Upload
from store.terms import MessageId, State


class CopyAcross(Upload, frozen=True, kw_only=True, tag="copy-across"):
    reversible = True

    original: MessageId

    def copied(self) -> MessageId:
        return self.original

    def can_redo(self, row: Row, view: View) -> bool:
        return bool(view.of(self.original))

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        target = view.folders.by_id.get(self.folder) if self.folder else None
        held = view.of(row.message).get(target.id) if target else None
        if target is None or (held is None and row.state == State.COMPLETE):
            return Skipped.NO_LONGER_SO
        prior = row.prior_placements()
        was_there = target.id in prior  # Then nothing was uploaded, and nothing is removed.
        leaves_all = not prior and labels.leaves_all_mail(target, view.live_folders(row.message))
        leave = Remove(target.id, exclusive=leaves_all)

        # The account's own copy gets rid of the flags that this one brought.
        brought = [flag for flag in self.flags.split() if not any(flags.has(each, flag) for each in prior.values())]
        unflag = [NewRow(row.account, SetFlags(remove=tuple(brought)), row.message)] if prior and brought else []

        removal = view.second_halves.get(row.id)
        if removal is None or removal.state == State.CANCELLED:
            if was_there:
                return unflag
            for home in view.live_folders(self.original):
                if home.account_id != row.account:
                    leave = replace(leave, kept_in=home.account_id, original=self.original)
                    return [NewRow(row.account, leave, row.message)]
            return Skipped.LAST_COPY

        source = removal.action.folders()[0]
        if held is None or row.message is None or source not in view.folders.by_id:
            return Skipped.NO_LONGER_SO
        own = self.flags if prior else held  # Where the account had it too, `held` has that one's flags as well.
        back = NewRow(removal.account, CopyAcross(source, own, original=row.message), after=removal.id)
        leave = replace(leave, kept_in=removal.account, shown_in=source)
        leaving = [] if was_there else [NewRow(row.account, leave, row.message, after_index=0)]
        return [back, *leaving, *unflag]
