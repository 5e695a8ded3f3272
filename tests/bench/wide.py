"""Every command under conditions that should not change its cost, on other mail than the main run's."""

import json
import re
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from random import Random
from statistics import median
from unittest.mock import patch

from store.producer.producer import Target
from tests.bench import mailboxes
from tests.bench.app import first_rows, opened
from tests.bench.clients import Shep
from tests.bench.corpus import SMALL, vocabulary
from tests.bench.processes import settle
from tests.bench.report import expect, heading, line, shown
from tests.support.dovecot import BARE, Dovecot
from tests.support.messages import make_message
from tests.support.smtp_server import SmtpServer

PARTS = ("1k", "100k", "history", "folders", "pending", "no-condstore", "1m")
REPEATS = 3
ONCE_FROM = 500_000  # Messages. There each sync takes Dovecot seconds.
YEAR = 365 * 86_400
EXPORTED = 1000
# Each with the key that opens it, and a pattern that only it shows.
SCREENS = {
    "outbox": ("O", r"\A.*Outbox"),
    "activity": ("A", r"\A.*Activity"),
    "composer": ("c", "Write · work"),
    "help": ("?", " Keys "),
}
READ, FLAG, TAG = ("mark", "read"), ("mark", "flagged"), ("tag", "--add", "work")
ARCHIVE, TRASH, JUNK = ("archive",), ("trash",), ("junk",)
SNOOZE, MOVE = ("snooze", "--until", "tomorrow"), ("move", "--to", "Projects")
# What a person does with each of twenty messages in the inbox.
TRIAGE = (
    *([READ], [ARCHIVE], [TRASH], [READ, ARCHIVE], [FLAG], [JUNK], [TAG], [SNOOZE], [MOVE], [READ, FLAG]),
    *([ARCHIVE], [READ, TRASH], [READ], [TAG, MOVE], [TRASH], [FLAG], [ARCHIVE], [SNOOZE], [JUNK], [READ, ARCHIVE]),
)


class Wide:
    """Each part is a column."""

    def __init__(self, rig):
        self._rig = rig
        self._seed = rig.seed + 1000
        self._shared = None
        self.columns = {}

    def measure(self, name):
        title, shep = self._prepare(name)
        self.columns[f"{title} (FAILED)"] = column = Column(shep, vocabulary(self._seed))
        column.measure()
        self.columns[title] = self.columns.pop(f"{title} (FAILED)")

    def figures(self):
        return {title: column.figures() for title, column in self.columns.items()}

    def print(self):
        figures = self.figures()
        heading("Wide", "Work", *figures)
        for work in {work: None for column in figures.values() for work in column}:
            line(work, *(shown(column.get(work)) for column in figures.values()))
        print(
            f"\nSmall messages, all downloaded over IMAP. The median of at least {REPEATS} runs; one run for the "
            f"doctor, the first sync and the syncs of many rows, and from {ONCE_FROM:,} messages. A sync's time "
            "includes Dovecot's, which reads a changed maildir again. The pending rows are paused: half are moves and "
            "half are tags."
        )

    def _prepare(self, name):
        rig = self._rig
        size = rig.scaled({"1k": 1000, "1m": 1_000_000}.get(name, 100_000))
        match name:
            case "folders":
                count = rig.scaled(3000, least=10)
                sizes = {"INBOX": 1000} | {f"Group{n % 20}/Project{n}": 20 for n in range(count - 8)}
                return f"{count} folders", self._synced(rig.server, sizes)
            case "no-condstore":
                server = rig.stack.enter_context(Dovecot(f"{BARE} UIDPLUS MOVE"))
                return f"{size:,}, no CONDSTORE", self._synced(server, {"INBOX": size})
            case "pending":
                return f"{size:,}, all pending", _with_pending(self._synced(rig.server, {"INBOX": size}), size)
            case "history":
                shep, groups = self._shared or self._synced(rig.server, {"INBOX": size}), rig.scaled(20_000)
                return f"{size:,}, {groups:,} groups", _with_history(shep, groups, Random(self._seed))
        shep = self._synced(rig.server, {"INBOX": size})
        if name == "100k":
            self._shared = shep
        return f"{size:,}", shep

    def _synced(self, server, sizes):
        mailbox = mailboxes.build(server, sizes, self._seed, SMALL)
        for folder in ("Snoozed", "Projects"):
            mailbox.fill(folder, [])
        smtp = self._rig.stack.enter_context(SmtpServer(user=mailbox.user, password=mailbox.password))
        shep = Shep(self._rig.directory(), mailbox, smtp)
        settle()
        shep.setup = {"first sync": shep.synced(downloaded=sum(sizes.values())).seconds}
        return shep


def _with_pending(shep, size):
    for arguments in (
        ("archive", "--query", "before:2021-01-01"),
        ("tag", "--add", "later", "--query", "folder:inbox"),
    ):
        shep.run("queue", "pause", shep.ask(*arguments)["group"])
    expect(shep.pending(), size, "Pending rows")
    return shep


