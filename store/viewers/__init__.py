"""Other programs that show mail: which one to use, and how to run it."""
