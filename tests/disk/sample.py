"""`python -m tests.disk.sample` stores a sample of the current format. A released sample is never made again."""

import tarfile
import tempfile
from pathlib import Path

from store.disk.migrations import FORMAT
from store.mail.compose.letter import Letter
from tests.support.providers import imitate
from tests.support.smtp_server import SmtpServer
from tests.support.world import World

CONFIG = """data_dir = "data"
state_dir = "state"
[accounts.work]
address = "user1@example.com"
password_command = "false"
imap = { host = "127.0.0.1" }
"""


def unpack(archive, folder):
    with tarfile.open(archive) as sample:
        sample.extractall(folder, filter="data")
    (folder / "config.toml").write_text(CONFIG)
    return folder / "config.toml"


def _anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    with tempfile.TemporaryDirectory() as root, imitate("pymap") as server, SmtpServer() as smtp:
        world = World(Path(root))
        world.add_account("work", server.new_user(), smtp)
        world.deliver("flagged", "moved", "queued move", "gone")
        world.deliver("kept", body="Crème\n")
        world.sync()
        world.producer.file_as(world.targets("moved"), "archive")
        world.producer.mark(world.targets("flagged"), "flagged")
        world.server.expunge("INBOX", world.server_message("gone").uid)
        world.sync()
        world.producer.file_as(world.targets("queued move"), "archive")
        world.drafts.create(None, Letter(subject="draft", body="Half a thought\n"))
        world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="outgoing"))
        world.folder_producer.create(None, "Queued")
        world.close()
        with tarfile.open(Path(__file__).parent / f"formats/{FORMAT}.tar.xz", "w:xz") as sample:
            sample.add(world.data_dir, "data", filter=_anonymous)


if __name__ == "__main__":
    main()
