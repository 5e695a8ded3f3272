"""What happens around Shep: a phone, a maildir program, restores from backup, and time."""

from tests.model.census import ACCOUNTS, MAIL_FOLDERS, MAIL_PLACES, Place, header
from tests.model.install import is_sheps
from tests.model.shep_steps import HOUR
from tests.support import backups
from tests.support.messages import DATE


def phone_deliver(sim, random):
    (subject, raw), place = sim.new_mail(), Place(random.choice(ACCOUNTS), "INBOX")
    sim.say(f"{subject} to {place}")
    sim.phone(place).append(place.folder, raw, date=DATE)
    sim.look()


def phone_flag(sim, random):
    _, place, uid = _on_phone(sim, random)
    operation, flag = random.choice(("+FLAGS", "-FLAGS")), random.choice(("\\Seen", "\\Flagged"))
    sim.say(f"{operation} {flag}")
    sim.phone(place).store(place.folder, uid, operation, [flag])


def phone_move(sim, random):
    subject, place, uid = _on_phone(sim, random)
    sim.phone(place).move(place.folder, uid, _folder_without(sim, random, subject, place))
    sim.look()


def phone_copy(sim, random):
    subject, place, uid = _on_phone(sim, random)
    sim.phone(place).copy(place.folder, uid, _folder_without(sim, random, subject, place))
    sim.mail.allow_copy(subject)
    sim.look()


def phone_delete(sim, random):
    _, place, uid = _on_phone(sim, random)
    sim.phone(place).expunge(place.folder, uid)
    sim.look()


def _on_phone(sim, random):
    subject, place = sim.pick_mail(random, sorted(sim.census.copies))
    sim.say(f"{subject} in {place}")
    messages = sim.phone(place).fetch(place.folder, "1:*", bodies=True)
    uids = [uid for uid, flags, raw in messages if header(raw, "Subject") == subject and "\\Deleted" not in flags]
    return subject, place, uids[0]


def _folder_without(sim, random, subject, place):
    """The phone never puts a message where it is already, so every twin is Shep's."""
    folder = sim.pick(random, [each for each in MAIL_FOLDERS if not sim.census.has(subject, Place(place[0], each))])
    sim.say(f"to {folder}")
    return folder


def maildir_flag(sim, random, install):
    _, _, path = _in_maildir(sim, random, install)
    stem, _, letters = path.name.partition(":2,")
    changed = "".join(sorted(set(letters) ^ {random.choice("FS")}))
    sim.say(f"from :2,{letters} to :2,{changed}")
    path.rename(path.with_name(f"{stem}:2,{changed}"))


def maildir_rename(sim, random, install):
    subject, place, path = _in_maildir(sim, random, install)
    path.rename(_maildir_without(sim, random, install, subject, place) / "cur" / path.name)
    sim.refiled.add(subject)


def maildir_rewrite(sim, random, install):
    """neomutt moves a message by writing it out again, with headers of its own."""
    subject, place, path = _in_maildir(sim, random, install)
    target = _maildir_without(sim, random, install, subject, place)
    head, _, body = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n\n")
    raw = b"%s\nContent-Length: %d\n\n%s" % (head, len(body), body)
    (target / "cur" / f"{sim.step}.R1.mutt:2,{path.name.partition(':2,')[2]}").write_bytes(raw)
    path.unlink()
    if any(row.subject == subject and row.moves and row.kind == "remove" for row in install.rows()):
        sim.mail.allow_copy(subject)  # Its id is about to end, so if it comes back the file is taken for a copy.


def maildir_drop(sim, random, install):
    (subject, raw), place = sim.new_mail(), random.choice(MAIL_PLACES)
    sim.say(f"{subject} into {place}")
    (install.maildir(place) / "new" / f"{sim.step}.R1.procmail").write_bytes(raw)


def _in_maildir(sim, random, install):
    files = [each for account in ACCOUNTS for each in install.files(account) if is_sheps(each[2])]
    subject, place, path = sim.pick_mail(random, files)
    sim.say(f"{subject} in {place}")
    return subject, place, path


def _maildir_without(sim, random, install, subject, place):
    taken = {where.folder for each, where, _ in install.files(place.account) if each == subject}
    folder = sim.pick(random, [each for each in MAIL_FOLDERS if each not in taken])
    sim.say(f"to {folder}")
    return install.maildir(Place(place.account, folder))


def back_up_server(sim, random):
    account = random.choice(ACCOUNTS)
    sim.say(account)
    sim.server_backups[account] = backups.back_up_server(sim.mailboxes[account])


def restore_server(sim, random):
    account = sim.pick(random, sorted(sim.server_backups))
    sim.say(account)
    before = sim.census
    backups.restore_server(sim.mailboxes[account], sim.server_backups[account])
    sim.look()
    sim.mail.server_restored(before, sim.census)


def back_up_home(sim, random, install):
    install.backup = backups.back_up_home(install.world)


def restore_home(sim, random, install):
    _restore_install(sim, random, install, backups.restore_home)


def restore_data_dir(sim, random, install):
    _restore_install(sim, random, install, backups.restore_data_dir)


def _restore_install(sim, random, install, restore):
    backup = sim.pick(random, [install.backup] if install.backup else [])
    sim.mail.interrupted(install, sim.census.totals)
    restore(install.world, backup)
    sim.now += HOUR / 2  # Nobody restores a machine within moments of staging a send.
    sim.mail.install_restored(install)
    sim.letters.install_restored(install, wholly=restore is backups.restore_home)


def wait(sim, random):
    sim.say("two hours")
    sim.now += 2 * HOUR
