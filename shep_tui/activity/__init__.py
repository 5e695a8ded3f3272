"""What is waiting, what went wrong and what was done."""
