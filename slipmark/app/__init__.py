"""Builds the running program from its settings: the ledger, the server and `doctor`."""
