"""How much of a message is read. Past a limit it is still stored whole, and shown with a notice."""

MAX_MESSAGE_BYTES = 150_000_000  # For a file given to save or send.
MAX_HEADER_BYTES = 1_000_000  # In one header block.
MAX_PARTS = 2_000
MAX_DEPTH = 50
MAX_SHOWN_BYTES = 10_000_000  # Of text and HTML, before transfer decoding.
MAX_SHOWN_LINES = 200_000
MAX_HTML_TAGS = 500_000
MAX_HTML_DEPTH = 2_000
MAX_CALENDAR_BYTES = 500_000
MAX_INDEXED_CHARACTERS = 200_000
MAX_INDEXED_BYTES = 2_000_000  # Of text and HTML read to find those characters.
