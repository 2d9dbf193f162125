"""The record and its rules: decisions, binding and access."""

FILE_NAME = "ledger.db"
