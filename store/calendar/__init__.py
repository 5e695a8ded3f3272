"""Pure: events, their recurrence, changes to them, and invitations. Only `records` and `days` are quick to load."""
