"""Every kind, killed at every boundary and with each reply lost: the next sync ends up right."""

import pytest

from store.actions.flags import FLAGGED
from store.mail.compose.letter import Letter
from store.owner import doctor
from store.owner.sync import sync
from tests.support.crash import killed_at
from tests.support.importing import import_into, maildirs
from tests.support.messages import make_message
from tests.support.tiers import WITH_REAL_SERVERS, only_first

SERVERS = ("dovecot", "bare", "pymap")


class Case:
    """One round of one kind, on mail and folders of its own. `after` is what the server must then hold."""

    commands = ()
    is_partial = False  # Whether its mail has no body until the round is over.

    def __init__(self, world, number):
        self.world, self.number = world, number
        self.a, self.b = f"a{number}", f"b{number}"
        self.folder, self.renamed = f"F{number}", f"R{number}"
        if self.is_partial:
            world.configure({"accounts.work.body_max_kb": 0})
        self.set_up()
        world.sync()
        self.ids = {subject: world.entry(subject).id for subject in world.search(f"{self.a} OR {self.b}")}

    def set_up(self):
        self.world.deliver(self.a, self.b)

    @property
    def targets(self):
        return self.world.targets(self.a, self.b)

    def check(self):
        world = self.world
        found = {
            folder: [s for s in world.on_server(folder) if s in (self.a, self.b)] for folder in world.server.folders()
        }
        assert {folder: subjects for folder, subjects in found.items() if subjects} == self.after
        for subject in {subject for subjects in self.after.values() for subject in subjects} & self.ids.keys():
            assert world.entry(subject).id == self.ids[subject]
        assert world.search("is:gone") == []


class SetFlags(Case):
    commands = ("UID STORE",)
    after = property(lambda self: {"INBOX": [self.a, self.b]})

    def stage(self):
        self.world.producer.mark(self.targets, "flagged")

    def check(self):
        super().check()
        assert all(FLAGGED in self.world.server_message(subject).flags for subject in (self.a, self.b))


class Move(Case):
    commands = ("UID MOVE", "UID COPY", "UID STORE")
    after = property(lambda self: {"Archive": [self.a, self.b]})

    def stage(self):
        self.world.producer.move(self.targets, "Archive")


class Copy(Case):
    commands = ("UID COPY",)
    after = property(lambda self: {"INBOX": [self.a, self.b], "Archive": [self.a, self.b]})

    def stage(self):
        self.world.producer.copy(self.targets, "Archive")


class Remove(Case):
    commands = ("UID STORE", "UID EXPUNGE")
    after = property(lambda self: {"INBOX": [self.b]})

    def stage(self):
        self.world.producer.purge(self.world.targets(self.a))


class Create(Case):
    """Two identical messages: one match must not settle both rows."""

    commands = ("APPEND",)
    after = property(lambda self: {"Archive": [self.a, self.a]})

    def set_up(self):
        self.raw = make_message(self.a)

    def stage(self):
        with self.world.store.db.write():
            for _ in range(2):
                self.world.producer.save(self.raw, self.world.folder("Archive").id)


class Import(Case):
    """Two messages share an upload, one of them is then copied, and a third is on the server already."""

    commands = ("APPEND", "UID COPY")
    after = property(lambda self: {"INBOX": [self.a, self.b], "Archive": [self.a, self.a]})

    def set_up(self):
        self.raws = make_message(self.a), make_message(self.b), make_message(self.a)
        self.path = maildirs(self.world.root, {"Archive": [(self.raws[0], "F"), self.raws[2]], "INBOX": self.raws[:2]})

    def elsewhere(self):
        self.world.server.append("INBOX", self.raws[1])

    def stage(self):
        import_into(self.world, self.path)

    resume = stage

    def check(self):
        super().check()
        flagged = [each.raw for each in self.world.server.messages("Archive") if FLAGGED in each.flags]
        assert self.raws[0] in flagged and self.raws[2] not in flagged


