"""Bringing the gate to a repository: what `init` writes, and what `check` finds."""
