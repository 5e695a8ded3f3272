"""The backends of the calendars: a CalDAV server, and the folder of the local calendar. They share their handlers."""
