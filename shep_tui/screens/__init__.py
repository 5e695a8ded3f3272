"""The screens. `keys/registry.py` lists them, and each is imported when it is first opened."""
