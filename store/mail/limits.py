"""How much of a message is read. Past a limit it is still stored whole, and shown with a notice."""

MAX_MESSAGE_BYTES = 150_000_000  # For a file given to save or send, and for mail to forward or to open as a draft.
MAX_PROTECTED_BYTES = 300_000_000  # Of a message to check or to decrypt, and of what comes out.
MAX_HEADER_BYTES = 1_000_000  # In one header block.
MAX_ALL_HEADER_BYTES = 20_000_000  # In all of a message's parts, with 100 more for each field.
MAX_ADDRESS_BYTES = 254  # Of one that mail can be sent to: RFC 5321 §4.5.3.1.3.
MAX_PARTS = 2_000
MAX_DEPTH = 50
MAX_ENCODED_BYTES = 30_000_000  # Of all the parts that must be decoded whole to find the parts inside them.
MAX_SHOWN_BYTES = 10_000_000  # Of text and HTML, before transfer decoding.
MAX_SHOWN_LINES = 200_000
MAX_HTML_TAGS = 500_000
MAX_HTML_DEPTH = 2_000
MAX_RTF_BYTES = 5_000_000  # Of the bodies in a message's winmail.dat files, decompressed.
MAX_TNEF_ITEMS = 200_000  # Attributes and property values in those files.
MAX_CALENDAR_BYTES = 500_000
MAX_INDEXED_CHARACTERS = 200_000
MAX_INDEXED_BYTES = 2_000_000  # Of text and HTML read to find those characters.
