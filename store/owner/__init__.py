"""The role that holds the lock of an account, applies its queue and pulls its changes."""
