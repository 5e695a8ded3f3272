"""File backups of a Dovecot account and of a Shep install, put back as an administrator or a person would.

A backup is a directory beside what it copies, and can be restored any number of times. No sync may be running.
"""

import os
import shutil
import tempfile
from pathlib import Path


def back_up_server(mailbox):
    """Copies the account's maildirs with Dovecot's UID lists and indexes."""
    mail = _idle_mail_directory(mailbox)
    backup = _new_directory(mail.parent)
    _copy_tree(mail, backup)
    return backup


def restore_server(mailbox, backup):
    """Each folder keeps its UIDVALIDITY, so the UIDs that were issued since the backup will be issued again."""
    mail = _idle_mail_directory(mailbox)
    restored = _new_directory(mail.parent)
    _copy_tree(backup, restored)
    # Swapped whole, because the process of a connection that was just cut may still be closing its folder.
    mail.rename(_new_directory(mail.parent))
    restored.rename(mail)


def back_up_home(world):
    """Copies `data_dir` and `state_dir`."""
    world.reopen()
    backup = _new_directory(world.root)
    for directory in (world.data_dir, world.state_dir):
        if directory.exists():
            _copy_tree(directory, backup / directory.name)
    return backup


def restore_home(world, backup):
    """Rolls back both directories in place, as a disk image does. Nothing on the machine shows that it happened."""
    restore_data_dir(world, backup)
    shutil.rmtree(world.state_dir, ignore_errors=True)
    if (backup / world.state_dir.name).exists():
        _copy_tree(backup / world.state_dir.name, world.state_dir)


def restore_data_dir(world, backup):
    """Rolls back `data_dir` in place. Shep can tell from `state_dir`, if a row has been dispatched since."""
    world.reopen()
    for path in world.data_dir.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != "index.sqlite":  # Overwritten instead, so that it keeps its inode.
            path.unlink()
    _copy_tree(backup / world.data_dir.name, world.data_dir)


def _idle_mail_directory(mailbox):
    mailbox.client().close()
    return getattr(mailbox, "backend", mailbox)._mail


def _new_directory(parent):
    return Path(tempfile.mkdtemp(prefix="backup-", dir=parent))


def _copy_tree(source, target):
    """Like `cp -a`: keeps times, owners and the hard links within the tree."""
    copies = {}

    def copy(old, new):
        first = copies.setdefault(os.stat(old).st_ino, new)
        if first == new:
            shutil.copy2(old, new)
        else:
            os.link(first, new)

    shutil.copytree(source, target, copy_function=copy, dirs_exist_ok=True)
    owner = source.stat()
    if owner.st_uid != os.getuid():  # Under root, Dovecot runs as another user.
        for path in (target, *target.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)
