"""The SQLite index and the mail files."""
