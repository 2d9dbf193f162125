"""Verdicts bound to bytes and to decisions: attest and verify, over files and git."""
