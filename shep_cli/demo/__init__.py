"""Sample mail and calendars, on IMAP, SMTP and DAV servers that live on loopback for as long as the demo runs."""

NAME = "Robin Okafor"  # The demo's user.
ADDRESS = "robin@example.com"
HOST = "127.0.0.1"  # Where its servers listen.
