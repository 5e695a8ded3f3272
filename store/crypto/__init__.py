"""Signing, checking, encrypting and decrypting, through the person's own gpg and gpgsm."""
