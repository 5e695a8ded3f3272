"""Backends: what reaches a server. `base` says what each has to do, and `registry` finds those of an account."""
