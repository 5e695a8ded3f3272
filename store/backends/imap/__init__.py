"""The IMAP backend: it keeps the index the same as the server, and runs the rows on mail and folders."""
