"""Activity: what is waiting, what went wrong and what was done."""
