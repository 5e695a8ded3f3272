"""Pure: what a person can ask for (`intents`), and the rows that do it (`kinds`)."""
