"""Patch series: finding them among the messages of a thread, and readying their patches for `git am`."""
