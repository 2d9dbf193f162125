"""Detecting and matching decisions. The only code that runs a model."""
