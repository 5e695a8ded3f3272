"""Sample mail on real IMAP and SMTP servers that live on loopback for as long as the demo runs."""
