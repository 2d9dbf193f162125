"""Proposing, ratifying, importing and reading decisions."""
