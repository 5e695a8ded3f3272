"""Writing mail: the composer and the outbox."""
