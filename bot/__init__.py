"""Slipmark in Slack: listeners, Block Kit views and sending."""
