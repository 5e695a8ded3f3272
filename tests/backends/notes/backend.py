from store.backends.base import Backend
from store.backends.session import Pulled


class Server:
    def __init__(self):
        self.notes, self.writes, self.trouble = {}, [], {}

    def reach(self, step):
        if step in self.trouble:
            raise self.trouble[step]


class NotesBackend(Backend):
    remote = Server()

    def pull(self, reach, drain):
        self.remote.reach("pull")
        return Pulled.EVERYTHING


BACKEND = NotesBackend
