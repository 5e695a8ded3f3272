"""What a person does in Shep. None of it reaches a server before a sync.

A step takes the simulation, the step's own random numbers and an install, and says what it does before doing it.
"""

from contextlib import closing

import msgspec

from store.actions.intents.flagging import MARKINGS
from store.mail.compose.letter import Letter
from store.owner.opening import Opener
from store.producer.producer import Target
from store.producer.staging import Options
from store.reader.drafts import DraftReader
from tests.model.careful_person import approve_group, cancel_row
from tests.model.census import ACCOUNTS, MAIL_FOLDERS, MAIL_PLACES, Fault, Place, header
from tests.model.install import is_sheps

HOUR = 3600


def mark(sim, random, install):
    chosen, how = sim.pick_mail(random, install.listed()), random.choice(sorted(MARKINGS))
    _stage(sim, random, f"{chosen.subject} {how}", install.world.producer.mark, [Target(chosen.message)], how)


def move(sim, random, install):
    _transfer(sim, random, install, install.world.producer.move, across=False)


def move_across(sim, random, install):
    group = _transfer(sim, random, install, install.world.producer.move, across=True)
    rewritten = {subject for account in ACCOUNTS for subject, _, path in install.files(account) if not is_sheps(path)}
    for subject in rewritten & {row.subject for row in install.rows() if row.group == group}:
        sim.mail.allow_copy(subject)  # neomutt has moved it too, and each move is made.


def copy(sim, random, install):
    _allow_copies(sim, install, _transfer(sim, random, install, install.world.producer.copy, across=False))


def copy_across(sim, random, install):
    _allow_copies(sim, install, _transfer(sim, random, install, install.world.producer.copy, across=True))


def purge(sim, random, install):
    chosen = sim.pick_mail(random, install.listed() + install.gone())
    targets = [Target(chosen.message, chosen.folder)]
    _stage(sim, random, f"{chosen.subject} in {chosen.place}", install.world.producer.purge, targets)


def restore_gone(sim, random, install):
    chosen = sim.pick_mail(random, install.gone())
    text = f"{chosen.subject} in {chosen.place.account}"
    if chosen.subject in {subject for subject, _, path in install.files(chosen.place.account) if not is_sheps(path)}:
        sim.mail.allow_copy(chosen.subject)  # Once it is back, the file that the person saved of it asks for a copy.
    _allow_copies(sim, install, _stage(sim, random, text, install.world.producer.restore, [Target(chosen.message)]))


def save(sim, random, install):
    (subject, raw), place = sim.new_mail(), random.choice(MAIL_PLACES)
    _stage(sim, random, f"{subject} to {place}", install.world.producer.save, raw, install.folder(place))


def open_mail(sim, random, install):
    chosen = sim.pick_mail(random, [each for each in install.listed() if each.is_partial])
    sim.say(f"{chosen.subject} in {chosen.place}")
    with closing(Opener(install.world.store)) as opener:
        opener.download([chosen.message])
    if (found := header(install.world.reader.raw(chosen.message), "Subject")) != chosen.subject:
        raise Fault(f"wrong body: {install} shows {found} for {chosen.subject}")


def limit_bodies(sim, random, install):
    sim.pick(random, range(sim.limits_bodies))
    sim.say("off" if (wanted := random.random() < 0.3) else "on")
    install.keep_bodies(wanted)


def draft(sim, random, install):
    account = random.choice(ACCOUNTS)
    letter = _letter(sim, account)
    sim.say(f"{letter.subject} in {account}")
    install.world.drafts.create(account, letter)


def edit_draft(sim, random, install):
    opened, _ = _open_draft(sim, random, install)
    text = sim.letters.new_text(edited_from=opened.letter.subject)
    sim.say(f"to {text}")
    letter = msgspec.structs.replace(opened.letter, subject=text, body=f"The text {text}.\n")
    install.world.drafts.save(opened.id, opened.revision, letter)


