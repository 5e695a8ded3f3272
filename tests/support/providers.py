"""Imitations of mail providers: Dovecot behind a relay that bends it to each one's known habits.

    with imitate("gmail") as server:
        mailbox = server.new_user()

They follow RFCs and public bug reports, and have not been compared with live accounts.
"""

import hashlib
import re
import threading
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

from tests.support.dovecot import BARE, Dovecot
from tests.support.imap_servers import HOST, ROLES, Mailbox, Server
from tests.support.other_client import OtherClient, decode_name
from tests.support.pymap_server import Pymap
from tests.support.real import cyrus, others
from tests.support.relay import Passthrough, Relay, Reply, uid_ranges, uid_set

LOGINS = ("LOGIN", "AUTHENTICATE")
OPENS = ("SELECT", "EXAMINE")
COPYUID = re.compile(rb"\[COPYUID (\d+) (\S+) (\S+)\]")
FETCHED_UID = re.compile(rb"\A\* \d+ FETCH \((?=[^\r]*?\bUID (\d+))")

# Dovecot obeys extensions that it does not advertise. The servers imitated here would not.
NEEDS = {
    "MOVE": r"(UID )?MOVE ",
    "UIDPLUS": r"UID EXPUNGE ",
    "CONDSTORE": r"(UID |FETCH|STORE|SELECT|EXAMINE|STATUS|LIST).*[( ](CONDSTORE|(UN)?CHANGEDSINCE|(HIGHEST)?MODSEQ)\b",
    "QRESYNC": r"(UID FETCH|SELECT|EXAMINE).*[( ](QRESYNC|VANISHED)\b",
    "LIST-STATUS": r"LIST .* RETURN \(.*STATUS",
    "SPECIAL-USE": r"LIST .*\(.*SPECIAL-USE",
    "ENABLE": r"ENABLE ",
    "ID": r"ID ",
}


class Provider(Passthrough):
    """One account's server. `behave` is what every client meets; `misbehave` is kept for the client under test."""

    offers = ""  # Capabilities; empty means all of Dovecot's.
    roles = ROLES
    special_use = None
    prefix = ""
    delimiter = "/"

    def __init__(self, backend):
        self.backend = backend
        self._rewrites = []

    def rewrite(self, pattern, replacement):
        """From now on, change the first line of every response to the client under test."""
        self._rewrites.append((pattern, replacement))

    @classmethod
    def server(cls):
        return Dovecot(
            cls.offers, roles=cls.roles, special_use=cls.special_use, prefix=cls.prefix, delimiter=cls.delimiter
        )

    def handle(self, link, command):
        reply = self._as_offered(link, command)
        for pattern, replacement in self._rewrites:
            reply = reply.sub(pattern, replacement)
        return reply

    def _as_offered(self, link, command):
        if not self.offers:
            return self.misbehave(link, command)
        offered = self.offers.split()
        if any(name not in offered and re.match(use, command.line, re.IGNORECASE) for name, use in NEEDS.items()):
            return Reply(b"BAD Unknown command or argument")
        if command.name == "ENABLE":
            known = [word for word in command.text.upper().split()[1:] if word.decode() in offered]
            return link.ask(b" ".join([b"ENABLE", *known])) if known else Reply(b"OK Done", (b"* ENABLED\r\n",))
        reply = self.misbehave(link, command)
        if "CONDSTORE" not in offered:
            reply = reply.without(rb"\* OK \[(HIGHEST|NO)MODSEQ")
        if "UIDPLUS" not in offered:
            reply = reply.sub(rb"\[(COPY|APPEND)UID [^\]]*\] ", b"")
        return reply

    def misbehave(self, link, command):
        return self.behave(link, command)

    def behave(self, link, command):
        return link.ask(command.text)

    def settle(self):
        """Catch up with mail that was written behind the relay's back."""


class Embedded(Provider):
    server = Pymap


class Bare(Provider):
    offers = BARE


class Courier(Provider):
    offers = "IMAP4rev1 UIDPLUS CHILDREN NAMESPACE IDLE"
    prefix = "INBOX."
    delimiter = "."


