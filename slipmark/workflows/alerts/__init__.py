"""Tells people elsewhere what the ledger has just recorded."""
