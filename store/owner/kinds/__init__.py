"""How each kind of action is dispatched, verified and applied."""