class NetEase(Provider):
    offers = "IMAP4rev1 ID LITERAL+ UIDPLUS SPECIAL-USE"

    def misbehave(self, link, command):
        if command.name == "ID":
            link.notes["identified"] = True
        if command.name in OPENS and "identified" not in link.notes:
            return Reply(b"NO %s Unsafe Login. Please contact support for help" % command.name.encode())
        return self.behave(link, command)


class Proton(Provider):
    offers = "IMAP4rev1 ID IDLE MOVE UIDPLUS UNSELECT"
    signature = b" Proton Mail Bridge 03.21.02 - gluon session ID 1"

    def misbehave(self, link, command):
        if command.name in ("CREATE", "RENAME") and not re.search(r' "(Folders|Labels)/[^"]+"\Z', command.line):
            return Reply(b"NO invalid mailbox name: operation not allowed")
        return self.behave(link, command)

    def behave(self, link, command):
        if command.name != "UID COPY":
            return link.ask(command.text)
        reply = link.ask(b"UID MOVE" + command.text[len("UID COPY") :])
        receipt = COPYUID.search(b"".join(reply.untagged))
        if not (reply.ok and receipt):
            return reply
        return Reply(b"OK " + receipt[0] + b" Copied", reply.without(rb"\* OK \[COPYUID").untagged)


class Cyrus(Provider):
    def misbehave(self, link, command):
        if command.name == "APPEND" and re.search(rb"(?<!\r)\n|\0", command.literals[-1]):
            return Reply(b"NO Message contains bare newlines or NUL characters")
        reply = self.behave(link, command)
        if command.name == "UID FETCH" and b"*" in command.uids and "VANISHED" in command.line.upper():
            # "*" is taken as the highest UID that still exists, against RFC 7162 §3.2.6.
            spans = uid_ranges(command.uids, star=max(_search(link, b"ALL"), default=0))

            def asked_for(match):
                return match[1] + uid_set(uid for uid in _expand(match[2]) if any(uid in span for span in spans))

            return reply.sub(rb"\A(\* VANISHED \(EARLIER\) )(\S+)", asked_for).without(rb"\* VANISHED \S+ \r")
        return reply


class Stalwart(Provider):
    """Checks that a folder is open for every command in a packet, before it runs any of them."""

    def misbehave(self, link, command):
        notes = link.notes
        if notes.get("packet") != link.packets:
            notes["packet"], notes["was open"] = link.packets, notes.get("open")
        if (command.name.startswith("UID ") or command.name == "UNSELECT") and not notes["was open"]:
            return Reply(b"BAD No mailbox is selected.")
        if "VANISHED" in command.line.upper() and sum(map(len, uid_ranges(command.uids, star=1))) > 10**8:
            link.abort()  # Before 0.12.3 it lists the whole range in memory.
        reply = self.behave(link, command)
        if command.name in (*OPENS, "UNSELECT"):
            notes["open"] = reply.ok and command.name in OPENS
        return reply


class DavMail(Provider):
    offers = "IMAP4rev1 IDLE MOVE SPECIAL-USE UIDPLUS"

    def handle(self, link, command):
        return None if command.name == "UID EXPUNGE" else super().handle(link, command)


class ICloud(Provider):
    offers = "IMAP4rev1 SASL-IR ID IDLE ENABLE NAMESPACE UIDPLUS UNSELECT CONDSTORE QRESYNC LIST-STATUS"
    roles = ROLES | {"sent": "Sent Messages", "trash": "Deleted Messages"}

    def misbehave(self, link, command):
        if command.name == "UID FETCH":
            command = command._replace(text=re.sub(rb"(?i)RFC822(?!\.)", b"UID", command.text))
        return self.behave(link, command).without(rb"\* VANISHED")

    def while_idle(self, link, response):
        return b"" if response.startswith(b"* VANISHED") else response


