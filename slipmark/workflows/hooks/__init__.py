"""Answers a coding agent's hooks. It runs before every edit, so it imports no large library."""
