"""Another device on the same account. It shares no code with Shep, so it is an independent witness."""

import base64
import email
import email.policy
import imaplib
import re
import socket
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple


class ServerMessage(NamedTuple):
    uid: int
    flags: set[str]
    raw: bytes
    subject: str


def encode_name(name):
    """Modified UTF-7 (RFC 3501 §5.1.3)."""

    def shift(run):
        return "&" + base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return re.sub(r"[^ -~]+", shift, name.replace("&", "&-"))


def decode_name(name):
    def unshift(run):
        return base64.b64decode(run[1] + "==", b"+,").decode("utf-16-be") if run[1] else "&"

    return re.sub(r"&([^-]*)-", unshift, name)


class _Connection(imaplib.IMAP4):
    def append_exactly(self, *arguments, raw):
        """`append` would rewrite the message's line ends."""
        self.literal = raw
        return self._simple_command("APPEND", *arguments)


class OtherClient:
    """Folder names are Unicode, with "/" between levels and without the server's prefix. Refusals raise."""

    def __init__(self, host, port, user, password, *, prefix="", delimiter="/"):
        self._address = (host, port)
        self._login = (user, password)
        self._prefix = prefix
        self._delimiter = delimiter
        self._imap = self._verbatim = None
        self._lock = threading.RLock()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        """Log out. The next call logs in again."""
        with self._lock:
            if self._verbatim:
                self._verbatim.close()
            imap, self._imap = self._imap, None
            if imap:
                try:
                    imap.logout()
                except (OSError, imap.error):
                    with suppress(OSError):
                        imap.shutdown()

    def verbatim(self):
        """A client that takes the server's own names for folders, so it can reach those of other namespaces."""
        self._verbatim = self._verbatim or OtherClient(*self._address, *self._login)
        return self._verbatim

    def command(self, name, *words):
        """Any other command, such as SETACL."""
        with self._session() as imap:
            _ok(imap.xatom(name, *words))

    def folders(self):
        """The folders that can hold mail, sorted."""
        with self._session() as imap:
            return self._names(_ok(imap.list()), skip="\\noselect")

    def subscriptions(self):
        """Also those of folders that no longer exist."""
        with self._session() as imap:
            return self._names(_ok(imap.lsub()))

    def _names(self, rows, skip=None):
        names = []
        for row in filter(None, rows):
            line, literal = row if isinstance(row, tuple) else (row, None)
            attributes, name = re.fullmatch(r"\((.*?)\) \S+ (.*)", line.decode()).groups()
            if literal:
                name = literal.decode()
            elif name.startswith('"'):
                name = re.sub(r"\\(.)", r"\1", name[1:-1])
            if skip not in attributes.lower().split():
                names.append(decode_name(name).removeprefix(self._prefix).replace(self._delimiter, "/"))
        return sorted(names)

    def messages(self, folder):
        """Everything in the folder, in UID order."""
        found = []
        for uid, flags, raw in self.fetch(folder, "1:*", bodies=True):
            subject = email.message_from_bytes(raw, policy=email.policy.default)["Subject"]
            found.append(ServerMessage(uid, flags, raw, str(subject or "")))
        return found

    def fetch(self, folder, uids, *, bodies):
        """(UID, flags, bytes or None) for each message in an IMAP set of UIDs."""
        with self._session() as imap:
            if _ok(imap.select(self._wire(folder), readonly=True))[-1] == b"0":
                return []
            rows = iter(_ok(imap.uid("FETCH", uids, "(UID FLAGS BODY.PEEK[])" if bodies else "(UID FLAGS)")))
        found = {}
        for row in filter(None, rows):
            items, raw = (row[0] + next(rows), row[1]) if isinstance(row, tuple) else (row, None)
            uid = re.search(rb"UID (\d+)", items)
            if uid and (raw is not None or not bodies):
                flags = set(re.search(rb"FLAGS \((.*?)\)", items)[1].decode().split()) - {"\\Recent"}
                found[int(uid[1])] = (int(uid[1]), flags, raw)
        return [found[uid] for uid in sorted(found)]

    def subjects(self, folder):
        return sorted(message.subject for message in self.messages(folder) if "\\Deleted" not in message.flags)

    def snapshot(self):
        return {folder: self.messages(folder) for folder in self.folders()}

    def uidvalidity(self, folder):
        with self._session() as imap:
            _ok(imap.select(self._wire(folder), readonly=True))
            return int(imap.response("UIDVALIDITY")[1][-1])

    def append(self, folder, raw, flags=(), date=None):
        with self._session() as imap:
            when = date and imaplib.Time2Internaldate(date)
            _ok(imap.append_exactly(self._wire(folder), _flag_list(flags) if flags else None, when, raw=raw))

    def store(self, folder, uid, operation, flags):
        with self._session(folder) as imap:
            _ok(imap.uid("STORE", str(uid), operation, _flag_list(flags)))

    def copy(self, folder, uid, destination):
        with self._session(folder) as imap:
            _ok(imap.uid("COPY", str(uid), self._wire(destination)))

    def move(self, folder, uid, destination):
        with self._session(folder) as imap:
            if b"MOVE" in _ok(imap.capability())[-1].split():
                _ok(imap.uid("MOVE", str(uid), self._wire(destination)))
            else:
                self.copy(folder, uid, destination)
                self.expunge(folder, uid)

    def expunge(self, folder, uid):
        """Remove this message for good, and no other. Dovecot obeys UID EXPUNGE even when it does not offer it."""
        with self._session(folder) as imap:
            _ok(imap.uid("STORE", str(uid), "+FLAGS.SILENT", "(\\Deleted)"))
            _ok(imap.uid("EXPUNGE", str(uid)))

    def create(self, folder):
        with self._session() as imap:
            _ok(imap.create(self._wire(folder)))

    def rename(self, folder, new_name):
        with self._session("INBOX") as imap:  # Servers hang up on a client whose open folder goes.
            _ok(imap.rename(self._wire(folder), self._wire(new_name)))

    def delete(self, folder):
        with self._session("INBOX") as imap:
            _ok(imap.delete(self._wire(folder)))

    @contextmanager
    def _session(self, folder=None):
        with self._lock:
            if self._imap:
                try:
                    self._imap.untagged_responses.clear()
                    _ok(self._imap.noop())
                except (OSError, imaplib.IMAP4.error):
                    self.close()
            if not self._imap:
                self._imap = _Connection(*self._address, timeout=120)
                self._imap.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._imap.login(*self._login)
            self._imap.is_readonly = True  # Or imaplib objects to a READ-ONLY left over from the last call.
            if folder:
                _ok(self._imap.select(self._wire(folder)))
            yield self._imap

    def _wire(self, folder):
        name = folder if folder == "INBOX" else self._prefix + folder.replace("/", self._delimiter)
        return '"' + re.sub(r'["\\]', r"\\\g<0>", encode_name(name)) + '"'


def _flag_list(flags):
    return f"({flags if isinstance(flags, str) else ' '.join(flags)})"


def _ok(reply):
    status, data = reply
    if status != "OK":
        raise imaplib.IMAP4.error(f"{status} {data}")
    return data
