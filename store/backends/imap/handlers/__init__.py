"""A module for each kind that IMAP runs."""
