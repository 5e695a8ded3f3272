"""The mail screen. Its commands are the `do_` functions of the modules that `screen.py` names."""