class Microsoft(Provider):
    offers = "IMAP4rev1 SASL-IR LITERAL+ ID IDLE NAMESPACE CHILDREN UIDPLUS MOVE UNSELECT"
    roles = ROLES | {"sent": "Sent Items", "trash": "Deleted Items", "junk": "Junk Email"}
    signature = b" The Microsoft Exchange IMAP4 service is ready."

    connected = True  # If not, a login works and no command after it does.
    throttle_ms = None  # While set, commands after login are refused, suggesting this delay.
    empty_bodies = False  # True, or some UIDs: FETCH answers OK without their bodies.
    oauth_only = False  # Refuse passwords; give the relay an `xoauth2` as well.

    def misbehave(self, link, command):
        if command.name in LOGINS and self.oauth_only and "oauth" not in link.notes:
            return Reply(b"NO LOGIN failed.")
        if self.throttle_ms and command.name not in (*LOGINS, "CAPABILITY", "ID", "LOGOUT"):
            return Reply(b"BAD Request is throttled. Suggested Backoff Time: %d milliseconds" % self.throttle_ms)
        if not self.connected and command.name not in (*LOGINS, "CAPABILITY", "LOGOUT"):
            return Reply(b"BAD User is authenticated but not connected.")
        reply = self.behave(link, command).sub(rb"\A\* OK (\[COPYUID .*\]).*", rb"\1")
        if self.empty_bodies and command.name == "UID FETCH":
            return Reply(reply.status, tuple(map(self._drop_body, reply.untagged)))
        return reply

    def behave(self, link, command):
        flags = re.match(r'UID STORE .*FLAGS\S* \(?([^)]*)|APPEND (?:".*?"|\S+) \(([^)]*)', command.line, re.IGNORECASE)
        if flags and any(not flag.startswith("\\") for flag in (flags[1] or flags[2] or "").split()):
            return Reply(b"BAD Command Argument Error. 11")
        return link.ask(command.text).sub(rb"(\[PERMANENTFLAGS \(.*) \\\*", rb"\1")

    def _drop_body(self, response):
        body = re.search(rb" ?BODY\[\] \{(\d+)\}\r\n", response)
        if not body:
            return response
        rest = response[: body.start()] + response[body.end() + int(body[1]) :]
        return rest if self.empty_bodies is True or int(FETCHED_UID.match(rest)[1]) in self.empty_bodies else response


