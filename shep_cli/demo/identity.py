"""Who the demo's user is, and where the servers listen."""

NAME = "Robin Okafor"
ADDRESS = "robin@example.com"
HOST = "127.0.0.1"
