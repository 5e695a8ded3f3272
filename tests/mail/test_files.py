import mailbox
import os
import shutil
import subprocess

import pytest

from store.attachments import open_link, save_attachment
from store.errors import ShepError, UsageError
from store.mail import incoming
from store.mail.export import mbox_entry
from store.mail.incoming import prepare_message
from store.mail.parse import parse
from tests.mail.messages import ARRIVED, multipart, part, shown

TEXT = "From: a@x.org\nSubject: Café\n\nFrom here, déjà\n"
SEPARATOR = "From a@x.org Mon May  2 16:07:05 2005\n"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_exported_series_applies_with_git_am(tmp_path):
    def git(*arguments, stdin=None):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=Zoë", "-c", "user.email=z@x.org", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input=stdin, capture_output=True, check=True
        ).stdout

    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    for number, text in enumerate(["From now on, é = 1.\n>From before.", "Plain", f"Quoting:\n\n{SEPARATOR}and more"]):
        (tmp_path / "file").write_text(f"From {number} \n\t{'=' * 100}\n")
        git("add", "file")
        git("commit", "-m", f"Step {number}\n\n{text}")
    history = git("log", "--format=%an %at %T %B")
    stored = [
        (tmp_path / name).read_bytes().replace(b"\n", b"\r\n") for name in git("format-patch", "-3").decode().split()
    ]
    git("reset", "--hard", "HEAD~3")
    git("am", stdin=b"".join(piece for raw in stored for piece in mbox_entry(raw, ARRIVED)))
    assert git("log", "--format=%an %at %T %B") == history


def test_another_mbox_reader_gets_the_same_content(tmp_path):
    binary = part(b"a\r\nFrom b\r", "image/png", "Content-Transfer-Encoding: binary")
    encoded = part("From =C3=A9", "text/plain", "Content-Transfer-Encoding: quoted-printable")
    (tmp_path / "box").write_bytes(
        b"".join(mbox_entry(multipart("mixed", "\nFrom a\nFrom b", encoded, binary), ARRIVED)) * 2
    )
    box = mailbox.mbox(tmp_path / "box")
    found = [[each.get_payload(decode=True) for each in message.get_payload()] for message in box]
    box.close()
    assert found == [[b"From a\nFrom b", "From é".encode(), b"a\r\nFrom b\r"]] * 2


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_message_file_reads_the_same_however_it_was_saved(codec, line_end):
    for text in (TEXT, SEPARATOR + TEXT, "\n \n" + TEXT, TEXT.rstrip(), TEXT.replace("\n\n", "\n  \n")):
        assert prepare_message(text.replace("\n", line_end).encode(codec)) == TEXT.replace("\n", "\r\n").encode()


def test_legacy_bytes_in_a_message_file_are_kept():
    assert shown(prepare_message(part("Да".encode("koi8-r"), "text/plain; charset=koi8-r"))) == "Да"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"Dear Ana: hello\n\nBye", "does not start with mail headers"),
        (b"Subject: Hi\nDear Ana,\n", "Line 2"),
        (TEXT.encode("utf-16-le"), "NUL"),
        (TEXT.encode("utf-16")[:-1], "damaged"),
        ("Content-Type: text/plain; charset=koi8-r\n\nДа".encode("utf-16"), "another charset"),
        ("Content-Type: text/plain; charset=iso-8859-1\n\né".encode("utf-16"), "another charset"),
        (f"{SEPARATOR}{TEXT}\n{SEPARATOR}{TEXT}".encode(), "mbox of 2 messages"),
    ],
)
def test_what_is_not_one_message_is_refused_with_the_cause(data, cause):
    with pytest.raises(UsageError, match=cause):
        prepare_message(data)


def test_a_message_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(incoming, "MAX_MESSAGE_BYTES", 10)
    with pytest.raises(UsageError, match="limit"):
        prepare_message(TEXT.encode())


def attachment(name):
    return parse(part("data", f'application/pdf; name="{name}"')).attachments[0]


def test_saving_never_overwrites_follows_a_link_or_leaves_the_folder(tmp_path):
    folder = tmp_path / "saved"
    first = save_attachment(attachment("../a.tar.gz"), folder)
    (folder / "a (2).tar.gz").symlink_to(tmp_path / "outside")
    second = save_attachment(attachment("a.tar.gz"), folder)
    assert (first, second) == (folder / "a.tar.gz", folder / "a (3).tar.gz")
    assert (second.read_bytes(), second.stat().st_mode & 0o777) == (b"data", 0o600)
    assert list(tmp_path.iterdir()) == [folder]
    with pytest.raises(ShepError, match="Cannot save"):
        save_attachment(attachment("a"), first)


@pytest.mark.parametrize("url", ["file:///a", "javascript:a", "--help", "http://a b", "http://a\x1b", "mailto:a@x.org"])
def test_only_web_links_are_opened(url, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ShepError, match="Only http"):
        open_link(url)
