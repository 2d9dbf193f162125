"""Bringing in decisions that were recorded elsewhere. Each format is one module."""