class Yahoo(Provider):
    offers = (
        "IMAP4rev1 SASL-IR LITERAL+ ID IDLE ENABLE NAMESPACE CHILDREN UIDPLUS MOVE UNSELECT SPECIAL-USE LIST-STATUS"
    )
    roles = ROLES | {"drafts": "Draft", "junk": "Bulk"}

    window = 10_000  # Only this many of a folder's newest messages are visible.
    message_limit = 1000

    def capabilities(self, offered):
        return [*offered, "XYMHIGHESTMODSEQ", f"MESSAGELIMIT={self.message_limit}"]

    def misbehave(self, link, command):
        reply = self.behave(link, command, self.message_limit)
        if command.name == "UID MOVE":
            return reply.sub(COPYUID, lambda m: b"[COPYUID %s %s %s]" % (m[1], m[2], uid_set(_expand(m[3])[::-1])))
        return reply

    def behave(self, link, command, limit=None):
        if command.name in OPENS:
            reply = link.ask(command.text)
            link.notes["shown"] = self._visible(link) if reply.ok else None
            reply = reply.sub(rb"\A\* OK \[HIGHESTMODSEQ", b"* OK [XYMHIGHESTMODSEQ")
            return reply.sub(rb"\A(\* )(\d+)(?= EXISTS)", self._capped)
        if command.name in ("CLOSE", "UNSELECT", "LOGOUT", "DELETE"):
            link.notes["shown"] = None
        shown = link.notes.get("shown")
        reply = (
            self._within(link, command, shown, limit) if shown and "UID " in command.name else link.ask(command.text)
        )
        reply = reply.sub(rb"\A(\* STATUS .*[( ]MESSAGES )(\d+)", self._capped)
        return reply if shown is None else self._renumber(link, reply, shown)

    def while_idle(self, link, response):
        return re.sub(rb"\A(\* )(\d+)(?= EXISTS)", self._capped, response)

    def _capped(self, match):
        return b"%s%d" % (match[1], min(int(match[2]), self.window))

    def _visible(self, link):
        link.ask(b"NOOP")
        return _search(link, b"ALL")[-self.window :]

    def _within(self, link, command, shown, limit):
        """Run a UID command on visible mail only, and on the newest `limit` of that (RFC 9738 §3)."""
        if command.name == "UID SEARCH":
            text = re.sub(rb"(?i)UIDAFTER (\d+)", rb"NOT UID 1:\1", command.text)
            text = re.sub(rb"(?i)UIDBEFORE (\d+)", rb"NOT UID \1:4294967295", text)
            scopes = re.findall(rb"(?i)(?:NOT )?UID [\d:,*]+", text)
        else:
            scopes = [b"UID " + command.uids]
        uids = _search(link, b" ".join([b"UID %d:%d" % (shown[0], shown[-1]), *scopes]))
        code = b""
        if limit and len(uids) > limit:
            uids = uids[-limit:]
            code = b"[MESSAGELIMIT %d %d]" % (limit, uids[0])
            if command.name == "UID COPY":  # A copy is all or nothing.
                return Reply(b"NO " + code + b" Too many messages")
        chosen = uid_set(uids or [2**32 - 2])
        reply = link.ask(text + b" UID " + chosen if command.name == "UID SEARCH" else command.with_uids(chosen).text)
        return Reply(b"OK " + code + b" Partly done", reply.untagged) if code and reply.ok else reply

    def _renumber(self, link, reply, shown):
        """Number messages within the window, and announce how it has moved."""
        numbers = {uid: number for number, uid in enumerate(shown, 1)}
        untagged = []
        for response in reply.without(rb"\* \d+ (EXISTS|EXPUNGE)").untagged:
            fetched = FETCHED_UID.match(response)
            if fetched and int(fetched[1]) in numbers:
                untagged.append(b"* %d FETCH (" % numbers[int(fetched[1])] + response[fetched.end() :])
            elif not re.match(rb"\* \d+ FETCH", response):
                untagged.append(response)
        now = link.notes["shown"] = self._visible(link)
        untagged += [b"* %d EXPUNGE\r\n" % numbers[uid] for uid in sorted(numbers.keys() - set(now), reverse=True)]
        if set(now) - numbers.keys():
            untagged.append(b"* %d EXISTS\r\n" % len(now))
        return Reply(reply.status, tuple(untagged))


