"""The calendar: its three views, the form for an event, and the commands that change and answer events."""
