"""Behaviour locks, and the diagnosis of one that broke. No model is called."""
