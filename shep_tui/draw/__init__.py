"""Turns what the app knows into rows of styled text. Only `canvas` and `themes` know Textual."""
