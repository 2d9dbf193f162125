"""What the ledger stores about Slack's channels and cards."""
