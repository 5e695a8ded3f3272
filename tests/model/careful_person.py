"""Deals with parked rows as someone would who first looks at the servers, and asks the recipient."""

from store.errors import ShepError
from store.owner.cancel import cancel
from tests.model.census import Place, is_mail


def cancel_row(sim, install, row):
    if row.moves and row.kind == "remove":
        sim.mail.allow_copy(row.subject)  # To call off only the removal is to turn the move into a copy.
    else:
        sim.mail.interrupted(install, {row.subject})
    cancel(install.world.store, [row.name])


def approve_group(sim, install, row):
    if row.label.startswith(("Save", "Restore")):
        sim.mail.allow_copy(row.subject)  # Shep holds a file that it takes for new or gone mail, and the person agrees.
    if row.label.startswith("Save"):
        sim.mail.allow_twins(row.subject)  # As rewritten, it has other bytes, and so is a message of its own.
    install.world.recovery.approve([f"g{row.group}"])


def deal_with_parked_rows(sim, install):
    """The caller syncs next, so that what the person saw is still so."""
    for name in [row.name for row in install.rows() if row.state in ("failed", "kept", "needs-review")]:
        # Cancelling one row may have ended another.
        for row in [row for row in install.rows() if row.name == name]:
            answer = _answer(sim, install, row) if row.state == "needs-review" else "cancel"
            sim.note(f"{install} answers {answer} to {row}")
            if answer == "cancel":
                cancel_row(sim, install, row)
                continue
            if answer == "again" and row.kind in ("copy", "create"):
                sim.mail.allow_copy(row.subject)  # It may have been made, and filed elsewhere since.
            try:
                install.world.recovery.resolve([name], done=answer == "done")
            except ShepError as error:
                sim.note(f"refused: {error}")
                cancel_row(sim, install, row)


def _answer(sim, install, row):
    if not is_mail(row.subject):
        return _answer_for_letter(sim, install, row)
    here = sim.census.has(row.subject, row.place)
    arrived = sim.census.has(row.subject, Place(row.account, row.target))
    match row.kind:
        case "create":
            return "done" if here else "again"
        case "copy":
            return "done" if arrived else "again"
        case "move" if arrived:
            return "cancel" if here else "done"
        case "remove" if not here:
            return "done"
        case "remove" if not row.purges and sim.census.totals[row.subject] == 1:
            return "cancel"
    return "again"


def _answer_for_letter(sim, install, row):
    text, letters = row.subject, sim.letters
    sends = [each for one in sim.installs for each in one.rows() if each.kind == "send" and each != row]
    will_be_sent = any(each.subject == text and each.state != "failed" for each in sends)
    if row.kind == "send":
        if letters.has_arrived(row.action.message_id):
            return "done"
        return "cancel" if letters.was_delivered(text) or will_be_sent else "again"
    if row.kind == "remove":
        return "again"
    if row.folder == "Sent":
        if sim.census.has(text, row.place):
            return "done"
        return "again" if any(each.group == row.group and each.subject == text for each in sends) else "cancel"
    needless = sim.census.has(text, row.place) or letters.was_delivered(text) or letters.is_superseded(text)
    return "cancel" if needless else "again"
