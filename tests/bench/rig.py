"""The servers, mailboxes and stores that cases share. Each is built when a case first asks for it."""

import tempfile
from functools import cached_property
from pathlib import Path

from tests.bench import mailboxes
from tests.bench.clients import Mbsync, Shep
from tests.bench.processes import settle
from tests.bench.report import expect
from tests.support.dovecot import Dovecot


class Rig:
    def __init__(self, stack, root, scale, seed):
        self.stack, self.root, self.scale, self.seed = stack, root, scale, seed

    def scaled(self, number, least=200):
        return max(least, round(number * self.scale))

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    @cached_property
    def server(self):
        return self.stack.enter_context(Dovecot())

    @cached_property
    def compressing_server(self):
        return self.stack.enter_context(Dovecot(compress=True))

    @cached_property
    def large(self):
        return Pair(self, self.scaled(100_000, least=1000))


class Pair:
    """One inbox, and each side's copy of it."""

    def __init__(self, rig, size):
        self.size = size
        self.mailbox = mailboxes.build(rig.server, {"INBOX": size}, rig.seed)
        self._rig = rig

    @cached_property
    def shep(self):
        shep = Shep(self._rig.directory(), self.mailbox)
        settle()
        shep.first_sync = shep.synced(memory=True, downloaded=self.size)
        expect(shep.total(), self.size, "Messages in Shep's inbox")
        expect(len(list(shep.data_dir.glob("mail/work/INBOX/cur/*"))), self.size, "Files in Shep's maildir")
        expect(shep.search(f'"{mailboxes.LANDMARK}"'), [mailboxes.LANDMARK], "A search of the new index")
        shep.first_index_bytes = shep.index_bytes()
        return shep

    @cached_property
    def mbsync(self):
        mbsync = Mbsync(self._rig.directory(), self.mailbox)
        settle()
        mbsync.first_sync = mbsync.sync(memory=True)
        expect(len(mbsync.files()), self.size, "Files in mbsync's maildir")
        return mbsync
