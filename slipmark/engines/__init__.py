"""Engines that know nothing of the ledger, Slack, MCP or each other."""
