"""Questions drawn on the mail screen itself, so that each opens within its key press and misses no key."""
