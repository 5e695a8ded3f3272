from store.backends.handler import Again, Done, Handler, Ready, all_of


class NoteHandler(Handler):
    def prepare(self, server, rows):
        server.remote.reach(f"prepare {rows[0].action.text}")
        return all_of(rows, Ready())

    def send(self, server, rows):
        note = rows[0].action
        server.remote.notes[note.name] = note.text
        server.remote.writes.append(note.text)
        server.remote.reach("reply")
        return all_of(rows, Done())

    def verify(self, server, rows):
        note = rows[0].action
        return all_of(rows, Done() if server.remote.notes.get(note.name) == note.text else Again())


HANDLER = NoteHandler()
