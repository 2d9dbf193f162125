"""Pull requests: their runs, the overrides and approvals that people give, and their merges."""
