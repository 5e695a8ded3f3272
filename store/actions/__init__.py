"""Pure: the kinds of action, their effect on the view, their inverses and their states."""
