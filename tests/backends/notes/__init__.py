"""A third backend and a kind of its own, made as docs/architecture.md says. A note is text under a name."""