class Update(Case):
    commands = ("APPEND", "UID STORE", "UID EXPUNGE")
    after = property(lambda self: {"Drafts": [self.b]})

    def set_up(self):
        self.draft = self.world.drafts.create(None, Letter(sender="me@example.com", subject=self.a))

    def stage(self):
        self.world.drafts.save(self.draft.id, self.draft.revision, Letter(sender="me@example.com", subject=self.b))

    def check(self):
        super().check()
        assert self.world.entry(self.b).id == self.ids[self.a]


class FolderCreate(Case):
    commands = ("CREATE",)
    after = property(lambda self: {self.folder: [self.a, self.b]})

    def stage(self):
        with self.world.store.db.write():
            self.world.folder_producer.create(None, self.folder)
            self.world.producer.move(self.targets, self.folder)


class FolderRename(Case):
    commands = ("RENAME",)
    after = property(lambda self: {self.renamed: [self.a, self.b]})

    def set_up(self):
        self.world.server.create(self.folder)
        self.world.deliver(self.a, self.b, folder=self.folder)

    def stage(self):
        self.world.folder_producer.rename(self.world.folder(self.folder).id, self.renamed)


class FolderDelete(FolderRename):
    commands = ("DELETE",)
    after = property(lambda self: {})

    def stage(self):
        folder = self.world.folder(self.folder)
        self.world.folder_producer.delete(folder.id, self.world.reader.contents(folder))

    def check(self):
        super().check()
        assert self.folder not in self.world.server.folders()


class Pull(Case):
    """Another client's changes, so that the kill falls on downloads, file changes and cursors."""

    after = property(lambda self: {"INBOX": [self.a], "Archive": [self.b]})

    def elsewhere(self):
        server = self.world.server
        server.store("INBOX", self.world.server_message(self.a).uid, "+FLAGS", [FLAGGED])
        server.move("INBOX", self.world.server_message(self.b).uid, "Archive")
        self.world.deliver(f"new{self.number}")

    def stage(self):
        pass


class PartialMove(Move):
    is_partial = True


class PartialRemove(Remove):
    is_partial = True


class Open(Pull):
    """A person opens one message, and a download brings the other."""

    is_partial = True
    after = property(lambda self: {"INBOX": [self.a, self.b]})

    def elsewhere(self):
        self.world.configure({"accounts.work.body_max_kb": None})

    def stage(self):
        self.world.open(self.a)


class Trim(Pull):
    """The bodies are let go."""

    after = Open.after

    def elsewhere(self):
        self.world.configure({"accounts.work.body_max_kb": 0})


KINDS = (SetFlags, Move, Copy, Remove, Create, Update, FolderCreate, FolderRename, FolderDelete)
ON_PARTIAL_MAIL = (PartialMove, PartialRemove)


def assert_right_after_one_sync(world, case):
    world.sync()
    assert world.states() == []
    case.check()
    if world.store.only("work").settings.body_max_kb is not None:
        world.configure({"accounts.work.body_max_kb": None})
        world.sync()
        case.check()
    world.assert_agrees()
    assert doctor.check(world.store) == []
    for folder in (case.folder, case.renamed):
        if folder in world.server.folders():
            world.server.delete(folder)
            world.configure({"sync.keep_gone_days": 0})
            world.sync()
            world.recovery.dismiss()
            world.sync()
            world.configure({"sync.keep_gone_days": 30})


# These are slow, so a plain run takes each kind on one server. The other pairs run with the real servers.
SLOWEST = (
    Pull,
    Remove,
    Open,
    Trim,
    Create,
    Import,
    FolderCreate,
    FolderDelete,
    FolderRename,
    PartialMove,
    PartialRemove,
)
PAIRS = [
    pytest.param(kind, server, marks=WITH_REAL_SERVERS if (row + column) % len(SERVERS) or kind in SLOWEST else [])
    for row, kind in enumerate([*KINDS, Pull, *ON_PARTIAL_MAIL, Open, Trim, Import])
    for column, server in enumerate(SERVERS)
]