class Gmail(Provider):
    """Each label is a real folder. After every write, `settle` makes the folders agree as labels would."""

    ALL, TRASH, SPAM = "[Gmail]/All Mail", "[Gmail]/Trash", "[Gmail]/Spam"
    WRITES = r"(UID )?(STORE|COPY|MOVE|EXPUNGE)|APPEND|CLOSE|RENAME|DELETE"

    offers = (
        "IMAP4rev1 SASL-IR ID IDLE ENABLE NAMESPACE CHILDREN UIDPLUS MOVE UNSELECT CONDSTORE ESEARCH "
        "LIST-EXTENDED LIST-STATUS SPECIAL-USE X-GM-EXT-1"
    )
    roles = ROLES | {
        "archive": ALL,
        "sent": "[Gmail]/Sent Mail",
        "drafts": "[Gmail]/Drafts",
        "trash": TRASH,
        "junk": SPAM,
    }
    special_use = {name: role.title() for role, name in roles.items() if role != "inbox"} | {ALL: "All"}

    over_bandwidth = False  # While set, logins are refused although the password is right.

    def __init__(self, backend):
        super().__init__(backend)
        self._lock = threading.RLock()  # No client sees the folders between a write and its settling.
        self._ids = {}  # (folder, UID) → X-GM-MSGID, including those that have gone.
        self._uidvalidity = {}
        self._flags = {}  # X-GM-MSGID → the flags that its labels share.
        self._places = {}  # X-GM-MSGID → {folder: UID}

    def misbehave(self, link, command):
        if self.over_bandwidth and command.name in LOGINS:
            return Reply(b"NO [ALERT] Account exceeded command or bandwidth limits. (Failure)")
        return self.behave(link, command)

    def behave(self, link, command):
        if command.name in ("IDLE", *LOGINS):
            return link.ask(command.text)
        with self._lock:
            if command.name in OPENS:
                link.notes["folder"] = _folder(command.line.partition(" ")[2])
            if command.name == "UID FETCH" and "X-GM-MSGID" in command.line.upper():
                reply = link.ask(re.sub(rb"(?i)X-GM-MSGID", b"UID", command.text))
                folder = link.notes.get("folder")
                return reply.sub(FETCHED_UID, lambda m: m[0] + b"X-GM-MSGID %d " % self._ids[folder, int(m[1])])
            return self._write(link, command) if re.fullmatch(self.WRITES, command.name) else link.ask(command.text)

    def _write(self, link, command):
        text, target = command.text, None
        if command.name in ("UID COPY", "UID MOVE", "APPEND"):
            target = _folder(command.line.split(" ", 1 if command.name == "APPEND" else 3)[-1])
        if link.notes.get("folder") == self.ALL:  # Mail leaves All Mail only for Trash or Spam.
            if command.name == "UID MOVE" and target not in (self.TRASH, self.SPAM):
                text = b"UID COPY" + text[len("UID MOVE") :]
            elif command.name == "UID EXPUNGE":
                text = b"UID STORE " + command.uids + b" -FLAGS.SILENT (\\Deleted)"
        reply = link.ask(text)
        self.settle()

        def survivors(match):
            """A receipt names the UID that the label already had, not the twin that was dropped."""
            return match[1] + uid_set(self._places[self._ids[target, uid]][target] for uid in _expand(match[2])) + b"]"

        reply = reply.sub(rb"(\[(?:COPYUID \d+ \S+|APPENDUID \d+) )(\S+)\]", survivors)
        if reply.ok and command.name not in ("RENAME", "DELETE"):
            return Reply(reply.status, reply.untagged + link.ask(b"NOOP").untagged)
        return reply

    def settle(self):
        with self._lock:
            client = self.backend.client()
            found = defaultdict(list)
            for folder in client.folders():
                for identity, uid, flags in self._scan(client, folder):
                    found[identity].append((folder, uid, flags))
            self._places = {identity: self._agree(client, identity, copies) for identity, copies in found.items()}
            if missing := [identity for identity, places in self._places.items() if self._lacks_all_mail(places)]:
                sources = defaultdict(list)
                for identity in missing:
                    folder, uid = next(iter(self._places[identity].items()))
                    sources[folder].append(uid)
                for folder, uids in sources.items():
                    for start in range(0, len(uids), 1000):
                        client.copy(folder, uid_set(uids[start : start + 1000]).decode(), self.ALL)
                for identity, uid, _ in self._scan(client, self.ALL):
                    self._places[identity][self.ALL] = uid

    def _lacks_all_mail(self, places):
        return not places.keys() & {self.ALL, self.TRASH, self.SPAM}

    def _scan(self, client, folder):
        rows = client.fetch(folder, "1:*", bodies=False)
        if rows and self._uidvalidity.get(folder) != (uidvalidity := client.uidvalidity(folder)):
            self._uidvalidity[folder] = uidvalidity
            self._ids = {key: identity for key, identity in self._ids.items() if key[0] != folder}
        if new := [uid for uid, _, _ in rows if (folder, uid) not in self._ids]:
            for uid, _, raw in client.fetch(folder, f"{new[0]}:*", bodies=True):
                self._ids[folder, uid] = int.from_bytes(hashlib.sha256(raw).digest()[:8]) >> 1
        return [(self._ids[folder, uid], uid, flags) for uid, flags, _ in rows]

    def _agree(self, client, identity, copies):
        """Apply one message's latest change to its other labels, and return where it now is."""
        before = self._places.get(identity, {})
        arrivals = [folder for folder, _, _ in copies if folder not in before]
        bins = (self.TRASH, self.SPAM)
        binned = next((folder for folder in arrivals if folder in bins), None)
        changed = (
            flags - {"\\Deleted"} for _, _, flags in copies if flags - {"\\Deleted"} != self._flags.get(identity)
        )
        shared = self._flags[identity] = next(changed, self._flags.get(identity))
        places = {}
        for folder, uid, flags in copies:
            displaced = folder != binned if binned else bool(arrivals) and folder in bins
            if displaced or folder in places:
                client.expunge(folder, uid)
                continue
            places[folder] = uid
            if flags - {"\\Deleted"} != shared:
                client.store(folder, uid, "FLAGS", shared | (flags & {"\\Deleted"}))
        return places