def _with_history(shep, groups, random):
    """One decision a message, spread over the past year, and all applied."""
    chosen = random.sample(shep.reader.ids(shep.reader.scope("-is:flagged", "inbox"))[1:], groups)
    producer, before, began = shep.producer, len(shep.activity.history(None)), time.time() - YEAR
    archived = mailboxes.count(shep.mailbox, "Archive")
    with shep.store.db.write():
        for number, message in enumerate(chosen):
            with patch("time.time", lambda number=number: began + YEAR * number / groups):
                if number % 2:
                    producer.file_as([Target(message)], "archive")
                else:
                    producer.mark([Target(message)], "flagged")
    shep.setup = {"sync of the history's rows": shep.synced(applied=groups).seconds}
    expect(mailboxes.count(shep.mailbox, "Archive"), archived + groups // 2, "Archived on the server")
    expect(len(shep.activity.history(None)), before + groups, "Groups in the history")
    return shep


class Column:
    def __init__(self, shep, words):
        self._shep = shep
        self._words = words
        self._samples = defaultdict(list, {work: [seconds] for work, seconds in shep.setup.items()})

    def figures(self):
        return {work: median(samples) for work, samples in self._samples.items() if samples}

    def measure(self):
        shep = self._shep
        repeats = REPEATS if shep.total() < ONCE_FROM else 1
        settle()
        shep.synced()
        pairs = [self._sync() for _ in range(repeats)]
        for message, _ in pairs:
            self._read(message)
            shep.reopen()
            self._samples["app, to first rows"].append(first_rows(shep.command, "Fresh ")[0])
            self._export_many()
            self._open_screens()
        self._samples["doctor"].append(shep.run("doctor").seconds)
        self._stage_and_sync("sync of all that was staged", pairs, purge=True)
        self._stage_and_sync("the same without a purge", [self._sync() for _ in range(repeats)], purge=False)
        self._triage()
        for _ in range(repeats):
            self._sendmail()

    def _stage_and_sync(self, work, pairs, purge):
        shep = self._shep
        pending, sent = shep.pending(), len(shep.smtp.delivered)
        for message, gone in pairs:
            self._write(message)
            self._stage(message, gone, purge)
        self._samples[work].append(shep.run("sync").seconds)
        expect(shep.pending(), pending, "Rows left after the sync")
        expect(len(shep.smtp.delivered), sent + 3 * len(pairs), "Messages sent")

    def _triage(self):
        shep, word = self._shep, f"Triage{time.time_ns()}"
        shep.mailbox.fill("INBOX", [make_message(f"{word} {number}") for number in range(len(TRIAGE))])
        shep.synced(downloaded=len(TRIAGE))
        for message, decisions in zip(shep.reader.ids(shep.reader.scope(word)), TRIAGE, strict=True):
            for decision in decisions:
                shep.run(*decision, message)
        result = shep.synced(applied=sum(map(len, TRIAGE)))
        self._samples["sync of decisions on twenty messages"].append(result.seconds)

    def _export_many(self):
        shep = self._shep
        oldest = shep.reader.page(shep.reader.scope(), EXPORTED)[-1]
        query = f"folder:inbox after:{datetime.fromtimestamp(oldest.date, UTC) - timedelta(days=1):%Y-%m-%d}"
        wanted = len(shep.reader.ids(shep.reader.scope(query)))
        result = shep.run("export", "--query", query)
        expect(len(re.findall("(?m)^From ", result.output)), wanted, "Messages exported")
        self._samples[f"export --query, about {EXPORTED:,} messages"].append(result.seconds)

    def _open_screens(self):
        """Each for the first time since the launch, so that its imports count."""
        with opened(self._shep) as screen:
            for name, (key, pattern) in SCREENS.items():
                is_open = re.compile(pattern).search
                self._samples[f"app, key to the {name}"].append(screen.latency(key, is_open))
                screen.latency("escape", lambda text, is_open=is_open: "Fresh " in text and not is_open(text))

    def _sendmail(self):
        shep = self._shep
        sent, letter = len(shep.smtp.delivered), make_message("From cron", sender=shep.mailbox.user)
        self._samples["sendmail"].append(shep.run("sendmail", "-t", input=letter).seconds)
        expect(len(shep.smtp.delivered), sent + 1, "Messages sent")

    def _time(self, work, *arguments, input=b"", **wanted):
        """Each of `wanted` is what a key of the output has to be, or a test of it."""
        result = self._shep.run(*arguments, "--json", input=input)
        printed = json.loads(result.output)
        for key, value in wanted.items():
            expect(value(printed[key]) if callable(value) else printed[key] == value, True, f"{key} of {printed}"[:500])
        self._samples[work].append(result.seconds)
        return printed

    def _sync(self):
        """Returns the id of a new message, and that of one which has gone from the server."""
        shep, server = self._shep, self._shep.server

        def timed(work, **counts):
            result = shep.synced(**counts)
            self._samples[f"sync, {work}"].append(result.seconds)
            self._samples[f"sync, {work} (Shep's processor time)"].append(result.cpu)

        def arrive(folder):
            subject = f"Fresh {time.time_ns()}"
            server.append(folder, _letter(subject))
            return subject

        timed("nothing changed")
        subject = arrive("INBOX")
        timed("one new message", downloaded=1)
        ((uid, _, _),) = server.fetch("INBOX", "*", bodies=False)
        server.store("INBOX", uid, "+FLAGS", ["\\Answered"])
        timed("one flag from the server", updated=1)
        (message,) = shep.reader.ids(shep.reader.scope(f'"{subject}" is:answered'))
        shep.run("mark", "read", message)
        timed("one flag to the server", applied=1)
        expect("\\Seen" in server.fetch("INBOX", str(uid), bodies=False)[0][1], True, "The flag on the server")

        subject = arrive("Junk")
        shep.synced(downloaded=1)
        (gone,) = shep.reader.ids(shep.reader.scope(f'"{subject}"', "junk"))
        server.expunge("Junk", server.fetch("Junk", "*", bodies=False)[0][0])
        shep.synced(removed=1)
        return message, gone

    def _read(self, message):
        shep, timed = self._shep, self._time
        total, page = shep.total(), lambda found: len(found) == 50
        timed("list", "list", messages=page, total=total)
        timed("list --threads", "list", "--threads", messages=page)
        timed("list, a common word", "list", "the", messages=page)
        timed("list, a rarer word", "list", self._words[100], messages=bool)
        timed("list, an absent sender", "list", "from:qqzzx", total=0)
        timed("list is:unread", "list", "is:unread", messages=bool)
        timed("count", "count", count=total)
        timed("count, a common word", "count", "the", count=bool)
        timed("show", "show", message, text=lambda text: "The agenda" in text)
        timed("show --thread", "show", message, "--thread", messages=bool)
        timed("links", "links", message, links=bool)
        timed("attachment list", "attachment", "list", message, attachments=bool)
        for work, arguments, printed in (
            ("attachment save", ("attachment", "save", message, "--to", "-"), "minutes"),
            ("export", ("export", message), "Subject: Fresh"),
            ("pipe", ("pipe", message, "-c", "cat"), "Subject: Fresh"),
        ):
            result = shep.run(*arguments)
            expect(printed in result.output, True, f"Whether {work} printed {printed!r}")
            self._samples[work].append(result.seconds)
        timed("status", "status", accounts=bool)
        timed("history", "history", groups=bool)
        timed("folder list", "folder", "list", folders=bool)
        timed("account list", "account", "list", accounts=bool)

    def _write(self, message):
        timed, text = self._time, ("--body", "Noted.")
        draft = timed("compose --draft", "compose", "ada@example.org", "-s", "A draft", *text, "--draft")["draft"]
        timed("draft list", "draft", "list", drafts=bool)
        timed("draft show", "draft", "show", draft, subject="A draft")
        timed("draft discard", "draft", "discard", draft, "--yes")
        timed("reply --queue", "reply", message, *text, "--queue", group=bool)
        timed("forward --queue", "forward", message, "--to", "ada@example.org", *text, "--queue", group=bool)
        letter = make_message("Sent", sender=self._shep.mailbox.user)
        timed("send --queue", "send", "--queue", input=letter, group=bool)
        timed("outbox", "outbox", rows=bool)
        timed("save", "save", "--folder", "archive", input=make_message("Saved"), count=1)

    def _stage(self, message, gone, purge):
        timed = self._time

        def one(work, *arguments):
            return timed(work, *work.split(), *arguments, count=1).get("group")

        group = one("mark flagged", message)
        timed("queue list", "queue", "list", rows=bool)
        one("queue pause", group)
        one("queue resume", group)
        one("queue cancel", group, "--yes")
        held = self._shep.ask("mark", "unread", message, "--hold")["group"]
        one("queue approve", held)
        one("mark read --query", self._shep.reader.message(message).subject)
        one("tag --add", "work", message)
        one("snooze --until", "tomorrow", message)
        for work in ("unsnooze", "archive", "junk", "trash"):
            one(work, message)
        one("move --to", "inbox", message)
        one("undo")
        one("redo")
        one("copy --to", "archive", message)
        one("place --in", "archive", message)
        if purge:
            one("purge --yes", message)
        one("restore", gone)
        one("folder create", f"Made{message}")
        one("folder rename", f"Made{message}", f"Renamed{message}")
        timed("folder delete", "folder", "delete", f"Renamed{message}", "--yes", group=bool)


def _letter(subject):
    letter = EmailMessage(SMTP)
    letter["From"], letter["To"], letter["Subject"] = "ada@example.org", "robin@example.com", subject
    letter["Date"], letter["Message-ID"] = datetime.now(UTC), f"<{subject.split()[1]}@example.org>"
    letter.set_content("The agenda is at https://example.org/agenda.\n")
    letter.add_attachment("Last week's minutes.\n", filename="minutes.txt")
    return letter.as_bytes()
