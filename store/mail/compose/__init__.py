"""Writing mail: letters, replies, and the bytes that go out."""
