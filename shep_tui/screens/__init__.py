"""What the screens that open over the mail have in common."""
