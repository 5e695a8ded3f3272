"""Keys: the registry of commands, the keys that run them, and the router that keeps typed keys in order."""
