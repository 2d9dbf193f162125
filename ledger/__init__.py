"""The record and its rules: decisions, binding and access."""