def send_draft(sim, random, install, at=None):
    opened, uploaded = _open_draft(sim, random, install)
    group = _stage(sim, random, "", install.world.drafts.send, opened.id, opened.revision, at)
    _note_send(sim, install, group, uploaded)


def send_later(sim, random, install):
    send_draft(sim, random, install, at=sim.now + HOUR)


def send(sim, random, install):
    account = random.choice(ACCOUNTS)
    letter = _letter(sim, account)
    group = _stage(sim, random, f"{letter.subject} from {account}", install.world.drafts.send_letter, account, letter)
    _note_send(sim, install, group, uploaded=False)


def approve(sim, random, install):
    row = sim.pick(random, [row for row in install.rows() if row.state == "held"])
    sim.say(f"g{row.group}: {row.label}, {row.subject}")
    approve_group(sim, install, row)


def cancel(sim, random, install):
    row = sim.pick(random, [row for row in install.rows() if row.state in ("held", "queued", "waiting", "failed")])
    sim.say(str(row))
    cancel_row(sim, install, row)


def retry(sim, random, install):
    row = sim.pick(random, [row for row in install.rows() if row.state == "failed"])
    sim.say(str(row))
    install.world.recovery.retry([row.name])


def undo(sim, random, install):
    _reversed(sim, install, install.world.history.undo())


def redo(sim, random, install):
    _reversed(sim, install, install.world.history.redo())


def undo_any(sim, random, install):
    group = sim.pick(random, install.recent_groups())
    sim.say(f"g{group}")
    _reversed(sim, install, install.world.history.undo(group))


def redo_any(sim, random, install):
    group = sim.pick(random, install.recent_groups())
    sim.say(f"g{group}")
    _reversed(sim, install, install.world.history.redo(group))


def _stage(sim, random, text, decide, *arguments):
    hold = random.random() < 0.15 and "hold" not in sim.without
    sim.say(f"{text}{' --hold' * hold}".strip())
    group = decide(*arguments, options=Options(hold=hold)).group
    sim.say(f"= g{group}" if group else "= nothing to do")
    return group


def _transfer(sim, random, install, decide, across):
    chosen = sim.pick_mail(random, install.listed())
    (account,) = [each for each in ACCOUNTS if (each != chosen.place.account) == across]
    to = random.choice([Place(account, each) for each in MAIL_FOLDERS if Place(account, each) != chosen.place])
    text = f"{chosen.subject} from {chosen.place} to {to}"
    return _stage(sim, random, text, decide, [Target(chosen.message, chosen.folder)], install.folder(to))


def _allow_copies(sim, install, group):
    for subject in [row.subject for row in install.rows() if row.group == group and row.adds_a_copy]:
        sim.mail.allow_copy(subject)


def _reversed(sim, install, reversal):
    sim.say(f"= {f'g{reversal.group}, ' if reversal.group else ''}{reversal.summary()}")
    if reversal.verb == "Redid":
        _allow_copies(sim, install, reversal.group)  # To redo a copy is to ask for one.


def _letter(sim, account):
    text = sim.letters.new_text()
    return Letter(sender=sim.mailboxes[account].user, to="bo@example.org", subject=text, body=f"The text {text}.\n")


def _open_draft(sim, random, install):
    """One of this install's drafts or a message in Drafts, and whether its text is known to have been uploaded."""
    drafts = install.world.drafts
    own = DraftReader(install.world.store).list()
    choices = [(each.subject, each.id, None, each.synced and bool(each.message)) for each in own]
    in_drafts = [each for each in install.listed() if each.place.folder == "Drafts"]
    known = {each.message for each in own}
    choices += [(each.subject, None, each.message, True) for each in in_drafts if each.message not in known]
    text, draft, message, uploaded = sim.pick(random, sorted(choices, key=lambda choice: choice[0]))
    sim.say(text)
    opened = drafts.reopen(draft) if draft else drafts.open_message(message)
    return opened, uploaded and opened.letter.subject == text


def _note_send(sim, install, group, uploaded):
    (row,) = [row for row in install.rows() if row.group == group and row.kind == "send"]
    sim.letters.send_asked(install, row, uploaded, sim.now)
