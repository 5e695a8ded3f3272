"""khal and vdirsyncer, sharing one folder of events."""

import re
import shutil

from tests.bench.processes import run

PROGRAMS = ("khal", "vdirsyncer")

KHAL_CONFIG = """\
[calendars]
[[personal]]
path = {root}/events
[sqlite]
path = {root}/khal.db
[locale]
timeformat = %H:%M
dateformat = %Y-%m-%d
longdateformat = %Y-%m-%d
datetimeformat = %Y-%m-%d %H:%M
longdatetimeformat = %Y-%m-%d %H:%M
[default]
default_calendar = personal
"""

VDIRSYNCER_CONFIG = """\
[general]
status_path = "{root}/status"
[pair personal]
a = "near"
b = "far"
collections = null
[storage near]
type = "filesystem"
path = "{root}/events"
fileext = ".ics"
[storage far]
type = "caldav"
url = "{url}"
username = "{dav.login}"
password = "{dav.password}"
"""


def missing():
    return [program for program in PROGRAMS if not shutil.which(program)]


def versions():
    return ", ".join(name + " " + re.search(r"\d[\d.]+", run(name, "--version").output)[0] for name in PROGRAMS)


class Peers:
    def __init__(self, root, dav=None):
        self.root = root
        (root / "events").mkdir()
        (root / "khal.conf").write_text(KHAL_CONFIG.format(root=root))
        if dav:
            url = dav.url + dav.calendars()["Personal"].lstrip("/")
            (root / "vdirsyncer.conf").write_text(VDIRSYNCER_CONFIG.format(root=root, url=url, dav=dav))
            self.vdirsyncer("discover")

    def khal(self, *arguments):
        return run("khal", "-c", self.root / "khal.conf", *arguments)

    def vdirsyncer(self, *arguments):
        return run("vdirsyncer", "-c", self.root / "vdirsyncer.conf", *arguments)

    def total(self):
        return len(list(self.root.glob("events/*.ics")))

    def week(self, first):
        """(start, summary) of each occurrence, sorted."""
        layout = "--once", "--day-format", "", "--format", "{start-long}|{title}"
        return sorted(tuple(line.split("|")) for line in self.khal("list", *layout, first, "7d").output.splitlines())
