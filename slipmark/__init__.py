"""Slipmark: what a team decided, and whether it still binds."""
