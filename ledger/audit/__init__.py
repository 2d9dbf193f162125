"""Verifying the ledger, proving its entries and rebuilding its tables."""
