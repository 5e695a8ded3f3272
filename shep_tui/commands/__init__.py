"""What each command does. A module is one section of the help."""
