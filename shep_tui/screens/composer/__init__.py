"""The composer, where a letter is written."""
