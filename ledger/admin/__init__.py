"""The operator's tasks: backup, restore and erasure."""
