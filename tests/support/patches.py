"""Patch mail for tests. Each patch adds a file of its own, so any choice of them applies."""

from datetime import timedelta

from tests.support.messages import DATE, make_message

ADA, BO, CY = "Ada Lovelace <ada@example.org>", "Bo Berg <bo@example.org>", "Cy Young <cy@example.org>"


def diff(name, line="text"):
    return f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"


def patch_text(name, line="text"):
    return f"Why.\n\nSigned-off-by: {ADA}\n---\n{diff(name, line)}-- \n2.47.0\n"


class Thread:
    """Messages by name, each an hour after the last unless `seconds` says otherwise."""

    def __init__(self):
        self.raws, self._lineage, self._clock = [], {None: []}, DATE

    def say(self, name, subject, under=None, body="Words.\n", sender=ADA, seconds=3600, **details):
        self._clock += timedelta(seconds=seconds)
        above = self._lineage.get(under, [f"{under}@example.org"])
        self._lineage[name] = [*above, f"{name}@example.org"]
        details = {"message_id": f"{name}@example.org", "references": above, "date": self._clock} | details
        self.raws.append(make_message(subject, sender=sender, body=body, **details))
        return self

    def patch(self, name, subject, under=None, line=None, **details):
        """The last word of the subject names its file."""
        return self.say(name, subject, under, patch_text(subject.split()[-1], line or name), **details)

    def series(self, name, tag="PATCH", under=None, titles=("one", "two", "three"), without=()):
        """A cover letter called `name`, and its patches: name1, name2 and so on."""
        if 0 not in without:
            self.say(name, f"[{tag} 0/{len(titles)}] The work", under)
        for number, title in enumerate(titles, 1):
            if number not in without:
                self.patch(f"{name}{number}", f"[{tag} {number}/{len(titles)}] Add {title}", name, seconds=1)
        return self

    def deliver(self, world):
        for raw in self.raws:
            world.server.append("INBOX", raw)
        world.sync()
