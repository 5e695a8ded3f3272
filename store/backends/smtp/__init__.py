"""The SMTP backend, which runs the rows that send."""
