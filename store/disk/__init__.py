"""The SQLite index and the mail files. All of Shep's SQL is here, behind named functions."""
