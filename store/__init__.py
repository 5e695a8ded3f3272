"""All of Shep that works without a screen."""
