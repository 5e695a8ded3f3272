"""Judges what Shep did to letters: no text is sent twice, filed twice or lost. Each edit is a new text."""

from collections import Counter
from typing import NamedTuple

from tests.model.census import Fault, header, is_mail

MOMENTS = 600  # Seconds. No send that has waited longer was staged "moments ago".


class Request(NamedTuple):
    """A person's wish to send."""

    at: float
    uploaded: bool  # The install knew its text as a message in Drafts.
    warned: bool  # The install had synced since that message left Drafts.


class LetterOracle:
    def __init__(self, smtp_servers):
        self._smtp_servers = smtp_servers
        self._read = Counter()
        self._edited_from = {}  # Text to the one that it replaces, or None.
        self._requests = {}  # By install and Message-ID.
        self._asked = set()  # Texts that somebody asked to send.
        self._delivered = []  # (text, install, Message-ID)
        self._forgotten = set()  # Deliveries that their install has forgotten, with no sign left on the machine.
        self._twins = set()
        self._withdrawn = set()  # (install, text) for each draft that an install took out of Drafts.
        self._last_pull = {}  # (install, account) to the census after its last sync, if that was undisturbed.

    def new_text(self, edited_from=None):
        text = f"L{len(self._edited_from) + 1}"
        self._edited_from[text] = edited_from
        return text

    def send_asked(self, install, send, uploaded, now):
        pulled = self._last_pull.get((install, send.account))
        warned = pulled is not None and not pulled.has_in(send.subject, "Drafts")
        self._requests[install, send.action.message_id] = Request(now, uploaded, warned)
        self._asked.add(send.subject)

    def was_delivered(self, text):
        """This text, or a later one of the same letter."""
        return any(text in self._lineage(sent) for sent, _, _ in self._delivered)

    def has_arrived(self, message_id):
        return any(each == message_id for _, _, each in self._delivered)

    def is_superseded(self, text):
        return text in self._edited_from.values()

    def install_restored(self, install, wholly):
        self._last_pull = {key: census for key, census in self._last_pull.items() if key[0] is not install}
        if wholly:
            self._forgotten.update(each for each in self._delivered if each[1] is install)

    def new_deliveries(self):
        """(text, Message-ID) for what SMTP has accepted since the last call."""
        found = []
        for server in self._smtp_servers:
            fresh = server.delivered[self._read[server] :]
            self._read[server] += len(fresh)
            found += [(header(raw, "Subject"), header(raw, "Message-ID")) for _, _, raw in fresh]
        return found

    def check_sync(self, run, before, after, deliveries, now):
        for text, message_id in deliveries:
            self._check_delivery(run, before, (text, run.install, message_id), now)
            self._delivered.append((text, run.install, message_id))
        for sign, text, place in after.changes_since(before):
            if not is_mail(text):
                (self._check_arrival if sign == "+" else self._check_removal)(run, after, text, place)
        self._last_pull.update({(run.install, account): None if run.disturbed else after for account in run.accounts})

    def _check_delivery(self, run, before, delivery, now):
        text, install, message_id = delivery
        looks = (run.census, before)  # It may have looked at any time since its sync began.
        if delivery in self._delivered:
            # A machine that was rolled back whole has only the Sent copy to tell it, and there may be none.
            if delivery not in self._forgotten or all(each.has_in(text, "Sent") for each in looks):
                raise Fault(f"sent twice: {install} delivered {text} again")
            self._forgotten.discard(delivery)
        elif self.was_delivered(text):
            # The person asked twice. Only a draft that has left Drafts tells Shep that it was the same letter, and
            # a send that was staged moments ago does not look.
            request = self._requests[install, message_id]
            has_left = request.uploaded and not any(each.has_in(text, "Drafts") for each in looks)
            # A send for later takes the draft away itself. Whoever then writes on is told so, and cannot be seen.
            if has_left and (install, text) not in self._withdrawn and (request.warned or now - request.at > MOMENTS):
                raise Fault(f"stale draft sent: {install} delivered {text}, which had been sent and had left Drafts")

    def _check_arrival(self, run, after, text, place):
        if text in run.raced:
            self._twins.add(text)  # Both devices looked before either wrote.
        wanted = sum(sent == text for sent, _, _ in self._delivered) if place.folder == "Sent" else 1
        if after.copies[text, place] > wanted and text not in self._twins:
            raise Fault(f"letter filed too often: {text} is {after.copies[text, place]} times in {place}")

    def _check_removal(self, run, after, text, place):
        self._withdrawn.add((run.install, text))
        replaced = place.folder == "Drafts" and (self.is_superseded(text) or text in self._asked)
        if not replaced and not after.has(text, place):
            raise Fault(f"letter lost: {run.install} took {text} out of {place}")

    def _lineage(self, text):
        while text:
            yield text
            text = self._edited_from[text]
