"""The role that reads the overlaid view. It never writes, and waits for no writer."""
