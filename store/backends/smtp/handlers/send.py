"""send: at most once. The dispatch is committed between the envelope and DATA."""

from collections.abc import Callable, Sequence

from store.actions.action import Row
from store.actions.kinds.send import Send
from store.backends.handler import Done, Handler, Later, Outcome, Outcomes, Ready, Refused, Uncertain, all_of
from store.backends.smtp.backend import SmtpBackend
from store.backends.smtp.client import Deferred, Rejected, UnknownResult
from store.disk import find_rows


class SendHandler(Handler[SmtpBackend]):
    batch_size = 1

    def prepare(self, server: SmtpBackend, rows: Sequence[Row]) -> Outcomes:
        send, wire = rows[0].action_as(Send), find_rows.body(server.db, rows[0].id)
        if wire is None:
            return all_of(rows, Refused("It was reopened as a draft"))
        # A connection of its own, so that an envelope whose row was undone at the last moment is never completed.
        server.close()
        return all_of(rows, _objection(lambda: server.client.envelope(send.sender, send.recipients, wire)) or Ready())

    def send(self, server: SmtpBackend, rows: Sequence[Row]) -> Outcomes:
        wire = find_rows.body(server.db, rows[0].id)
        assert wire is not None
        return all_of(rows, _objection(lambda: server.client.data(wire)) or Done())

    def verify(self, server: SmtpBackend, rows: Sequence[Row]) -> Outcomes:
        return all_of(rows, Uncertain("Shep was stopped while sending, so the message may or may not have left"))


def _objection(command: Callable[[], None]) -> Outcome | None:
    try:
        command()
    except Rejected as rejection:
        return Refused(str(rejection))
    except Deferred as deferral:
        return Later(str(deferral))
    except UnknownResult as unknown:
        return Uncertain(str(unknown))
    return None


HANDLER = SendHandler()
