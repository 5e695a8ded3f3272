import pytest

from store.accounts.manage import add_account
from store.accounts.mbsync import read_mbsync
from store.accounts.settings import Server
from store.errors import BadConfig

STORE = "IMAPStore far\nHost imap.example.org\nUser ana@example.org\n"
TWO_ACCOUNTS = r"""
# Work
IMAPAccount work
Host imap.example.org
User ana@example.org
PassCmd +"echo \"a#b\" | awk '{print $1}'"  # prompts
SSLType IMAPS
CertificateFile ~/ca.pem

IMAPStore work-far
Account work

MaildirStore work-near
Path ~/Mail/

Channel work
Far :work-far:
Near :work-near:
Patterns * !Trash "!Old Stuff/*"

imapstore uni
host mail.example.edu
port 1143
user s123
pass it's#secret
"""


@pytest.fixture
def read(home):
    def write_and_read(text, encoding="utf-8"):
        (home / ".mbsyncrc").write_bytes(text.encode(encoding))
        return read_mbsync(home / ".mbsyncrc")

    return write_and_read


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_accounts_carry_over(read, home, newline, encoding):
    work, uni = read(TWO_ACCOUNTS.replace("\n", newline), encoding).values()
    assert work.account.imap == Server(
        host="imap.example.org", port=993, login="ana@example.org", ca_file=str(home / "ca.pem")
    )
    assert (work.account.folders, work.account.exclude_folders, work.notes) == (("*",), ("Trash", "Old Stuff/*"), ())
    assert uni.account.imap == Server(host="mail.example.edu", port=1143, login="s123", security="starttls")
    assert (uni.password, uni.account.address) == ("it's#secret", "") and "address" in uni.notes[0]
    assert "it's#secret" not in repr(uni)


def test_an_imported_account_can_be_added_and_its_command_runs(read, path):
    seen = []
    add_account(path, "work", read(TWO_ACCOUNTS)["work"].account, None, lambda account, secret: seen.append(secret))
    assert [secret.value for secret in seen] == ["a#b"]


def test_xoauth2_makes_a_token_command(read):
    account = read(STORE + 'AuthMechs XOAUTH2\nPassCmd "oama access ana"')["far"].account
    assert (account.token_command, account.password_command) == ("oama access ana", None)


def test_an_unencrypted_server_is_upgraded_with_a_note(read):
    imported = read(STORE + "TLSType None")["far"]
    assert imported.account.imap.security == "starttls" and "STARTTLS" in imported.notes[0]


@pytest.mark.parametrize(
    ("channels", "folders", "excluded", "noted"),
    [
        (["Far :far:"], ("INBOX",), (), False),
        (['Master :far:"[Gmail]/Sent Mail"', "Far :far:"], ("[Gmail]/Sent Mail", "INBOX"), (), False),
        (["Far :far:Lists/\nPatterns * !old"], ("Lists/*",), ("Lists/old",), False),
        (['Far :far:\nPatterns * !Junk ![Gmail]* "[Gmail]/Sent"'], ("*", "[Gmail]/Sent"), ("Junk",), True),
        (["Far :far:\nPatterns * !Sent", "Far :far:Sent"], ("*", "Sent"), (), True),
        (["Far :far:\nPatterns % !Old%"], ("*",), (), True),
    ],
)
def test_no_folder_that_mbsync_synced_goes_missing(read, channels, folders, excluded, noted):
    imported = read(STORE + "".join(f"\nChannel c\n{channel}\n" for channel in channels))["far"]
    assert (imported.account.folders, imported.account.exclude_folders) == (folders, excluded)
    assert bool(imported.notes) == noted


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STORE + 'Pass "hunter2', "line 4 has an unclosed quote"),
        (STORE + "Pass hunter2 more", "line 4: Pass takes one value"),
        (STORE + "Port imaps", "Port"),
        (STORE + "TLSType SSL", "TLSType"),
        ("IMAPStore a\nAccount b", "missing IMAPAccount"),
        ("set folder = x", "Is it an mbsync config"),
    ],
)
def test_a_broken_file_is_refused_without_quoting_it(read, text, cause):
    with pytest.raises(BadConfig, match=cause) as caught:
        read(text)
    assert "hunter2" not in str(caught.value)
