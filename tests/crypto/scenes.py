"""What the tests of signed and encrypted mail share."""

import base64
import json
import quopri
import socket
import threading
from collections import namedtuple
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote_from_bytes

from tests.support.keyrings import entity, message, multipart

SECRET = "zebraquartz"  # In every text, subject and file that must not be stored in clear.
Delivery = namedtuple("Delivery", "sender recipients content")


def secret_mail(bo, ana, **fields):
    """Signed and encrypted, with a protected subject and a file."""
    file = entity(f"The file says {SECRET}.\n", f'text/plain; name="{SECRET}.txt"', "Content-Disposition: attachment\n")
    headers = f"From: {bo.address}\r\nTo: {ana.address}\r\nSubject: Plan {SECRET}\r\n".encode()
    content = headers + multipart('mixed; hp="cipher"', entity(f"Meet at the {SECRET} gate.\n"), file)
    return message(bo.encrypted(content, ana), to=ana.address, subject="[...]", **fields)


def receive(world, raw, folder="INBOX"):
    """Returns its id."""
    before = {entry.id for entry in world.entries(folder)} if (world.data_dir / "index.sqlite").exists() else set()
    world.server.append(world.roles.get(folder, folder), raw)
    world.sync()
    (new,) = {entry.id for entry in world.entries(folder)} - before
    return new


def ask(world, *arguments, **options):
    return json.loads(world.shep(*arguments, "--json", **options).stdout)


def delivered(world):
    return [Delivery(*each) for each in world.smtp.delivered]


def leaks(world, *folders):
    """The files and the server's messages that hold the secret, also in a transfer encoding."""
    word = SECRET.encode()
    forms = [word, *(base64.b64encode(b"x" * shift + word)[4:-4] for shift in range(3))]
    held = {str(path): _read(path) for each in (world.root, *folders) for path in Path(each).rglob("*")}
    held |= {f"{name}:{each.uid}": each.raw for name in world.server.folders() for each in world.server.messages(name)}
    held |= {f"smtp:{number}": each.content for number, each in enumerate(delivered(world))}
    return [name for name, data in held.items() if SECRET in name or any(map(_joined(data).__contains__, forms))]


def _joined(data):
    return data + quopri.decodestring(data[:100_000]) + data.replace(b"\r", b"").replace(b"\n", b"")


def _read(path):
    try:
        return path.read_bytes()
    except OSError:  # A folder, or a file that has just gone.
        return b""


def serve_wkd(home, published):
    """Stands in for dirmngr, which is the part of GnuPG that uses the network."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(home / "S.dirmngr"))
    listener.listen()

    def talk():
        with listener:
            for _ in published:
                with listener.accept()[0] as connection, connection.makefile("rwb", buffering=0) as stream:
                    stream.write(b"OK\n")
                    for line in takewhile(b"BYE\n".__ne__, stream):
                        key = published.get(line.split()[-1].decode()) if line.startswith(b"WKD_GET") else b""
                        data = b"2.2.40" if line.startswith(b"GETINFO") else key or b""
                        for at in range(0, len(data), 200):
                            stream.write(f"D {quote_from_bytes(data[at : at + 200])}\n".encode())
                        stream.write(b"ERR 58 No data\n" if key is None else b"OK\n")

    threading.Thread(target=talk, daemon=True).start()
