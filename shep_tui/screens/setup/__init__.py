"""Set-up, where an account is added."""
