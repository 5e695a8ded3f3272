"""New mail goes first to the user's hook, and what is then still unread in the inbox to the desktop."""

import os
import signal
import tempfile
from contextlib import suppress
from subprocess import DEVNULL, Popen, TimeoutExpired

from store.backends.session import Session
from store.disk import arrivals
from store.mail.text import clean_line
from store.terms import MessageId

HOOK_SECONDS = 600
_NAMED = 3


def announce(session: Session) -> None:
    db, account, settings = session.db, session.account.id, session.config.sync
    untold = arrivals.to_notify(db, account)
    for first_download in (True, False):
        if not (messages := arrivals.whole(db, account, first_download)):
            continue
        if settings.new_mail_hook:
            _run_hook(session, settings.new_mail_hook, messages, first_download)
        # Forgotten only now, so that a crash repeats the hook rather than let mail slip past it.
        with db.write():
            arrivals.forget(db, messages)
    if untold:
        with db.write(durable=False):
            (arrivals.note_notified if settings.new_mail_hook else arrivals.forget)(db, untold)
        if settings.notify:
            _notify(session, untold)


def _run_hook(session: Session, command: str, messages: list[MessageId], first_download: bool) -> None:
    environment = os.environ | {"SHEP_CONFIG": str(session.config.path), "SHEP_ACCOUNT": session.account.name}
    environment["SHEP_FIRST_DOWNLOAD"] = str(int(first_download))
    # Files, not pipes: the hook need not read its input, and may leave something running.
    with tempfile.TemporaryFile() as ids, tempfile.TemporaryFile() as errors:
        ids.write(b"".join(b"%d\n" % message for message in messages))
        ids.seek(0)
        hook = Popen(
            command, shell=True, stdin=ids, stdout=DEVNULL, stderr=errors, env=environment, start_new_session=True
        )
        try:
            if hook.wait(HOOK_SECONDS):
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - 300))
                said = clean_line(errors.read().decode(errors="replace"))
                session.report.notices.append(f"The new-mail hook failed (exit {hook.returncode}). {said}".strip())
        except TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(hook.pid, signal.SIGKILL)
            hook.wait()
            session.report.notice(f"The new-mail hook was stopped after {HOOK_SECONDS} seconds.")


def _notify(session: Session, messages: list[MessageId]) -> None:
    from store.notify import notify  # Most syncs bring no mail, and need not load it.

    unread = arrivals.unread_in_inbox(session.db, messages)
    if len(unread) == 1:
        notify(*unread[0])
    elif unread:
        lines = "\n".join(f"{sender}: {subject}" for sender, subject in unread[:_NAMED])
        notify(f"{len(unread):,} new messages in {session.account.name}", lines)
