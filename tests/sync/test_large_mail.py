"""No step in the life of a large message holds it in memory."""

import base64
import errno
import io
import random
import socket
import tracemalloc

import pytest

from shep_tui.model.bodies import render_body
from store import raw as raws
from store.attachments import save_attachment
from store.backends import parsing
from store.backends.imap import bodies, wire
from store.backends.imap.responses import Fetches
from store.disk import find_rows
from store.disk.database import DiskError
from store.mail.export import mbox_entry
from store.mail.parse import parse
from store.owner import doctor
from store.producer.producer import Target
from tests.mail.messages import multipart, part
from tests.support.dovecot import Dovecot
from tests.support.world import World

FETCH = b"* 1 FETCH (UID 7 %bBODY[] {20}\r\ntwenty bytes of mail)\r\n"


class FullDisk(io.BytesIO):
    def __init__(self, dir):
        super().__init__()

    def writelines(self, pieces):
        next(pieces)
        raise OSError(errno.ENOSPC, "No space left on device")


def with_attachment(subject, data):
    encoded = base64.encodebytes(data).replace(b"\n", b"\r\n")
    file = part(encoded, "application/zip; name=a.zip", "Content-Transfer-Encoding: base64")
    return b"From: b@example.org\r\nSubject: %b\r\n" % subject + multipart("mixed", part("Hello"), file)


def test_a_large_message_is_synced_read_moved_and_purged_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(raws, "PIECE_BYTES", 1 << 16)
    data = random.Random(1).randbytes(6 << 20)
    raw, world = with_attachment(b"Large", data), World(tmp_path)
    with Dovecot() as server, server.new_user() as work, server.new_user() as home:
        world.mailbox = work  # So that no relay is started, which would hold whole replies.
        world.add_account("work", work)
        world.add_account("home", home)
        work.fill("INBOX", [with_attachment(b"Small", b"")])
        world.sync()  # It loads the modules, which must not count.
        work.fill("INBOX", [raw])
        tracemalloc.start()
        try:
            world.sync()
            stored = world.reader.raw(world.entry("Large").id)
            saved = save_attachment(parse(stored).attachments[0], tmp_path)
            exported = sum(map(len, mbox_entry(stored, 0)))
            files = render_body(stored, "text").files
            world.producer.move(world.targets("Large"), world.folder("INBOX", "home").id)
            world.sync()
            (moved,) = world.entries(account="home")
            assert world.reader.raw(moved.id) == raw
            assert doctor.check(world.store) == []
            world.producer.purge([Target(moved.id)])
            world.sync()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert (work.client().subjects("INBOX"), home.client().subjects("INBOX")) == (["Small"], [])
        world.close()
    assert saved.read_bytes() == data and files[0].size == len(data) < exported
    assert peak < len(raw) / 2


def test_a_message_in_a_file_is_not_sent_to_the_parser_process(world, monkeypatch):
    monkeypatch.setattr(wire, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(parsing, "APART_FROM_MESSAGES", 1)
    monkeypatch.setattr(bodies, "MOST_MESSAGES", 1)
    for subject, size in ((b"a", 1), (b"b", 1000), (b"c", 1)):
        world.server.append("INBOX", with_attachment(subject, bytes(size)))
    world.sync()
    world.assert_agrees()


def test_a_large_saved_message_is_uploaded_from_a_file(world, monkeypatch):
    monkeypatch.setattr(find_rows, "IN_MEMORY_BYTES", 10)
    world.sync()
    raw = with_attachment(b"Saved", b"data")
    world.producer.save(raw, world.folder("inbox").id)
    world.sync()
    assert world.server_message("Saved").raw == raw


@pytest.fixture
def receiving(monkeypatch, tmp_path):
    """A connection that has these bytes to read, and spools literals of more than ten."""
    monkeypatch.setattr(wire, "IN_MEMORY_BYTES", 10)
    monkeypatch.setattr(wire, "SPOOLED_PIECE_BYTES", 8)
    connection = wire.Wire.__new__(wire.Wire)
    connection._host, connection.spool = "server", tmp_path

    def receive(data):
        connection._stream = io.BytesIO(data)
        return connection

    with socket.socket() as connection.socket:
        yield receive


@pytest.mark.parametrize("unusual", [b"", b"X-OTHER (a) "])
def test_a_large_literal_comes_as_a_file(receiving, unusual):
    connection, heard, fetches = receiving(FETCH % unusual), [], Fetches(whole=True)
    connection.on_piece = lambda: heard.append(1)
    fetches.take(connection.read())
    body = fetches.of([7])[7].body
    assert isinstance(body, raws.FileBytes) and body == b"twenty bytes of mail" and len(heard) == 3


def test_a_literal_that_is_cut_short_is_a_lost_connection(receiving):
    with pytest.raises(wire.ConnectionLost):
        receiving((FETCH % b"")[:-10]).read()


def test_a_full_disk_is_told_as_such_and_drops_the_connection(receiving, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", FullDisk)
    connection = receiving(FETCH % b"")
    with pytest.raises(DiskError, match="No space left"):
        connection.read()
    assert connection.socket.fileno() == -1