def _folder(arguments):
    """The folder name at the start of a command's arguments."""
    quoted, atom = re.match(r'"((?:\\.|[^"\\])*)"|(\S+)', arguments).groups()
    name = decode_name(atom or re.sub(r"\\(.)", r"\1", quoted))
    return "INBOX" if name.upper() == "INBOX" else name


def _expand(uids):
    return [uid for span in uid_ranges(uids) for uid in span]


def _search(link, criteria):
    found = re.search(rb"\* SEARCH([ \d]*)", b"".join(link.ask(b"UID SEARCH " + criteria).untagged))
    return sorted(map(int, found[1].split())) if found else []


class _Witness(Passthrough):
    """The other client's way in: the provider's semantics without its faults and limits."""

    def __init__(self, provider):
        self.handle = provider.behave


class RelayedMailbox(Mailbox):
    """`relay` has the fault controls, `provider` the imitation's switches, and `backend` the real account."""

    def __init__(self, backend, provider):
        self.backend = backend
        self.provider = provider
        self._relays = ExitStack()
        self.relay = self._relays.enter_context(Relay(HOST, backend.port, provider=provider))
        super().__init__(self.relay.port, backend.user, backend.password, backend.roles)
        if type(provider).behave is Provider.behave:
            self._client = backend.client()
        else:
            witness = self._relays.enter_context(Relay(HOST, backend.port, provider=_Witness(provider)))
            self._client = OtherClient(HOST, witness.port, self.user, self.password, **backend.naming)

    def close(self):
        super().close()
        self._relays.close()
        self.backend.close()

    def fill(self, folder, messages, flags=""):
        self._behind_the_relay(self.backend.fill, folder, messages, flags)

    def set_rights(self, folder, rights):
        self._behind_the_relay(self.backend.set_rights, folder, rights)

    def set_quota(self, size):
        self._behind_the_relay(self.backend.set_quota, size)

    def reset_uidvalidity(self, folder):
        self._behind_the_relay(self.backend.reset_uidvalidity, folder)

    def _behind_the_relay(self, change, *arguments):
        self._client.close()
        change(*arguments)
        self.provider.settle()


class Imitation(Server):
    def __init__(self, provider, server):
        self._provider, self._make_server = provider, server

    def _start(self, stack):
        self._server = stack.enter_context(self._make_server())

    def _add_user(self, user):
        backend = self._server.new_user()
        return RelayedMailbox(backend, self._provider(backend))


PROVIDERS = {
    "pymap": Embedded,
    "dovecot": Provider,
    "bare": Bare,
    "gmail": Gmail,
    "microsoft": Microsoft,
    "icloud": ICloud,
    "yahoo": Yahoo,
    "courier": Courier,
    "netease": NetEase,
    "proton": Proton,
    "cyrus": Cyrus,
    "stalwart": Stalwart,
    "davmail": DavMail,
}

# These are not imitated, and run only under SHEP_REAL_SERVERS=1.
REAL_SERVERS = {
    "real-cyrus": cyrus.Cyrus,
    "real-cyrus-modern": partial(cyrus.Cyrus, modern=True),
    "real-courier": others.Courier,
    "real-dovecot-2.4": others.Dovecot24,
    "real-gluon": others.Gluon,
    "real-mailutils": others.Mailutils,
}


def imitate(name):
    """A server whose every user sits behind a relay of their own. All PROVIDERS but "pymap" need Dovecot 2.3."""
    if name in REAL_SERVERS:
        return Imitation(Provider, REAL_SERVERS[name])
    return Imitation(PROVIDERS[name], PROVIDERS[name].server)