@pytest.mark.parametrize(("kind", "server"), PAIRS)
def test_a_kill_at_any_boundary_loses_and_doubles_nothing(make_world, server, kind):
    world = make_world(server)
    for boundary in range(200):
        if kind in (*ON_PARTIAL_MAIL, Open, Trim) and boundary:
            world = make_world(server)  # A change of the limits would be about the mail of earlier rounds too.
        case = kind(world, boundary)
        getattr(case, "elsewhere", list)()
        groups = len(world.activity.history(None)), world.store.db.staged()

        def work(case=case):
            case.stage()
            sync(case.world.store)

        killed = killed_at(world, boundary, work)
        if groups == (len(world.activity.history(None)), world.store.db.staged()):
            case.stage()  # Killed before admission: there is no trace of it.
        getattr(case, "resume", list)()
        assert_right_after_one_sync(world, case)
        if not killed:
            break
    assert boundary > 8 and not killed


@pytest.mark.parametrize("server", only_first(*SERVERS))
@pytest.mark.parametrize("kind", (*KINDS, *ON_PARTIAL_MAIL, Import))
def test_a_lost_request_or_reply_loses_and_doubles_nothing(make_world, server, kind):
    world = make_world(server)
    cuts = 0
    for number, (command, drop) in enumerate((c, d) for c in kind.commands for d in ("drop_reply", "drop_request")):
        case = kind(world, number)
        case.stage()
        getattr(world.relay, drop)(f"^{command} ")
        cuts += world.sync(expect=None).exit_code == 75
        world.relay.clear_rules()
        assert_right_after_one_sync(world, case)
    assert cuts >= 2


@pytest.mark.parametrize("server", SERVERS)
def test_a_copy_that_cannot_be_proven_waits_for_a_person_and_pauses_its_group(make_world, server):
    world = make_world(server)
    world.deliver("one")
    world.sync()
    staged = world.producer.set_folders(world.targets("one"), ["Archive", "Junk"])
    world.relay.drop_reply("^UID COPY")
    world.sync(expect=75)
    copied_to = next(folder for folder in ("Archive", "Junk") if world.on_server(folder))
    world.server.expunge(copied_to, world.server_message("one", copied_to).uid)

    assert "needs review" in world.sync(expect=1).parked[0]
    assert world.states() == ["needs-review", "waiting"]
    world.recovery.resume([f"g{staged.group}"])
    world.sync()
    assert world.on_server(copied_to) == []

    world.recovery.resolve([f"g{staged.group}"], done=False)
    world.sync()
    assert (world.on_server(), world.on_server("Archive"), world.on_server("Junk")) == ([], ["one"], ["one"])


def test_an_older_twin_in_the_target_is_no_proof_of_an_upload(dovecot_world):
    world, raw = dovecot_world, make_message("twin")
    world.server.append("Archive", raw)
    world.sync()
    world.producer.save(raw, world.folder("Archive").id)
    world.relay.drop_request("^APPEND")
    world.sync(expect=75)
    world.sync()
    assert world.on_server("Archive") == ["twin", "twin"]
    assert len({entry.id for entry in world.entries("Archive")}) == 2


def test_a_failed_local_step_is_repaired_offline_without_repeating_the_command(dovecot_world, monkeypatch):
    world = dovecot_world
    world.deliver("one")
    world.sync()
    world.producer.move(world.targets("one"), "Archive")

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("store.backends.imap.transfer.TransferHandler.apply", full)
        assert "No space left" in str(world.sync(expect=1).error)
    assert world.states() == ["acknowledged"]
    world.relay.down = True
    world.sync(expect=75)
    assert world.states() == []
    assert len(list((world.data_dir / "mail/work/Archive/cur").iterdir())) == 1
    assert sum("MOVE" in line for line in world.relay.commands) == 1
