"""Each imitation has the habits that it claims."""

import re
import socket
from contextlib import ExitStack

import pytest

from tests.support.messages import make_message
from tests.support.providers import imitate

ALL, TRASH = "[Gmail]/All Mail", "[Gmail]/Trash"


@pytest.fixture
def connect():
    """Gives an account holding `count` messages, and a function that sends a command and returns the reply."""
    with ExitStack() as stack:

        def connect(name, count=3):
            mailbox = stack.enter_context(imitate(name)).new_user()
            mailbox.fill("INBOX", (make_message(str(number)) for number in range(1, count + 1)))
            connection = stack.enter_context(socket.create_connection((mailbox.host, mailbox.port), timeout=60))
            lines = stack.enter_context(connection.makefile(newline=""))

            def say(command):
                connection.sendall(f"tag {command}\r\n".encode())
                reply = ""
                for line in lines:
                    reply += line
                    if line.startswith("tag "):
                        break
                return reply

            say(f"LOGIN {mailbox.user} {mailbox.password}")
            return mailbox, say

        yield connect


def holding(mailbox, subject):
    return [folder for folder in mailbox.client().folders() if subject in mailbox.client().subjects(folder)]


def test_gmail_folders_are_labels_on_one_message(connect):
    mailbox, say = connect("gmail")
    assert re.search(r'\\All\b.*"\[Gmail\]/All Mail"', say('LIST "" "*" RETURN (SPECIAL-USE STATUS (MESSAGES))'))
    say("CREATE Work")
    say("SELECT INBOX")
    assert "tag BAD" in say("UID FETCH 1:* (FLAGS) (CHANGEDSINCE 1 VANISHED)")
    identity = re.search(r"X-GM-MSGID \d+", say("UID FETCH 1 (UID X-GM-MSGID)"))[0]
    assert " 1 1]" in say("UID COPY 1 Work")
    assert " 1 1]" in say("UID COPY 1 Work")
    say("UID STORE 1 +FLAGS (\\Flagged)")
    assert [message.flags for message in mailbox.client().messages("Work")] == [{"\\Flagged"}]
    assert " 1 1]" in say(f'UID MOVE 1 "{ALL}"')
    assert holding(mailbox, "1") == ["Work", ALL]
    mailbox.client().expunge("INBOX", 2)
    assert holding(mailbox, "2") == [ALL]
    say(f'SELECT "{ALL}"')
    assert identity in say("UID FETCH 1 (X-GM-MSGID BODY.PEEK[])")
    say("UID MOVE 2 INBOX")
    assert holding(mailbox, "2") == ["INBOX", ALL]
    say(f'UID MOVE 1 "{TRASH}"')
    assert holding(mailbox, "1") == [TRASH]
    mailbox.client().move(TRASH, 1, "INBOX")
    assert holding(mailbox, "1") == ["INBOX", ALL]
    mailbox.provider.over_bandwidth = True
    assert "tag NO [ALERT]" in say(f"LOGIN {mailbox.user} {mailbox.password}")


def test_microsoft_refuses_keywords_throttles_and_leaves_out_bodies(connect):
    mailbox, say = connect("microsoft")
    assert not re.search(r"MODSEQ|\\\*", say("SELECT INBOX"))
    assert "tag BAD" in say("UID STORE 1 +FLAGS.SILENT (\\Seen work)")
    assert "tag OK" in say("UID STORE 1 +FLAGS.SILENT (\\Seen)")
    mailbox.provider.empty_bodies = {2}
    assert re.findall(r"Subject: (\d)", say("UID FETCH 1:3 (UID BODY.PEEK[])")) == ["1", "3"]
    mailbox.provider.throttle_ms = 1500
    assert say("NOOP") == "tag BAD Request is throttled. Suggested Backoff Time: 1500 milliseconds\r\n"


def test_icloud_loses_vanished_and_rfc822(connect):
    mailbox, say = connect("icloud")
    assert "ENABLED QRESYNC" in say("ENABLE QRESYNC")
    say("SELECT INBOX")
    mailbox.client().expunge("INBOX", 2)
    assert "VANISHED" not in say("UID FETCH 1:9 (FLAGS) (CHANGEDSINCE 1 VANISHED)")
    assert "Subject" not in say("UID FETCH 1 (RFC822)")
    assert "tag BAD" in say("UID MOVE 1 Archive")
    assert "\\Sent" not in say('LIST "" "*"')


def test_yahoo_shows_a_window_limits_commands_and_mispairs_moves(connect):
    mailbox, say = connect("yahoo", count=6)
    mailbox.provider.window, mailbox.provider.message_limit = 4, 3
    assert "MESSAGELIMIT=3" in say("CAPABILITY")
    assert "MESSAGES 4" in say("STATUS INBOX (MESSAGES)")
    assert "* 4 EXISTS" in say("SELECT INBOX")
    assert re.fullmatch(r"(?s)\* 2 FETCH \(UID 4.*tag OK \[MESSAGELIMIT 3 4\].*", say("UID FETCH 1:* (UID)"))
    assert "* SEARCH 3\r" in say("UID SEARCH UIDBEFORE 4")
    assert "tag NO [MESSAGELIMIT 3 4]" in say("UID COPY 1:* Archive")
    assert " 5:6 2,1]" in say("UID MOVE 5:6 Archive")
    assert [message.subject for message in mailbox.client().messages("Archive")] == ["5", "6"]
    assert "* SEARCH 1 2\r" in say("UID SEARCH UID 1:2")


def test_courier_keeps_everything_under_the_inbox(connect):
    _, say = connect("courier")
    assert '(("INBOX." "."))' in say("NAMESPACE")
    assert "INBOX.Trash" in say('LIST "" "*"')
    assert "tag NO" in say("CREATE Outside")
    assert "MODSEQ" not in say("SELECT INBOX")
    assert "tag BAD" in say("UID MOVE 1 INBOX.Trash")


def test_a_bare_server_gives_no_receipts(connect):
    _, say = connect("bare")
    say("SELECT INBOX")
    assert re.match(r"tag OK [^\[]", say("UID COPY 1 Trash"))
    assert "tag BAD" in say("UID EXPUNGE 1")


def test_netease_wants_id_before_select(connect):
    _, say = connect("netease")
    assert "Unsafe Login" in say("EXAMINE INBOX")
    say('ID ("name" "test")')
    assert "tag OK" in say("EXAMINE INBOX")


def test_proton_moves_on_copy(connect):
    mailbox, say = connect("proton")
    say("SELECT INBOX")
    assert "tag OK [COPYUID" in say("UID COPY 1 Archive")
    assert holding(mailbox, "1") == ["Archive"]


def test_cyrus_refuses_bare_newlines_and_misses_the_top_of_vanished(connect):
    mailbox, say = connect("cyrus")
    assert "tag NO" in say("APPEND INBOX {7+}\r\nA: b\n\nc")
    for uid in (1, 3):
        mailbox.client().expunge("INBOX", uid)
    say("ENABLE QRESYNC")
    say("SELECT INBOX")
    assert "(EARLIER) 1\r" in say("UID FETCH 1:* (FLAGS) (CHANGEDSINCE 1 VANISHED)")
    assert "(EARLIER) 1,3\r" in say("UID FETCH 1:4294967295 (FLAGS) (CHANGEDSINCE 1 VANISHED)")
