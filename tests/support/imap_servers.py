"""What every test server has in common: it hands out isolated accounts on loopback."""

from contextlib import ExitStack
from itertools import count

from tests.support.other_client import OtherClient

HOST = "127.0.0.1"
ROLES = {"inbox": "INBOX", "archive": "Archive", "sent": "Sent", "drafts": "Drafts", "trash": "Trash", "junk": "Junk"}


class Mailbox:
    """One account. Closing it frees its connections early; otherwise they go with the server."""

    host = HOST
    tls_port = None
    ca_file = None

    def __init__(self, port, user, password, roles, **naming):
        self.port = port
        self.user = user
        self.password = password
        self.roles = dict(roles)
        self.naming = naming
        self._client = OtherClient(HOST, port, user, password, **naming)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def client(self):
        return self._client

    def with_role_folders(self):
        for folder in sorted(set(self.roles.values()) - set(self._client.folders())):
            self._client.create(folder)
        return self

    def close(self):
        self._client.close()


class Server:
    """A context manager. Subclasses give `_start`, which registers its clean-up on a stack, and `_add_user`."""

    def __enter__(self):
        self._numbers = count(1)
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def new_user(self):
        """An account of its own, with an empty folder for each role."""
        return self._stack.enter_context(self._add_user(f"user{next(self._numbers)}@example.com"))
