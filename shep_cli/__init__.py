"""The `shep` command."""
