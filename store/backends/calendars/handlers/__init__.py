"""A handler for each kind that changes an event."""
