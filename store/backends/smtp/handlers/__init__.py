"""A module for each kind that SMTP runs."""
